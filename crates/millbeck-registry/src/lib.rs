//! Avro, Protobuf and JSON schemas, and the registries that hold them.
//!
//! A [`SchemaRegistry`] is either a [`LocalRegistry`] in this process or, through the crate
//! `millbeck-registry-client`, a server. Codecs reach it through [`Schemas`], which caches, and which
//! fetches on other threads so that a decoder never waits for the network.

mod by_header;
mod cache;
mod error;
mod framing;
mod languages;
mod local;
mod rehearsal;
mod schema;

pub use by_header::ByHeader;
pub use cache::Schemas;
pub use error::RegistryError;
pub use framing::{FramingError, Header};
pub use languages::{Json, avro, json_schema, protobuf};
pub use local::{Compatibility, LocalRegistry, Store};
pub use schema::{Language, Reference, Resolved, Schema, SubjectVersion, Version};

type Result<T, E = RegistryError> = std::result::Result<T, E>;

/// The calls of a Schema Registry that codecs and SQL need. Any of them may block.
pub trait SchemaRegistry: Send + Sync + 'static {
    /// The schema with this id.
    fn schema(&self, id: i32) -> Result<Option<Schema>>;

    /// One version of a subject.
    fn version(&self, subject: &str, version: Version) -> Result<Option<SubjectVersion>>;

    /// Makes the schema a version of the subject, unless it is one, and gives its id.
    fn register(&self, subject: &str, schema: &Schema) -> Result<i32>;

    /// Fails as [`register`](Self::register) would, but changes nothing.
    fn check(&self, subject: &str, schema: &Schema) -> Result<()>;

    /// Deletes a subject softly: its schemas can still be read by id. Gives the versions that it
    /// had, which are none if it did not exist.
    fn delete_subject(&self, subject: &str) -> Result<Vec<i32>>;

    /// Whether calls cross a network.
    fn is_remote(&self) -> bool;

    /// A copy whose changes are its own, if one is cheap. It lets a rehearsal foresee ids.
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
