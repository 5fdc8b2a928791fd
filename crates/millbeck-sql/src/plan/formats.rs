//! Chooses the formats of a source's key and value.

use millbeck_formats::{Field, Format, Nulls, SqlType};

use super::Settings;
use super::properties::Properties;
use crate::SqlError;
use crate::catalog::RecordPart;
use crate::syntax::Span;
use crate::syntax::ast::Clause;

pub(super) const WRAP: &str = "WRAP_SINGLE_VALUE";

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
        Ok(RecordPart::new(columns, format, false))
    }

    /// The value, in `default` unless the properties say otherwise.
    pub(super) fn value(
        &self,
        columns: Vec<Field>,
        default: Option<Format>,
    ) -> Result<RecordPart, SqlError> {
        let format = self.format("VALUE", &columns, default)?;
        let allows = |wraps: &bool| {
            if *wraps {
                format.can_wrap()
            } else {
                format.can_unwrap()
            }
        };
        let asked = self.properties.flag(WRAP)?;
        // A schema may yet supply the column.
        let may_be_single = columns.len() == 1 || columns.is_empty() && format.uses_registry();
        let wraps = match asked {
            Some(Clause { span, .. }) if !may_be_single => return Err(not_single(span)),
            Some(Clause { value, span }) if !allows(&value) => {
                let habit = if value {
                    "cannot wrap a value"
                } else {
                    "always wraps a value"
                };
                return Err(SqlError::mistake(
                    format!("the {format} format {habit}"),
                    span,
                ));
            }
            Some(Clause { value, .. }) => Some(value),
            None => self
                .settings
                .wraps_single_values
                .filter(|wraps| columns.len() == 1 && allows(wraps)),
        };
        let mut part = RecordPart::new(columns, format, wraps.unwrap_or(true));
        part.is_wrapping_stated = wraps.is_some();
        Ok(part)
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
        let span = named.as_ref().map_or(self.span, |name| name.span);
        let named = named.map(|name| format_named(&name.value, span));
        let format = match (named.transpose()?, default) {
            // An inherited option lasts for as long as the format does.
            (Some(format), Some(inherited)) if format.name() == inherited.name() => inherited,
            (Some(format), _) | (None, Some(format)) => format,
            (None, None) => {
                return Err(SqlError::mistake(
                    format!("this needs a {side}_FORMAT"),
                    span,
                ));
            }
        };
        let (format, span) = self.with_options(side, format, span)?;
        format.check(columns).map_err(|error| {
            SqlError::mistake(error.to_string(), span)
                .with_label(format!("the {side}_FORMAT is {format}"))
        })?;
        Ok(format)
    }

    /// Gives the span of the last property that had a say, too.
    fn with_options(
        &self,
        side: &str,
        mut format: Format,
        mut span: Span,
    ) -> Result<(Format, Span), SqlError> {
        let property = format!("{side}_DELIMITER");
        if let Some(given) = self.properties.parsed(
            &property,
            "one character, or the word TAB or SPACE",
            delimiter,
        )? {
            span = given.span;
            let Format::Delimited { delimiter } = &mut format else {
                return Err(misplaced(&property, "the DELIMITED format", format, span));
            };
            *delimiter = given.value;
        }
        let property = format!("{side}_PROTOBUF_NULLABLE_REPRESENTATION");
        if let Some(given) = self
            .properties
            .parsed(&property, "OPTIONAL or WRAPPER", nulls)?
        {
            let (Format::Protobuf { nulls } | Format::ProtobufNoRegistry { nulls }) = &mut format
            else {
                return Err(misplaced(
                    &property,
                    "PROTOBUF and PROTOBUF_NOSR",
                    format,
                    given.span,
                ));
            };
            *nulls = given.value;
        }
        Ok((format, span))
    }
}

pub(super) fn not_single(span: Span) -> SqlError {
    SqlError::mistake(format!("{WRAP} is only for a value of one column"), span)
}

pub(super) fn misplaced(property: &str, meant_for: &str, format: Format, span: Span) -> SqlError {
    SqlError::mistake(
        format!("{property} is for {meant_for}, and this is {format}"),
        span,
    )
}

pub(super) fn format_named(name: &str, span: Span) -> Result<Format, SqlError> {
    Format::named(name.trim()).ok_or_else(|| {
        let (name, names) = (name.to_uppercase(), Format::ALL.map(Format::name));
        SqlError::mistake(format!("there is no format {name}"), span)
            .suggest(if name == "CSV" { "DELIMITED" } else { &name }, names)
            .with_help(format!("the formats are {}", names.join(", ")))
    })
}

/// White space is hard to see between quotes, so it goes by name.
fn delimiter(text: &str) -> Option<char> {
    match text.to_uppercase().as_str() {
        "TAB" => Some('\t'),
        "SPACE" => Some(' '),
        " " | "\t" => None,
        _ => text.parse().ok(),
    }
}

fn nulls(text: &str) -> Option<Nulls> {
    match text.to_uppercase().as_str() {
        "OPTIONAL" => Some(Nulls::Optional),
        "WRAPPER" => Some(Nulls::Wrapper),
        _ => None,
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
