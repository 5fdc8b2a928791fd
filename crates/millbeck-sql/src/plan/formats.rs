//! Chooses the formats of a source's key and value.

use millbeck_formats::{Field, Format, SqlType};

use super::Settings;
use super::properties::{Properties, format_named};
use crate::SqlError;
use crate::catalog::RecordPart;
use crate::syntax::Span;
use crate::syntax::ast::Clause;

/// The properties of one statement, and where to point when none of them is at fault.
pub(super) struct Formats<'a> {
    pub properties: Properties<'a>,
    pub settings: &'a Settings,
    pub span: Span,
}

impl Formats<'_> {
    /// The key, in `default` unless the properties say otherwise.
    pub(super) fn key(&self, columns: Vec<Field>, default: Format) -> Result<RecordPart, SqlError> {
        let mut default = match default {
            Format::None if !columns.is_empty() => self.settings.default_key_format,
            other => other,
        };
        if self.settings.widens_key_format && default.check(&columns).is_err() {
            default = Format::Json;
        }
        let format = self.format("KEY", &columns, Some(default))?;
        Ok(RecordPart {
            columns,
            format,
            wrapped: false,
        })
    }

    /// The value, in `default` unless the properties say otherwise.
    pub(super) fn value(
        &self,
        columns: Vec<Field>,
        default: Option<Format>,
    ) -> Result<RecordPart, SqlError> {
        let format = self.format("VALUE", &columns, default)?;
        let wrap = self
            .properties
            .parsed("WRAP_SINGLE_VALUE", "true or false", |text| {
                text.to_lowercase().parse().ok()
            })?;
        let wrapped = match wrap {
            Some(Clause { span, .. }) if columns.len() != 1 => {
                return Err(SqlError::mistake(
                    "WRAP_SINGLE_VALUE is only for a value of one column",
                    span,
                ));
            }
            Some(Clause { value: true, span }) if format != Format::Json => {
                return Err(SqlError::mistake(
                    format!("the {format} format cannot wrap a value"),
                    span,
                ));
            }
            Some(wrap) => wrap.value,
            None => self.settings.wraps_single_values || columns.len() != 1,
        };
        Ok(RecordPart {
            columns,
            format,
            wrapped,
        })
    }

    /// The format of `side`, which is `KEY` or `VALUE`.
    fn format(
        &self,
        side: &str,
        columns: &[Field],
        default: Option<Format>,
    ) -> Result<Format, SqlError> {
        let named = match (
            self.properties.text(&format!("{side}_FORMAT")),
            self.properties.text("FORMAT"),
        ) {
            (Some(own), Some(_)) => {
                return Err(SqlError::mistake(
                    format!("FORMAT already sets the {side}_FORMAT"),
                    own.span,
                ));
            }
            (own, shared) => own.or(shared),
        };
        let mut span = named.as_ref().map_or(self.span, |name| name.span);
        let mut format = match (
            named
                .map(|name| format_named(&name.value, span))
                .transpose()?,
            default,
        ) {
            // An inherited delimiter lasts for as long as the format does.
            (Some(Format::Delimited { .. }), Some(inherited @ Format::Delimited { .. })) => {
                inherited
            }
            (Some(format), _) | (None, Some(format)) => format,
            (None, None) => {
                return Err(SqlError::mistake(
                    format!("this needs a {side}_FORMAT"),
                    span,
                ));
            }
        };
        let property = format!("{side}_DELIMITER");
        if let Some(given) =
            self.properties
                .parsed(&property, "one character, TAB or SPACE", delimiter)?
        {
            span = given.span;
            let Format::Delimited { delimiter } = &mut format else {
                return Err(SqlError::mistake(
                    format!("{property} is for the DELIMITED format, and this is {format}"),
                    span,
                ));
            };
            *delimiter = given.value;
        }
        format.check(columns).map_err(|error| {
            SqlError::mistake(error.to_string(), span)
                .with_label(format!("the {side}_FORMAT is {format}"))
        })?;
        Ok(format)
    }
}

fn delimiter(text: &str) -> Option<char> {
    match text.to_uppercase().as_str() {
        "TAB" => Some('\t'),
        "SPACE" => Some(' '),
        _ => text.parse().ok(),
    }
}

/// Equal maps can have different bytes, so they would not meet in one partition.
pub(super) fn check_key_type(sql_type: &SqlType, span: Span) -> Result<(), SqlError> {
    match sql_type {
        SqlType::Map(..) => Err(SqlError::mistake(
            "a key cannot be a MAP, or hold one",
            span,
        )),
        SqlType::Array(item) => check_key_type(item, span),
        SqlType::Struct(fields) => fields
            .iter()
            .try_for_each(|field| check_key_type(&field.sql_type, span)),
        _ => Ok(()),
    }
}
