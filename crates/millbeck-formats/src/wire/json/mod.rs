//! JSON, read straight into columns with no tree in between.
//!
//! This is the hottest code in most queries. A reader is compiled from the columns' types; it
//! guesses that members come in the columns' order, and allocates only for values that it keeps.

mod fragment;
mod generate;
mod infer;
mod integers;
mod object;
mod reader;
mod row;
mod scanner;
mod schema_writer;
mod strings;
mod writer;

pub use fragment::JsonFragment;
pub(super) use generate::generate;
pub(super) use infer::infer;
pub(super) use row::{Dialect, RowReader};
pub(super) use schema_writer::SchemaWriter;
pub(super) use writer::{ObjectWriter, Writer};
