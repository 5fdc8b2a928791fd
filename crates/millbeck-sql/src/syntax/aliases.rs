//! The names that `CREATE TYPE` gives to types.

use std::collections::BTreeMap;

use millbeck_formats::SqlType;

/// Types by their names, which are in upper case. The parser puts a type in place of its name, so
/// dropping one changes nothing that was declared with it.
pub type Aliases = BTreeMap<String, SqlType>;

/// How many types a type is made of, itself included.
pub(super) fn size(sql_type: &SqlType) -> usize {
    1 + match sql_type {
        SqlType::Array(item) => size(item),
        SqlType::Map(key, value) => size(key) + size(value),
        SqlType::Struct(fields) => fields.iter().map(|field| size(&field.sql_type)).sum(),
        _ => 0,
    }
}

/// How many containers deep a type goes.
pub(super) fn depth(sql_type: &SqlType) -> usize {
    match sql_type {
        SqlType::Array(item) => 1 + depth(item),
        SqlType::Map(key, value) => 1 + depth(key).max(depth(value)),
        SqlType::Struct(fields) => {
            let depths = fields.iter().map(|field| depth(&field.sql_type));
            1 + depths.max().unwrap_or(0)
        }
        _ => 0,
    }
}
