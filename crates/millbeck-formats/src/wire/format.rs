//! The formats, and what each can hold.

use std::fmt;

use millbeck_registry::Language;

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
    /// Avro, after the id of its schema.
    Avro,
    /// JSON, after the id of its schema.
    JsonSchema,
    /// A Protobuf message, after the id of its schema.
    Protobuf {
        /// How a schema that is made from columns shows nulls.
        nulls: Nulls,
    },
    /// A Protobuf message alone, whose fields are numbered in the order of the columns.
    ProtobufNoRegistry {
        /// How it shows nulls.
        nulls: Nulls,
    },
}

/// How a Protobuf message shows that a number, a string or a boolean is null.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Nulls {
    /// It does not: a null is read back as zero, empty or false.
    #[default]
    Lost,
    /// Its fields are `optional`.
    Optional,
    /// Its fields are messages like `google.protobuf.Int32Value`.
    Wrapper,
}

impl Format {
    /// Every format, with its default options.
    pub const ALL: [Self; 8] = [
        Self::Json,
        Self::Delimited { delimiter: ',' },
        Self::Kafka,
        Self::None,
        Self::Avro,
        Self::JsonSchema,
        Self::Protobuf { nulls: Nulls::Lost },
        Self::ProtobufNoRegistry { nulls: Nulls::Lost },
    ];

    /// The format of this name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|format| format.name().eq_ignore_ascii_case(name))
    }

    /// What SQL calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::Delimited { .. } => "DELIMITED",
            Self::Kafka => "KAFKA",
            Self::None => "NONE",
            Self::Avro => "AVRO",
            Self::JsonSchema => "JSON_SR",
            Self::Protobuf { .. } => "PROTOBUF",
            Self::ProtobufNoRegistry { .. } => "PROTOBUF_NOSR",
        }
    }

    /// The language of its schemas, if they are kept in a registry.
    pub fn language(self) -> Option<Language> {
        match self {
            Self::Avro => Some(Language::Avro),
            Self::JsonSchema => Some(Language::Json),
            Self::Protobuf { .. } => Some(Language::Protobuf),
            _ => None,
        }
    }

    /// Whether its records start with a schema's id, so that equal rows can have different bytes.
    pub fn uses_registry(self) -> bool {
        self.language().is_some()
    }

    /// Whether it can write a single column inside an object, record or message.
    pub fn can_wrap(self) -> bool {
        !matches!(self, Self::Delimited { .. } | Self::Kafka | Self::None)
    }

    /// Whether it can write a single column by itself.
    pub fn can_unwrap(self) -> bool {
        !matches!(
            self,
            Self::Protobuf { .. } | Self::ProtobufNoRegistry { .. } | Self::None
        )
    }

    /// Checks that this format can hold these columns.
    pub fn check(self, columns: &[Field]) -> Result<(), FormatError> {
        SqlType::count_parts(columns.iter().map(|column| &column.sql_type))?;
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
            _ => (has_only_string_keys, "the keys of a map must be STRING"),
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
        formatter.write_str(self.name())
    }
}
