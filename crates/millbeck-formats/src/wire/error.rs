//! What can go wrong with a format.

use std::fmt;

use millbeck_registry::RegistryError;

use crate::text::excerpt;
use crate::{Field, Format, SqlType, TypeSizeError, Value};

/// Columns that a format cannot carry.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// `NONE` was given columns.
    #[error("the NONE format holds no columns; it is for the key of a stream that has none")]
    NoneWithColumns,
    /// `KAFKA` was given this many columns.
    #[error("the KAFKA format holds one column, not {0}; use JSON or DELIMITED for several")]
    SeveralColumns(usize),
    /// The format has no way to write a column's type.
    #[error("the {format} format cannot hold the column {column}: {limit}")]
    UnsupportedType {
        /// The format.
        format: Format,
        /// The column.
        column: Field,
        /// What the format can hold.
        limit: &'static str,
    },
    /// The delimiter already has a meaning.
    #[error("{0:?} cannot be a delimiter; use a character that is not a quote or a line break")]
    Delimiter(char),
    /// A decoder was asked for a column twice, or for one past the last.
    #[error("column {0} is asked for twice, or does not exist")]
    Wanted(usize),
    /// The columns and a schema do not go together, for this reason.
    #[error("{0}")]
    Schema(String),
    /// A schema could not be fetched, read or registered.
    #[error(transparent)]
    Registry(#[from] RegistryError),
    /// The columns are too many, or too deep.
    #[error(transparent)]
    Size(#[from] TypeSizeError),
}

impl FormatError {
    pub(super) fn unwritable(name: &str, sql_type: &SqlType, written: &str) -> Self {
        Self::Schema(format!(
            "{name} is {sql_type}, which cannot be written as the schema's {written}"
        ))
    }

    pub(super) fn no_field(column: &Field) -> Self {
        Self::Schema(format!("the schema has no field for {column}"))
    }
}

/// Bytes that are not a row of the expected columns.
// Boxed, so that the results on the hot path fit in registers.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{}", if .0.path.is_empty() { String::new() } else { format!("column {}: ", .0.path) }, .0.reason)]
pub struct DecodeError(Box<Cause>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Cause {
    path: String,
    reason: String,
    is_pending: bool,
}

impl DecodeError {
    /// The column at fault, like `ADDRESS->CITY`, unless the whole record is malformed.
    pub(crate) fn column(&self) -> Option<&str> {
        Some(self.0.path.as_str()).filter(|path| !path.is_empty())
    }

    /// Whether the record may be sound, but its schema has not come from the registry yet. It is
    /// to be decoded again later, and never skipped.
    pub fn is_pending(&self) -> bool {
        self.0.is_pending
    }

    #[cold]
    pub(super) fn of_registry(error: RegistryError) -> Self {
        let mut made = Self::new(&error);
        made.0.is_pending = error.is_transient();
        made
    }

    #[cold]
    pub(crate) fn new(reason: impl fmt::Display) -> Self {
        Self(Box::new(Cause {
            path: String::new(),
            reason: reason.to_string(),
            is_pending: false,
        }))
    }

    #[cold]
    pub(crate) fn mismatch(found: &str, expected: impl fmt::Display) -> Self {
        Self::new(format_args!(
            "expected {expected}, found {}",
            excerpt(found)
        ))
    }

    /// Says which column or field this happened in.
    #[cold]
    pub(crate) fn within(mut self, name: &str) -> Self {
        self.0.path = match self.column() {
            Some(inner) => format!("{name}->{inner}"),
            None => name.to_owned(),
        };
        self
    }
}

/// A row that does not match the columns that its encoder was made for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// There are too many values or too few.
    #[error("expected {expected} values, found {found}")]
    Width {
        /// The number of columns or fields.
        expected: usize,
        /// The number of values.
        found: usize,
    },
    /// A value is not of its column's type.
    #[error("cannot write {found} as {expected}")]
    Type {
        /// The column's type.
        expected: SqlType,
        /// The start of the value.
        found: String,
    },
    /// The schema that is written with does not allow a value.
    #[error("the schema does not allow {found} in {field}")]
    NotInSchema {
        /// The schema's field.
        field: String,
        /// The start of the value.
        found: String,
    },
    /// An array or a map is larger than any record may be.
    #[error("a value would take more than the limit of {} MiB", MAX_LIST_BYTES >> 20)]
    TooLarge,
}

/// Names and defaults are written out for each item, so a list can be far larger than its values.
const MAX_LIST_BYTES: usize = 64 << 20;

impl EncodeError {
    /// Fails once a list that began at `start` is too large. It is called after each item.
    #[inline]
    pub fn check_list(start: usize, output: &[u8]) -> Result<(), Self> {
        if output.len() - start > MAX_LIST_BYTES {
            return Err(Self::TooLarge);
        }
        Ok(())
    }

    #[cold]
    pub(crate) fn mismatch(found: &Value, expected: &SqlType) -> Self {
        Self::Type {
            expected: expected.clone(),
            found: excerpt(&format!("{found:?}")),
        }
    }

    #[cold]
    pub(super) fn not_in_schema(found: &Value, field: &str) -> Self {
        Self::NotInSchema {
            field: field.to_owned(),
            found: match found {
                Value::Null => "a null".to_owned(),
                other => excerpt(&format!("{other:?}")),
            },
        }
    }

    pub(crate) fn check_width(expected: usize, values: &[Value]) -> Result<(), Self> {
        match values.len() {
            found if found == expected => Ok(()),
            found => Err(Self::Width { expected, found }),
        }
    }
}
