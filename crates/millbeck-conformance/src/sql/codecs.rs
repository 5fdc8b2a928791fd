//! A case's JSON to a key's or value's bytes, and back.
//!
//! None of this uses the engine's own encoders, so that bad input reaches the engine and a fault in
//! them cannot cancel itself out.

use millbeck_formats::{Format, SqlType, Value};
use millbeck_sql::catalog::{RecordPart, Source};

use super::json::Json;
use super::schemas::Schemas;
use crate::suite::Result;

/// The key or the value of a topic's records.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub source: &'a Source,
    pub is_key: bool,
}

impl<'a> Side<'a> {
    pub(super) fn both(source: &'a Source) -> [Self; 2] {
        [true, false].map(|is_key| Self { source, is_key })
    }

    pub(super) fn part(self) -> &'a RecordPart {
        if self.is_key {
            &self.source.key
        } else {
            &self.source.value
        }
    }

    /// `key` or `value`.
    pub(super) fn name(self) -> &'static str {
        if self.is_key { "key" } else { "value" }
    }

    pub(super) fn encode(self, json: &Json, schemas: &Schemas) -> Result<Option<Vec<u8>>> {
        Ok(Some(match self.part().format {
            _ if json.is_null() => return Ok(None),
            Format::None => return Ok(None),
            Format::Json => json.to_string().into_bytes(),
            Format::Delimited { .. } => json.text().into_bytes(),
            Format::Kafka => match self.only_type() {
                SqlType::Int => json.text().parse::<i32>()?.to_be_bytes().into(),
                SqlType::BigInt => json.text().parse::<i64>()?.to_be_bytes().into(),
                SqlType::Double => json.text().parse::<f64>()?.to_be_bytes().into(),
                _ => json.text().into_bytes(),
            },
            _ => return schemas.encode(self, json),
        }))
    }

    pub(super) fn decode(self, bytes: Option<&[u8]>, schemas: &Schemas) -> Result<Json> {
        let Some(bytes) = bytes else {
            return Ok(Json::Null);
        };
        let text = || std::str::from_utf8(bytes);
        Ok(match self.part().format {
            Format::None => Json::Null,
            Format::Json => Json::parse(text()?)?,
            Format::Delimited { .. } => Json::String(text()?.to_owned()),
            Format::Kafka => match self.only_type() {
                SqlType::Int => Json::Integer(i32::from_be_bytes(bytes.try_into()?).into()),
                SqlType::BigInt => Json::Integer(i64::from_be_bytes(bytes.try_into()?).into()),
                SqlType::Double => {
                    let number = Value::Double(f64::from_be_bytes(bytes.try_into()?));
                    Json::Decimal(number.text(&SqlType::Double).to_string().parse()?)
                }
                _ => Json::String(text()?.to_owned()),
            },
            _ => without_empty_bytes(schemas.decode(self, bytes)?),
        })
    }

    fn only_type(self) -> &'a SqlType {
        let first = self.part().columns.first();
        first.map_or(&SqlType::String, |column| &column.sql_type)
    }
}

/// ksqlDB's runner takes a top-level field of no bytes for a null.
fn without_empty_bytes(mut row: Json) -> Json {
    if let Json::Object(fields) = &mut row {
        for (_, field) in fields {
            if *field == Json::Bytes(Vec::new()) {
                *field = Json::Null;
            }
        }
    }
    row
}
