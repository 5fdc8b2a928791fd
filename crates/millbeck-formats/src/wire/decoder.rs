//! From bytes to the columns that a query uses.

use std::sync::Arc;

use super::framed::FramedReader;
use super::{delimited, json, kafka, protobuf};
use crate::{DecodeError, Field, Format, FormatError, RecordPart, Row, Schemas, Value};

/// Reads keys or values. It is compiled once for a source, and builds only the wanted columns.
#[derive(Debug, Clone)]
pub struct Decoder {
    layout: Layout,
    width: usize,
}

#[derive(Debug, Clone)]
enum Layout {
    Nothing,
    Json(json::RowReader),
    Framed(Arc<FramedReader>),
    Protobuf(protobuf::Reader),
    Delimited(char, Vec<Column>),
    Kafka(Column),
}

/// A column, and its position in the output if it is wanted.
#[derive(Debug, Clone)]
pub(super) struct Column {
    pub(super) field: Field,
    pub(super) slot: Option<usize>,
}

impl Column {
    /// Columns that are all wanted, in their own order.
    pub(super) fn all(fields: &[Field]) -> Vec<Self> {
        let column = |(slot, field): (usize, &Field)| Self {
            field: field.clone(),
            slot: Some(slot),
        };
        fields.iter().enumerate().map(column).collect()
    }

    pub(super) fn store(
        &self,
        value: Result<Value, DecodeError>,
        output: &mut [Value],
    ) -> Result<(), DecodeError> {
        let value = value.map_err(|error| error.within(&self.field.name))?;
        if let Some(slot) = self.slot {
            output[slot] = value;
        }
        Ok(())
    }
}

impl Decoder {
    /// A decoder for a format that needs no registry. See [`RecordPart::decoder_with`].
    pub fn new(
        format: Format,
        columns: &[Field],
        wrapped: bool,
        wanted: &[usize],
    ) -> Result<Self, FormatError> {
        RecordPart::new(columns.to_vec(), format, wrapped).decoder_with(&Schemas::none(), wanted)
    }

    pub(super) fn compile(
        part: &RecordPart,
        schemas: &Schemas,
        wanted: &[usize],
    ) -> Result<Self, FormatError> {
        part.format.check(&part.columns)?;
        let mut columns: Vec<_> = part
            .columns
            .iter()
            .map(|field| Column {
                field: field.clone(),
                slot: None,
            })
            .collect();
        for (slot, &index) in wanted.iter().enumerate() {
            let column = columns
                .get_mut(index)
                .filter(|column| column.slot.is_none());
            column.ok_or(FormatError::Wanted(index))?.slot = Some(slot);
        }
        let layout = match (part.format, columns.as_slice()) {
            (Format::None, _) | (_, []) => Layout::Nothing,
            (Format::Json, _) => Layout::Json(json::RowReader::new(
                &columns,
                part.is_bare(),
                json::Dialect::Plain,
            )),
            (Format::Avro | Format::JsonSchema | Format::Protobuf { .. }, _) => {
                Layout::Framed(Arc::new(FramedReader::new(part, columns, schemas)?))
            }
            (Format::ProtobufNoRegistry { .. }, _) => {
                Layout::Protobuf(protobuf::Reader::new(&part.own_message()?, &columns))
            }
            (Format::Delimited { delimiter }, _) => Layout::Delimited(delimiter, columns),
            (Format::Kafka, [only, ..]) => Layout::Kafka(only.clone()),
        };
        Ok(Self {
            layout,
            width: wanted.len(),
        })
    }

    /// Appends the wanted columns to `row`, which an error leaves as it was.
    ///
    /// One bad field fails the record, wanted or not, so all queries on a source see the same rows.
    #[inline]
    pub fn decode(&self, bytes: &[u8], row: &mut Row) -> Result<(), DecodeError> {
        let start = row.len();
        row.extend((0..self.width).map(|_| Value::Null));
        self.fill(bytes, &mut row[start..])
            .inspect_err(|_| row.truncate(start))
    }

    #[inline]
    fn fill(&self, bytes: &[u8], output: &mut [Value]) -> Result<(), DecodeError> {
        match &self.layout {
            Layout::Nothing => Ok(()),
            Layout::Json(reader) => reader.read(bytes, output),
            Layout::Framed(reader) => reader.read(bytes, output),
            Layout::Protobuf(reader) => reader.read(bytes, output),
            Layout::Delimited(delimiter, columns) => {
                delimited::read(bytes, *delimiter, columns, output)
            }
            Layout::Kafka(column) => {
                column.store(kafka::read(bytes, &column.field.sql_type), output)
            }
        }
    }
}
