//! From bytes to the columns that a query uses.

use super::{delimited, json, kafka};
use crate::{DecodeError, Field, Format, FormatError, Row, Value};

/// Reads keys or values. It is compiled once for a source, and builds only the wanted columns.
#[derive(Debug, Clone)]
pub struct Decoder {
    layout: Layout,
    width: usize,
}

#[derive(Debug, Clone)]
enum Layout {
    Nothing,
    JsonObject(json::ObjectReader),
    JsonValue(json::Reader, Column),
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
    /// A decoder that gives the columns at the distinct positions in `wanted`, in that order.
    ///
    /// `wrapped` says whether a single JSON column is inside an object, as several always are.
    /// With no columns, the bytes are ignored in any format.
    pub fn new(
        format: Format,
        columns: &[Field],
        wrapped: bool,
        wanted: &[usize],
    ) -> Result<Self, FormatError> {
        format.check(columns)?;
        let mut columns: Vec<_> = columns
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
        let layout = match (format, columns.as_slice()) {
            (Format::None, _) | (_, []) => Layout::Nothing,
            (Format::Json, [only]) if !wrapped => {
                Layout::JsonValue(json::Reader::new(only), only.clone())
            }
            (Format::Json, _) => Layout::JsonObject(json::ObjectReader::new(&columns)),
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
    pub fn decode(&self, bytes: &[u8], row: &mut Row) -> Result<(), DecodeError> {
        let start = row.len();
        for _ in 0..self.width {
            row.push(Value::Null);
        }
        self.fill(bytes, &mut row[start..])
            .inspect_err(|_| row.truncate(start))
    }

    fn fill(&self, bytes: &[u8], output: &mut [Value]) -> Result<(), DecodeError> {
        match &self.layout {
            Layout::Nothing => Ok(()),
            Layout::JsonObject(reader) => reader.read_document(bytes, output),
            Layout::JsonValue(reader, column) => column.store(reader.read_document(bytes), output),
            Layout::Delimited(delimiter, columns) => {
                delimited::read(bytes, *delimiter, columns, output)
            }
            Layout::Kafka(column) => {
                column.store(kafka::read(bytes, &column.field.sql_type), output)
            }
        }
    }
}
