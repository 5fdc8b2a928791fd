//! JSON, read straight into columns with no tree in between.
//!
//! This is the hottest code in most queries. A reader is compiled from the columns' types; it
//! guesses that members come in the columns' order, and allocates only for values that it keeps.

mod fragment;
mod object;
mod reader;
mod scanner;
mod strings;
mod writer;

pub use fragment::JsonFragment;
pub(super) use object::ObjectReader;
pub(super) use reader::Reader;
pub(super) use writer::{ObjectWriter, Writer};
