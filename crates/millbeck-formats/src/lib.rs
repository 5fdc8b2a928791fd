//! Millbeck's values and rows, their wire formats, and reading and writing files.

mod decimal;
pub mod files;
#[cfg(test)]
mod fuzz;
mod internal;
pub mod java;
mod room;
mod text;
mod time;
mod types;
mod value;
mod wire;

pub use decimal::{Decimal, Rounding};
pub use internal::{decode_row, encode_row};
pub use java::{DatePattern, PatternError};
pub use millbeck_registry::{self as registry, Schemas};
pub use room::{Room, RoomFull};
pub use text::TextError;
pub use time::{DAY_MS, UnknownZone, Zone};
pub use types::{Field, SqlType, TypeSizeError};
pub use value::{Row, Value, heap_bytes};
pub use wire::{
    DecodeError, Decoder, Describer, EncodeError, Encoder, Format, FormatError, JsonFragment,
    Nulls, RecordPart, SchemaChoice,
};
