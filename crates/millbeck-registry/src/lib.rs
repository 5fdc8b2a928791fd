//! Avro, Protobuf and JSON schemas, and the registries that hold them.
//!
//! A [`SchemaRegistry`] is either a [`LocalRegistry`] in this process or, through the crate
//! `millbeck-registry-client`, a server. Codecs reach it through [`Schemas`], which caches, and which
//! fetches on other threads so that a decoder never waits for the network.
//!
//! Programs reach this crate as `millbeck_codecs::registry`.

mod by_header;
mod cache;
mod error;
mod framing;
mod languages;
mod local;
mod rehearsal;
mod schema;

pub use cache::Schemas;
pub use error::RegistryError;
pub use local::LocalRegistry;
pub use schema::{Language, Reference, Schema, Version};

// For Millbeck's other crates, and outside the promise.
#[doc(hidden)]
pub use self::{
    by_header::ByHeader,
    framing::{FramingError, Header},
    languages::{Json, avro, json_schema, protobuf},
    local::{Compatibility, Store},
    schema::{Resolved, SubjectVersion},
};

type Result<T, E = RegistryError> = std::result::Result<T, E>;

/// A Schema Registry, to be handed to [`Schemas`] or to SQL's engine.
///
/// Only Millbeck's own registries implement it: its calls, any of which may block, are not public API.
pub trait SchemaRegistry: Send + Sync + 'static {
    /// The schema with this id.
    #[doc(hidden)]
    fn schema(&self, id: i32) -> Result<Option<Schema>>;

    /// One version of a subject.
    #[doc(hidden)]
    fn version(&self, subject: &str, version: Version) -> Result<Option<SubjectVersion>>;

    /// Makes the schema a version of the subject, unless it is one, and gives its id.
    #[doc(hidden)]
    fn register(&self, subject: &str, schema: &Schema) -> Result<i32>;

    /// Fails as [`register`](Self::register) would, but changes nothing.
    #[doc(hidden)]
    fn check(&self, subject: &str, schema: &Schema) -> Result<()>;

    /// Deletes a subject softly: its schemas can still be read by id. Gives the versions that it
    /// had, which are none if it did not exist.
    #[doc(hidden)]
    fn delete_subject(&self, subject: &str) -> Result<Vec<i32>>;

    /// Whether calls cross a network.
    #[doc(hidden)]
    fn is_remote(&self) -> bool;

    /// A copy whose changes are its own, if one is cheap. It lets a rehearsal foresee ids.
    #[doc(hidden)]
    fn fork(&self) -> Option<LocalRegistry> {
        None
    }
}

/// No code here panics between two changes that belong together, so a poisoned lock is sound.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
