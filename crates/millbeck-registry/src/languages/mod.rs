//! Reading each language's schemas, and telling whether one can read what another wrote.

pub mod avro;
mod avro_parser;
pub(crate) mod evolution;
mod json;
pub mod json_schema;
pub mod protobuf;

pub use json::Json;
