//! From a row to bytes.

use millbeck_registry::{self as registry, Header, Language, Resolved};

use super::{avro, delimited, json, kafka, protobuf};
use crate::{EncodeError, Field, Format, FormatError, RecordPart, Schemas, SqlType, Value};

/// Writes keys or values. It is compiled once for a sink.
#[derive(Debug, Clone)]
pub struct Encoder {
    /// What names the schema, if anything does.
    header: Vec<u8>,
    layout: Layout,
    width: usize,
    /// Whether a null in the one column is a null payload.
    is_bare: bool,
}

#[derive(Debug, Clone)]
enum Layout {
    Nothing,
    JsonObject(json::ObjectWriter),
    JsonValue(json::Writer),
    Delimited(char, Vec<Field>),
    Kafka(SqlType),
    Avro(avro::Writer),
    JsonSchema(json::SchemaWriter),
    Protobuf(protobuf::Writer),
}

impl Encoder {
    /// An encoder for a format that needs no registry. See [`RecordPart::encoder_with`].
    pub fn new(format: Format, columns: &[Field], wrapped: bool) -> Result<Self, FormatError> {
        RecordPart::new(columns.to_vec(), format, wrapped).encoder()
    }

    pub(super) fn compile(part: &RecordPart, schemas: &Schemas) -> Result<Self, FormatError> {
        let columns = part.columns.as_slice();
        part.format.check(columns)?;
        if let Some(schema) = part.schema()? {
            let schema = schemas.registered(&part.schema.subject, &schema)?;
            return Self::for_schema(part, &schema);
        }
        let layout = match (part.format, columns) {
            (Format::Json, [only]) if part.is_bare() => {
                Layout::JsonValue(json::Writer::new(&only.sql_type))
            }
            (Format::Json, [_, ..]) => Layout::JsonObject(json::ObjectWriter::new(columns)),
            (Format::Delimited { delimiter }, [_, ..]) => {
                Layout::Delimited(delimiter, columns.to_vec())
            }
            (Format::Kafka, [only]) => Layout::Kafka(only.sql_type.clone()),
            (Format::ProtobufNoRegistry { .. }, [_, ..]) => {
                Layout::Protobuf(protobuf::Writer::new(&part.own_message()?, columns)?)
            }
            _ => Layout::Nothing,
        };
        Ok(Self {
            header: Vec::new(),
            is_bare: matches!(layout, Layout::JsonValue(_) | Layout::Kafka(_)),
            layout,
            width: columns.len(),
        })
    }

    /// An encoder that writes with a schema of the format's language.
    pub(super) fn for_schema(part: &RecordPart, schema: &Resolved) -> Result<Self, FormatError> {
        let (columns, is_bare) = (&part.columns, part.is_bare());
        let mut header = Header::of(schema.id);
        let language = part.format.language().unwrap_or_default();
        let layout = match language {
            Language::Avro => {
                let schema = registry::avro::Schema::parse(schema)?;
                Layout::Avro(avro::Writer::new(&schema, columns, is_bare)?)
            }
            Language::Json => {
                let schema = registry::json_schema::Type::parse(schema)?;
                Layout::JsonSchema(json::SchemaWriter::new(&schema, columns, is_bare)?)
            }
            Language::Protobuf => {
                let message = part.message_in(schema)?;
                header = registry::protobuf::header(schema.id, &message);
                Layout::Protobuf(protobuf::Writer::new(&message, columns)?)
            }
        };
        Ok(Self {
            header: header.to_bytes(language),
            layout,
            width: columns.len(),
            is_bare,
        })
    }

    /// Appends the row's bytes to `output`, which an error leaves as it was.
    ///
    /// Gives false, and appends nothing, when the payload is null: there are no columns, or the
    /// one bare column is null in a format other than DELIMITED.
    pub fn encode(&self, row: &[Value], output: &mut Vec<u8>) -> Result<bool, EncodeError> {
        EncodeError::check_width(self.width, row)?;
        if self.is_bare && row[0].is_null() {
            return Ok(false);
        }
        let start = output.len();
        output.extend_from_slice(&self.header);
        let written = match &self.layout {
            Layout::Nothing => return Ok(false),
            Layout::JsonObject(writer) => writer.write(row, output),
            Layout::JsonValue(writer) => writer.write(&row[0], output),
            Layout::Delimited(delimiter, columns) => {
                delimited::write(row, *delimiter, columns, output)
            }
            Layout::Kafka(sql_type) => kafka::write(&row[0], sql_type, output),
            Layout::Avro(writer) => writer.write(row, output),
            Layout::JsonSchema(writer) => writer.write(row, output),
            Layout::Protobuf(writer) => writer.write(row, output),
        };
        written
            .map(|()| true)
            .inspect_err(|_| output.truncate(start))
    }
}
