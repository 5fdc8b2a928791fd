//! Types and columns.

use std::fmt;
use std::sync::Arc;

/// The type of a column or an expression. Every type has a null.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SqlType {
    /// True or false.
    Boolean,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer.
    BigInt,
    /// A 64-bit floating-point number.
    Double,
    /// An exact number.
    Decimal {
        /// Digits in all.
        precision: u32,
        /// Digits after the point.
        scale: u32,
    },
    /// Text.
    String,
    /// Bytes.
    Bytes,
    /// A day.
    Date,
    /// A time of day.
    Time,
    /// An instant, to the millisecond.
    Timestamp,
    /// A list.
    Array(Arc<SqlType>),
    /// A map from the first type to the second.
    Map(Arc<SqlType>, Arc<SqlType>),
    /// Named fields.
    Struct(Arc<[Field]>),
}

/// A column of a row, or a field of a struct.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Field {
    /// The exact name, after any case folding.
    pub name: String,
    /// The type.
    pub sql_type: SqlType,
}

impl Field {
    /// A field of this name and type.
    pub fn new(name: impl Into<String>, sql_type: SqlType) -> Self {
        Self {
            name: name.into(),
            sql_type,
        }
    }
}

const MAX_DEPTH: usize = 100;
const MAX_PARTS: usize = 100_000;

/// A type is too large to work with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TypeSizeError {
    /// Its containers nest too deeply.
    #[error("a type is nested more than {MAX_DEPTH} levels deep")]
    Depth,
    /// It is made of too many types.
    #[error("a type or a row has more than the limit of {MAX_PARTS} parts")]
    Parts,
}

impl SqlType {
    /// How many types these are made of, themselves included. All that recurses into a type relies
    /// on this having passed it. It stops at the limit, as shared parts can stand for any number.
    #[doc(hidden)]
    pub fn count_parts<'a>(
        types: impl IntoIterator<Item = &'a Self>,
    ) -> Result<usize, TypeSizeError> {
        let mut parts = 0;
        for sql_type in types {
            sql_type.count(0, &mut parts)?;
        }
        Ok(parts)
    }

    fn count(&self, depth: usize, parts: &mut usize) -> Result<(), TypeSizeError> {
        *parts += 1;
        match self {
            _ if depth > MAX_DEPTH => Err(TypeSizeError::Depth),
            _ if *parts > MAX_PARTS => Err(TypeSizeError::Parts),
            Self::Array(item) => item.count(depth + 1, parts),
            Self::Map(key, value) => {
                key.count(depth + 1, parts)?;
                value.count(depth + 1, parts)
            }
            Self::Struct(fields) => {
                for field in fields.iter() {
                    field.sql_type.count(depth + 1, parts)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for SqlType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => formatter.write_str("BOOLEAN"),
            Self::Int => formatter.write_str("INTEGER"),
            Self::BigInt => formatter.write_str("BIGINT"),
            Self::Double => formatter.write_str("DOUBLE"),
            Self::Decimal { precision, scale } => {
                write!(formatter, "DECIMAL({precision}, {scale})")
            }
            Self::String => formatter.write_str("STRING"),
            Self::Bytes => formatter.write_str("BYTES"),
            Self::Date => formatter.write_str("DATE"),
            Self::Time => formatter.write_str("TIME"),
            Self::Timestamp => formatter.write_str("TIMESTAMP"),
            Self::Array(item) => write!(formatter, "ARRAY<{item}>"),
            Self::Map(key, value) => write!(formatter, "MAP<{key}, {value}>"),
            Self::Struct(fields) => {
                let fields: Vec<String> = fields.iter().map(Field::to_string).collect();
                write!(formatter, "STRUCT<{}>", fields.join(", "))
            }
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "`{}` {}",
            self.name.replace('`', "``"),
            self.sql_type
        )
    }
}
