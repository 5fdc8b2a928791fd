//! A source in the words of a statement that would declare it.

use std::fmt;

use millbeck_formats::{Field, Format, Nulls};

use super::lifetime::as_property;
use super::{KeyWindow, RecordPart, Source};
use crate::syntax::ast::{ColumnRole, SourceKind};
use crate::syntax::quote_name;

/// A column of a source, and where a record holds it. It shows as it would be declared.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeclaredColumn {
    /// Its name and type.
    pub field: Field,
    /// Which part of a record holds it.
    pub role: ColumnRole,
}

impl Source {
    /// The key's columns, the value's, and then the headers'.
    pub fn declared_columns(&self) -> Vec<DeclaredColumn> {
        let column = |field: &Field, role| DeclaredColumn {
            field: field.clone(),
            role,
        };
        let key_role = match self.kind {
            SourceKind::Stream => ColumnRole::Key,
            SourceKind::Table => ColumnRole::PrimaryKey,
        };
        let keys = self
            .key
            .columns
            .iter()
            .map(|it| column(it, key_role.clone()));
        let values = self
            .value
            .columns
            .iter()
            .map(|it| column(it, ColumnRole::Value));
        let headers = self.headers.iter();
        let headers = headers.map(|it| column(&it.field, ColumnRole::Header(it.header.clone())));
        keys.chain(values).chain(headers).collect()
    }

    /// The `WITH` properties that say where its records are and how to read them, each with its
    /// value if it has one.
    pub(crate) fn properties(&self) -> [(&'static str, Option<String>); 16] {
        let delimiter = |part: &RecordPart| match part.format {
            Format::Delimited { delimiter } => Some(delimiter.to_string()),
            _ => None,
        };
        let nulls = |part: &RecordPart| match part.format {
            Format::Protobuf { nulls } | Format::ProtobufNoRegistry { nulls }
                if nulls != Nulls::Lost =>
            {
                Some(format!("{nulls:?}").to_uppercase())
            }
            _ => None,
        };
        let window_type = self.window.map(KeyWindow::type_name);
        let window_size = self.window.and_then(KeyWindow::size_ms);
        let (time, is_single) = (self.time_column.as_ref(), self.value.columns.len() == 1);
        let can_wrap = self.value.format.can_wrap() && self.value.format.can_unwrap();
        [
            ("KAFKA_TOPIC", Some(self.topic.clone())),
            ("KEY_FORMAT", Some(self.key.format.to_string())),
            ("KEY_DELIMITER", delimiter(&self.key)),
            ("KEY_PROTOBUF_NULLABLE_REPRESENTATION", nulls(&self.key)),
            ("VALUE_FORMAT", Some(self.value.format.to_string())),
            ("VALUE_DELIMITER", delimiter(&self.value)),
            ("VALUE_PROTOBUF_NULLABLE_REPRESENTATION", nulls(&self.value)),
            (
                "WRAP_SINGLE_VALUE",
                (is_single && can_wrap).then(|| self.value.wrapped.to_string()),
            ),
            (
                "TIMESTAMP",
                time.map(|time| quote_name(self.name_of(time.column))),
            ),
            (
                "TIMESTAMP_FORMAT",
                time.and_then(|time| time.format.clone()),
            ),
            ("GLOBAL", self.is_global.then(|| true.to_string())),
            ("WINDOW_TYPE", window_type.map(str::to_owned)),
            ("WINDOW_SIZE", window_size.map(as_property)),
            ("TTL", self.lifetime.ttl_ms.map(as_property)),
            ("DEDUPLICATE", self.lifetime.deduplicate_ms.map(as_property)),
            (
                "PRELOAD",
                self.lifetime.is_preloaded.then(|| true.to_string()),
            ),
        ]
    }
}

impl fmt::Display for DeclaredColumn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Field { name, sql_type, .. } = &self.field;
        write!(formatter, "{} {sql_type}", quote_name(name))?;
        match self.role.to_sql() {
            Some(role) => write!(formatter, " {role}"),
            None => Ok(()),
        }
    }
}

impl ColumnRole {
    /// What follows the column's type, unless it is a value.
    pub(crate) fn to_sql(&self) -> Option<String> {
        Some(match self {
            Self::Value => return None,
            Self::Key => "KEY".to_owned(),
            Self::PrimaryKey => "PRIMARY KEY".to_owned(),
            Self::Header(None) => "HEADERS".to_owned(),
            Self::Header(Some(name)) => format!("HEADER('{}')", name.replace('\'', "''")),
        })
    }
}
