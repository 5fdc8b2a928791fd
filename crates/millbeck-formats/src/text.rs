//! The text forms of values.

use std::fmt::{self, Display, Formatter};

use base64::Engine;
use base64::display::Base64Display;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};

use crate::time::{self, Civil, DAY_MS};
use crate::{Decimal, SqlType, Value, java};

/// Text that is not a value of the type asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("'{text}' is not a valid {sql_type}{}", example(.sql_type))]
pub struct TextError {
    text: String,
    sql_type: SqlType,
}

fn example(sql_type: &SqlType) -> &'static str {
    match sql_type {
        SqlType::Date => "; write it like 2031-04-05",
        SqlType::Time => "; write it like 06:07:08",
        SqlType::Timestamp => "; write it like 2031-04-05T06:07:08.009",
        SqlType::Bytes => "; write it in base64",
        _ => "",
    }
}

impl Value {
    /// The text that `CAST(... AS STRING)` gives. Null is `null`, and bytes are in base64.
    pub fn text(&self, sql_type: &SqlType) -> impl Display {
        fmt::from_fn(move |output| write_value(output, self, sql_type))
    }

    /// Reads a value of a type that is not a container. Times are in ISO 8601 with any tail left
    /// off, bytes are in base64, and a decimal must fit without rounding.
    #[doc(hidden)]
    pub fn parse(text: &str, sql_type: &SqlType) -> Result<Self, TextError> {
        let value = match sql_type {
            SqlType::Boolean => text.to_ascii_lowercase().parse().ok().map(Self::Boolean),
            SqlType::Int => text.parse().ok().map(Self::Int),
            SqlType::BigInt => text.parse().ok().map(Self::BigInt),
            SqlType::Double => java::parse_double(text).map(Self::Double),
            SqlType::Decimal { precision, scale } => Decimal::parse(text)
                .and_then(|number| number.fit(*precision, *scale))
                .map(Self::Decimal),
            SqlType::String => Some(Self::String(text.into())),
            SqlType::Bytes => STANDARD_PAD_INDIFFERENT
                .decode(text)
                .ok()
                .map(|bytes| Self::Bytes(bytes.into())),
            SqlType::Date => time::parse_date(text).map(Self::Date),
            SqlType::Time => time::parse_time(text).map(Self::Time),
            SqlType::Timestamp => time::parse_timestamp(text).map(Self::Timestamp),
            SqlType::Array(_) | SqlType::Map(..) | SqlType::Struct(_) => None,
        };
        value.ok_or_else(|| TextError {
            text: excerpt(text),
            sql_type: sql_type.clone(),
        })
    }
}

/// As much of some input as belongs in a one-line error message.
pub(crate) fn excerpt(text: &str) -> String {
    let mut characters = text.chars();
    let mut shown = String::new();
    for character in characters.by_ref().take(60) {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    if characters.next().is_some() {
        shown.push_str("...");
    }
    shown
}

fn write_value(output: &mut Formatter<'_>, value: &Value, sql_type: &SqlType) -> fmt::Result {
    match (value, sql_type) {
        (Value::Null, _) => output.write_str("null"),
        (Value::Boolean(flag), _) => write!(output, "{flag}"),
        (Value::Int(number), _) => write!(output, "{number}"),
        (Value::BigInt(number), _) => write!(output, "{number}"),
        (Value::Double(number), _) => java::write_double(output, *number),
        (Value::Decimal(number), _) => number.fmt(output),
        (Value::String(text), _) => output.write_str(text),
        (Value::Bytes(bytes), _) => write!(output, "{}", Base64Display::new(bytes, &STANDARD)),
        (Value::Date(days), _) => write_date(output, &Civil::from_ms(i64::from(*days) * DAY_MS)),
        (Value::Time(time_ms), _) => {
            let Civil {
                hour,
                minute,
                second,
                ..
            } = Civil::from_ms(i64::from(*time_ms));
            match second {
                0 => write!(output, "{hour:02}:{minute:02}"),
                _ => write!(output, "{hour:02}:{minute:02}:{second:02}"),
            }
        }
        (Value::Timestamp(epoch_ms), _) => {
            let civil @ Civil {
                hour,
                minute,
                second,
                millisecond,
                ..
            } = Civil::from_ms(*epoch_ms);
            write_date(output, &civil)?;
            write!(
                output,
                "T{hour:02}:{minute:02}:{second:02}.{millisecond:03}"
            )
        }
        (Value::Array(items), SqlType::Array(item_type)) => write_list(
            output,
            ["[", ", ", "]"],
            items.iter().map(|item| item.text(item_type)),
        ),
        (Value::Map(entries), SqlType::Map(key_type, value_type)) => {
            let entries = entries
                .iter()
                .map(|(key, value)| pair(key.text(key_type), value.text(value_type)));
            write_list(output, ["{", ", ", "}"], entries)
        }
        (Value::Struct(values), SqlType::Struct(fields)) => {
            let present = fields
                .iter()
                .zip(values.iter())
                .filter(|(_, value)| !value.is_null());
            let members =
                present.map(|(field, value)| pair(&field.name, value.text(&field.sql_type)));
            write_list(output, ["Struct{", ",", "}"], members)
        }
        // A container under another type has no text form, but an error about it must show it.
        (container, _) => write!(output, "{container:?}"),
    }
}

fn write_date(output: &mut Formatter<'_>, civil: &Civil) -> fmt::Result {
    let sign = match civil.year {
        ..0 => "-",
        0..=9999 => "",
        _ => "+",
    };
    write!(
        output,
        "{sign}{:04}-{:02}-{:02}",
        civil.year.abs(),
        civil.month,
        civil.day
    )
}

fn pair(name: impl Display, value: impl Display) -> impl Display {
    fmt::from_fn(move |output| write!(output, "{name}={value}"))
}

fn write_list(
    output: &mut Formatter<'_>,
    [open, separator, close]: [&str; 3],
    items: impl Iterator<Item = impl Display>,
) -> fmt::Result {
    output.write_str(open)?;
    for (index, item) in items.enumerate() {
        write!(output, "{}{item}", if index == 0 { "" } else { separator })?;
    }
    output.write_str(close)
}
