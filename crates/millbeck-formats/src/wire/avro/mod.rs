//! Avro, read straight into columns and written straight from them.

mod defaults;
mod generate;
mod infer;
mod input;
mod pairing;
mod placing;
mod reader;
mod resolve;
mod writer;

pub(super) use generate::{decimal_parameters, generate};
pub(super) use infer::infer;
pub(super) use reader::Reader;
pub(super) use writer::Writer;
