//! Millbeck's values and rows, their wire formats, and reading and writing files.
//!
//! Only values and their types are public. Programs reach them in `millbeck_sql::functions`.

mod decimal;
#[doc(hidden)]
pub mod files;
#[cfg(test)]
mod fuzz;
mod internal;
#[doc(hidden)]
pub mod java;
mod room;
mod string;
mod text;
mod time;
mod types;
mod value;
mod wire;

pub use decimal::Decimal;
pub use string::SqlString;
pub use types::{Field, SqlType};
pub use value::Value;

// For Millbeck's other crates, and outside the promise.
#[doc(hidden)]
pub use self::{
    decimal::Rounding,
    internal::{decode_row, encode_row},
    java::{DatePattern, PatternError},
    room::{Room, RoomFull},
    text::TextError,
    time::{DAY_MS, UnknownZone, Zone},
    types::TypeSizeError,
    value::{Row, heap_bytes},
    wire::{
        DecodeError, Decoder, Describer, EncodeError, Encoder, Format, FormatError, JsonFragment,
        Nulls, RecordPart, SchemaChoice,
    },
};
#[doc(hidden)]
pub use millbeck_registry::{self as registry, Schemas};
