//! What exists only because ksqlDB's results show Java's habits.

mod double;
mod pattern;

pub(crate) use double::{parse_double, write_double};
pub use pattern::{DatePattern, PatternError};
