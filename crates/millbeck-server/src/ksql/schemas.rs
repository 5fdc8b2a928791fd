//! Columns and types as objects.

use millbeck_formats::{Field, SqlType};
use millbeck_sql::catalog::DeclaredColumn;
use millbeck_sql::syntax::ast::ColumnRole;
use serde_json::{Value, json};

pub(super) fn schema(sql_type: &SqlType) -> Value {
    let text = sql_type.to_string();
    let name = text.split(['(', '<']).next();
    let mut schema_of = json!({ "type": name, "fields": null, "memberSchema": null });
    match sql_type {
        SqlType::Decimal { precision, scale } => {
            schema_of["parameters"] = json!({ "precision": precision, "scale": scale });
        }
        SqlType::Array(member) | SqlType::Map(_, member) => {
            schema_of["memberSchema"] = schema(member)
        }
        SqlType::Struct(fields) => schema_of["fields"] = fields.iter().map(field).collect(),
        _ => {}
    }
    schema_of
}

pub(super) fn field(field: &Field) -> Value {
    json!({ "name": field.name, "schema": schema(&field.sql_type) })
}

pub(super) fn column(column: &DeclaredColumn) -> Value {
    let mut described = field(&column.field);
    match &column.role {
        ColumnRole::Value => {}
        ColumnRole::Key | ColumnRole::PrimaryKey => described["type"] = json!("KEY"),
        ColumnRole::Header(name) => {
            described["type"] = json!("HEADER");
            if let Some(name) = name {
                described["headerKey"] = json!(name);
            }
        }
    }
    described
}
