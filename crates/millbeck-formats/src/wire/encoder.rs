//! From a row to bytes.

use super::{delimited, json, kafka};
use crate::{EncodeError, Field, Format, FormatError, SqlType, Value};

/// Writes keys or values. It is compiled once for a sink.
#[derive(Debug, Clone)]
pub struct Encoder {
    layout: Layout,
    width: usize,
}

#[derive(Debug, Clone)]
enum Layout {
    Nothing,
    JsonObject(json::ObjectWriter),
    JsonValue(json::Writer),
    Delimited(char, Vec<Field>),
    Kafka(SqlType),
}

impl Encoder {
    /// An encoder for rows of these columns.
    ///
    /// `wrapped` says whether a single JSON column goes inside an object, as several always do.
    pub fn new(format: Format, columns: &[Field], wrapped: bool) -> Result<Self, FormatError> {
        format.check(columns)?;
        let layout = match (format, columns) {
            (Format::None, _) | (_, []) => Layout::Nothing,
            (Format::Json, [only]) if !wrapped => {
                Layout::JsonValue(json::Writer::new(&only.sql_type))
            }
            (Format::Json, _) => Layout::JsonObject(json::ObjectWriter::new(columns)),
            (Format::Delimited { delimiter }, _) => Layout::Delimited(delimiter, columns.to_vec()),
            (Format::Kafka, [only, ..]) => Layout::Kafka(only.sql_type.clone()),
        };
        Ok(Self {
            layout,
            width: columns.len(),
        })
    }

    /// Appends the row's bytes to `output`, which an error leaves as it was.
    ///
    /// Gives false, and appends nothing, when the payload is null: there are no columns, or the
    /// one bare column of JSON or KAFKA is null.
    pub fn encode(&self, row: &[Value], output: &mut Vec<u8>) -> Result<bool, EncodeError> {
        EncodeError::check_width(self.width, row)?;
        let start = output.len();
        let written = match &self.layout {
            Layout::Nothing => return Ok(false),
            Layout::JsonValue(_) | Layout::Kafka(_) if row[0].is_null() => return Ok(false),
            Layout::JsonObject(writer) => writer.write(row, output),
            Layout::JsonValue(writer) => writer.write(&row[0], output),
            Layout::Delimited(delimiter, columns) => {
                delimited::write(row, *delimiter, columns, output)
            }
            Layout::Kafka(sql_type) => kafka::write(&row[0], sql_type, output),
        };
        written
            .map(|()| true)
            .inspect_err(|_| output.truncate(start))
    }
}
