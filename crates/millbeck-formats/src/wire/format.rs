//! The formats, and what each can hold.

use std::fmt;

use crate::{Field, FormatError, SqlType};

/// How the columns of a key or a value become bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A JSON object, or one bare JSON value.
    Json,
    /// One line of CSV.
    Delimited {
        /// What separates the fields.
        delimiter: char,
    },
    /// One value, as Kafka's own serialisers write it.
    Kafka,
    /// No columns.
    None,
}

impl Format {
    /// Checks that this format can hold these columns.
    pub fn check(self, columns: &[Field]) -> Result<(), FormatError> {
        let (holds, limit): (fn(&SqlType) -> bool, _) = match self {
            Self::None if columns.is_empty() => return Ok(()),
            Self::None => return Err(FormatError::NoneWithColumns),
            Self::Kafka if columns.len() > 1 => {
                return Err(FormatError::SeveralColumns(columns.len()));
            }
            Self::Kafka => (
                is_kafka_primitive,
                "it holds INT, BIGINT, DOUBLE, STRING or BYTES; use JSON",
            ),
            Self::Delimited {
                delimiter: delimiter @ ('"' | '\r' | '\n'),
            } => return Err(FormatError::Delimiter(delimiter)),
            Self::Delimited { .. } => (is_scalar, "it holds no ARRAY, MAP or STRUCT; use JSON"),
            Self::Json => (has_only_string_keys, "the keys of a map must be STRING"),
        };
        match columns.iter().find(|column| !holds(&column.sql_type)) {
            Some(column) => Err(FormatError::UnsupportedType {
                format: self,
                column: column.clone(),
                limit,
            }),
            None => Ok(()),
        }
    }
}

fn is_kafka_primitive(sql_type: &SqlType) -> bool {
    use SqlType::{BigInt, Bytes, Double, Int, String};
    matches!(sql_type, Int | BigInt | Double | String | Bytes)
}

fn is_scalar(sql_type: &SqlType) -> bool {
    !matches!(
        sql_type,
        SqlType::Array(_) | SqlType::Map(..) | SqlType::Struct(_)
    )
}

fn has_only_string_keys(sql_type: &SqlType) -> bool {
    match sql_type {
        SqlType::Array(item) => has_only_string_keys(item),
        SqlType::Map(key, value) => **key == SqlType::String && has_only_string_keys(value),
        SqlType::Struct(fields) => fields
            .iter()
            .all(|field| has_only_string_keys(&field.sql_type)),
        _ => true,
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Json => "JSON",
            Self::Delimited { .. } => "DELIMITED",
            Self::Kafka => "KAFKA",
            Self::None => "NONE",
        })
    }
}
