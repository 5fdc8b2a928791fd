//! What is in `WITH (...)`.

use super::{Checked, gather};
use crate::SqlError;
use crate::syntax::ast::{Clause, Property, TimeUnit};

/// The properties of any stream or table.
pub(super) const SOURCE: &[&str] = &[
    "KAFKA_TOPIC",
    "PARTITIONS",
    "REPLICAS",
    "GLOBAL",
    "RETENTION_MS",
    "FORMAT",
    "KEY_FORMAT",
    "VALUE_FORMAT",
    "KEY_DELIMITER",
    "VALUE_DELIMITER",
    "WRAP_SINGLE_VALUE",
    "KEY_SCHEMA_ID",
    "VALUE_SCHEMA_ID",
    "KEY_SCHEMA_FULL_NAME",
    "VALUE_SCHEMA_FULL_NAME",
    "VALUE_AVRO_SCHEMA_FULL_NAME",
    "KEY_PROTOBUF_NULLABLE_REPRESENTATION",
    "VALUE_PROTOBUF_NULLABLE_REPRESENTATION",
    "TIMESTAMP",
    "TIMESTAMP_FORMAT",
    "TTL",
    "DEDUPLICATE",
    "PRELOAD",
];

/// Those that only a declaration has.
pub(super) const DECLARATION: &[&str] = &[
    "WINDOW_TYPE",
    "WINDOW_SIZE",
    "SOURCE_CONNECTOR",
    "SOURCED_BY_CONNECTOR",
];

/// Properties whose names have been checked.
#[derive(Clone, Copy)]
pub(super) struct Properties<'a>(&'a [Property]);

impl<'a> Properties<'a> {
    /// Refuses any property that is in none of the lists in `known`.
    pub(super) fn check(properties: &'a [Property], known: &[&[&str]]) -> Checked<Self> {
        let known = known.concat();
        gather(
            properties
                .iter()
                .map(|Property { name, .. }| match name.name.as_str() {
                    text if known.contains(&text) => Ok(()),
                    "KEY" => Err(SqlError::mistake(
                        "this statement has no property KEY",
                        name.span,
                    )
                    .with_help("mark key columns with KEY or PRIMARY KEY in the list of columns")),
                    text => {
                        let error = SqlError::mistake(
                            format!("this statement has no property {text}"),
                            name.span,
                        )
                        .suggest(text, &known);
                        Err(match error.label() {
                            Some(_) => error,
                            None => error.with_help(format!("it takes {}", known.join(", "))),
                        })
                    }
                }),
        )?;
        Ok(Self(properties))
    }

    /// A property's value, without any quotes.
    pub(super) fn text(self, name: &str) -> Option<Clause<String>> {
        let Clause { value, span } = &self
            .0
            .iter()
            .find(|property| property.name.name == name)?
            .value;
        let value = value.text();
        Some(Clause { value, span: *span })
    }

    /// A property that is a length of time above zero, in milliseconds.
    pub(super) fn duration(self, name: &str) -> Result<Option<Clause<i64>>, SqlError> {
        self.parsed(name, "a duration such as '5 MINUTES'", |text| {
            let (count, unit) = text.trim().split_once(' ')?;
            let unit = TimeUnit::from_word(&unit.trim().to_uppercase())?;
            let length_ms = count.parse::<i64>().ok()?.checked_mul(unit.length_ms());
            length_ms.filter(|ms| *ms > 0)
        })
    }

    pub(super) fn flag(self, name: &str) -> Result<Option<Clause<bool>>, SqlError> {
        self.parsed(name, "true or false", |text| {
            text.to_lowercase().parse().ok()
        })
    }

    /// A property's value as `parse` reads it. `wanted` describes those that it takes.
    pub(super) fn parsed<T>(
        self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<Clause<T>>, SqlError> {
        let Some(Clause { value, span }) = self.text(name) else {
            return Ok(None);
        };
        let value = parse(&value)
            .ok_or_else(|| SqlError::mistake(format!("{name} must be {wanted}"), span))?;
        Ok(Some(Clause { value, span }))
    }
}
