//! Millbeck's values and rows, their wire formats, and reading and writing files.

mod types;
mod value;

pub use types::{Field, SqlType};
pub use value::{Row, Value};
