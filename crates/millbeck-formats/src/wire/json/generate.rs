//! The JSON Schema of some columns, as Kafka Connect spells it.

use millbeck_registry::Json;

use crate::SqlType;

pub(in crate::wire) fn generate(written: &SqlType, is_bare: bool) -> String {
    if is_bare {
        nullable(written)
    } else {
        present(written)
    }
    .to_string()
}

fn nullable(sql_type: &SqlType) -> Json {
    Json::object([("oneOf", Json::Array(vec![typed("null"), present(sql_type)]))])
}

fn present(sql_type: &SqlType) -> Json {
    let logical = |json_type, name: &str, connect_type| {
        typed(json_type)
            .with("title", &*format!("org.apache.kafka.connect.data.{name}"))
            .with("connect.version", 1)
            .with("connect.type", connect_type)
    };
    match sql_type {
        SqlType::Boolean => typed("boolean"),
        SqlType::Int => typed("integer").with("connect.type", "int32"),
        SqlType::BigInt => typed("integer").with("connect.type", "int64"),
        SqlType::Double => typed("number").with("connect.type", "float64"),
        SqlType::String => typed("string"),
        SqlType::Bytes => typed("string").with("connect.type", "bytes"),
        SqlType::Date => logical("integer", "Date", "int32"),
        SqlType::Time => logical("integer", "Time", "int32"),
        SqlType::Timestamp => logical("integer", "Timestamp", "int64"),
        SqlType::Decimal { precision, scale } => logical("number", "Decimal", "bytes").with(
            "connect.parameters",
            crate::wire::avro::decimal_parameters(*precision, *scale),
        ),
        SqlType::Array(item) => typed("array").with("items", nullable(item)),
        // A key may be null, which a member's name may not.
        SqlType::Map(key, value) => typed("array")
            .with("connect.type", "map")
            .with("items", object([("key", &**key), ("value", &**value)])),
        SqlType::Struct(fields) => {
            object(fields.iter().map(|field| (&*field.name, &field.sql_type)))
        }
    }
}

fn object<'a>(fields: impl IntoIterator<Item = (&'a str, &'a SqlType)>) -> Json {
    let properties = (0..)
        .zip(fields)
        .map(|(index, (name, sql_type)): (u32, _)| {
            (name, nullable(sql_type).with("connect.index", index))
        });
    typed("object").with("properties", Json::object(properties))
}

fn typed(name: &str) -> Json {
    Json::object([("type", name.into())])
}
