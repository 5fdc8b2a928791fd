//! Columns and values as the console shows them.

use std::io;

use millbeck_formats::{Field, Value};
use millbeck_sql::syntax::quote_name;
use serde_json::json;

use crate::ksql::write_value;

pub(super) fn column(Field { name, sql_type, .. }: &Field, role: &str) -> serde_json::Value {
    json!({ "name": name, "quotedName": quote_name(name), "type": sql_type.to_string(), "role": role })
}

pub(super) fn cells(values: &[Value], columns: &[Field]) -> io::Result<Vec<Option<String>>> {
    let cell = |(value, column): (&Value, &Field)| match value {
        Value::Null => Ok(None),
        Value::Array(_) | Value::Map(_) | Value::Struct(_) => {
            let mut json = Vec::new();
            write_value(value, &column.sql_type, &mut json)?;
            String::from_utf8(json).map(Some).map_err(io::Error::other)
        }
        _ => Ok(Some(value.text(&column.sql_type).to_string())),
    };
    values.iter().zip(columns).map(cell).collect()
}
