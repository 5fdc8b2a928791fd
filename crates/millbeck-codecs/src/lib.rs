//! Codecs for topics whose records start with the id of a schema, as Confluent's serialisers write
//! them: Avro (with the cargo feature `avro`), Protobuf and JSON Schema.
//!
//! The registry is either [kept in the log](registry_in), or is a server, which the crate
//! `millbeck-registry-client` reaches.

#[cfg(feature = "avro")]
mod avro;
mod codec;
mod in_log;

pub use codec::{Nullable, RegistryCodec};
pub use in_log::registry_in;
pub use millbeck_registry::{self as registry, Language, Schema, Schemas};

#[cfg(all(doctest, feature = "avro"))]
#[doc = include_str!("../docs/schema-registry.md")]
struct Manual;
