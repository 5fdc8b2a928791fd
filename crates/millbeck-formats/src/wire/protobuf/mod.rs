//! Protobuf, read straight into columns and written straight from them.

mod generate;
mod infer;
mod known;
mod reader;
mod resolve;
mod scalar;
mod writer;

pub(super) use generate::generate;
pub(super) use infer::infer;
pub(super) use reader::Reader;
pub(super) use writer::Writer;
