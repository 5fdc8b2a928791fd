//! From the frames of `/query` to columns and values.

use std::collections::BTreeMap;

use millbeck::BoxError;
use millbeck_formats::{Decimal, Field, Row, SqlType, Value};
use millbeck_sql::syntax::ast::{Create, CreateBody, StatementKind};
use millbeck_sql::syntax::{self, Variables};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::connection::Refusal;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Frame<'a> {
    pub header: Option<Header>,
    #[serde(borrow)]
    pub row: Option<FramedRow<'a>>,
    pub error_message: Option<Refusal>,
}

impl<'a> Frame<'a> {
    /// Reads one line of the array. A keep-alive gives a frame with nothing in it.
    pub(super) fn read(line: &'a str) -> serde_json::Result<Self> {
        match line.trim().trim_matches(['[', ',', ']']) {
            "" => Ok(Self::default()),
            object => serde_json::from_str(object),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    pub query_id: Option<String>,
    schema: String,
}

impl Header {
    pub(super) fn columns(&self) -> Result<Vec<Field>, BoxError> {
        let declaration = format!("CREATE STREAM S ({})", self.schema);
        let mut parsed = syntax::parse(&declaration, &mut Variables::default());
        match parsed.statements.pop().map(|statement| statement.kind) {
            Some(StatementKind::Create(Create {
                body: CreateBody::Columns(columns),
                ..
            })) => Ok(columns
                .into_iter()
                .map(|column| Field::new(column.name.name, column.sql_type))
                .collect()),
            _ => Err(format!("{} is not a list of columns", self.schema).into()),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct FramedRow<'a> {
    #[serde(borrow)]
    columns: Vec<&'a RawValue>,
    #[serde(default)]
    pub tombstone: bool,
}

impl FramedRow<'_> {
    pub(super) fn values(&self, columns: &[Field]) -> Result<Row, BoxError> {
        if self.columns.len() != columns.len() {
            return Err("a row does not have the header's columns".into());
        }
        let pairs = self.columns.iter().zip(columns);
        pairs
            .map(|(json, column)| value(json, &column.sql_type))
            .collect()
    }
}

/// Numbers are read from their text, as a double would lose a decimal's digits.
fn value(json: &RawValue, sql_type: &SqlType) -> Result<Value, BoxError> {
    let text = json.get();
    let members = || serde_json::from_str::<BTreeMap<String, &RawValue>>(text);
    Ok(match sql_type {
        _ if text == "null" => Value::Null,
        SqlType::Array(item_type) => {
            let items = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter();
            let items = items.map(|item| value(item, item_type));
            Value::Array(items.collect::<Result<_, _>>()?)
        }
        SqlType::Map(key_type, value_type) => {
            let entry = |(key, json): (String, &RawValue)| -> Result<_, BoxError> {
                Ok((Value::parse(&key, key_type)?, value(json, value_type)?))
            };
            let entries = members()?.into_iter().map(entry);
            Value::Map(entries.collect::<Result<_, _>>()?)
        }
        SqlType::Struct(fields) => {
            let members = members()?;
            let values = fields.iter().map(|field| match members.get(&field.name) {
                Some(json) => value(json, &field.sql_type),
                None => Ok(Value::Null),
            });
            Value::Struct(values.collect::<Result<_, _>>()?)
        }
        // A function's result need not have its column's precision and scale.
        SqlType::Decimal { .. } => {
            Value::Decimal(Decimal::parse(text).ok_or("a decimal is not a number")?)
        }
        _ if text.starts_with('"') => {
            Value::parse(&serde_json::from_str::<String>(text)?, sql_type)?
        }
        _ => Value::parse(text, sql_type)?,
    })
}
