//! Reading a whole key or value.

use super::object::ObjectReader;
use super::reader::Reader;
use crate::wire::decoder::Column;
use crate::{DecodeError, Value};

/// Whose JSON it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::wire) enum Dialect {
    Plain,
    /// That of JSON_SR, which has unions, and maps as arrays of pairs.
    Schema,
}

#[derive(Debug, Clone)]
pub(in crate::wire) struct RowReader(Layout);

#[derive(Debug, Clone)]
enum Layout {
    Object(ObjectReader),
    Bare(Reader, Column),
}

impl RowReader {
    pub(in crate::wire) fn new(columns: &[Column], is_bare: bool, dialect: Dialect) -> Self {
        Self(match columns {
            [only] if is_bare => Layout::Bare(Reader::new(only, dialect), only.clone()),
            _ => Layout::Object(ObjectReader::new(columns, dialect)),
        })
    }

    #[inline]
    pub(in crate::wire) fn read(
        &self,
        bytes: &[u8],
        output: &mut [Value],
    ) -> Result<(), DecodeError> {
        let read = match &self.0 {
            Layout::Object(reader) => reader.read_document(bytes, output),
            Layout::Bare(reader, column) => column.store(reader.read_document(bytes), output),
        };
        read.map_err(|error| match bytes {
            [0, _, _, _, _, ..] => DecodeError::new(
                "not JSON: it starts with a schema's id, so its format is JSON_SR, AVRO or PROTOBUF",
            ),
            _ => error,
        })
    }
}
