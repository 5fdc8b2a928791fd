//! Columns that are read from a record's headers.

use millbeck::log::RawHeaders;
use millbeck_formats::{Field, SqlType, Value};

/// A `HEADERS` or `HEADER('name')` column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HeaderColumn {
    /// Its name and type.
    pub field: Field,
    /// The header whose last value it holds. With `None` it holds them all.
    pub header: Option<String>,
}

impl HeaderColumn {
    /// The one type that such a column can have.
    pub(crate) fn type_for(header: Option<&str>) -> SqlType {
        if header.is_some() {
            return SqlType::Bytes;
        }
        let pair = [
            Field::new("KEY", SqlType::String),
            Field::new("VALUE", SqlType::Bytes),
        ];
        SqlType::Array(SqlType::Struct(pair.into()).into())
    }

    pub(crate) fn read(&self, headers: RawHeaders<'_>) -> Value {
        let bytes = |value: Option<&[u8]>| value.map_or(Value::Null, |it| Value::Bytes(it.into()));
        let Some(wanted) = &self.header else {
            let pair = |(name, value): (&str, _)| {
                Value::Struct([Value::String(name.into()), bytes(value)].into())
            };
            return Value::Array(headers.iter().map(pair).collect());
        };
        let last = headers.iter().filter(|(name, _)| name == wanted).last();
        bytes(last.and_then(|(_, value)| value))
    }
}
