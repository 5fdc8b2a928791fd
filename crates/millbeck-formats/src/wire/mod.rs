//! The bytes of keys and values in topics that other programs read and write.

mod decoder;
mod delimited;
mod encoder;
mod error;
mod format;
mod json;
mod kafka;
mod scalar;

pub use decoder::Decoder;
pub use encoder::Encoder;
pub use error::{DecodeError, EncodeError, FormatError};
pub use format::Format;
pub use json::JsonFragment;
