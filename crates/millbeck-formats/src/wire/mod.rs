//! The bytes of keys and values in topics that other programs read and write.

mod avro;
mod binary;
mod coercion;
mod decoder;
mod delimited;
mod describe;
mod encoder;
mod error;
mod format;
mod framed;
mod inference;
mod json;
mod kafka;
mod part;
mod protobuf;
mod scalar;

pub use decoder::Decoder;
pub use describe::Describer;
pub use encoder::Encoder;
pub use error::{DecodeError, EncodeError, FormatError};
pub use format::{Format, Nulls};
pub use json::JsonFragment;
pub use part::{RecordPart, SchemaChoice};
