//! Changing a value's type, by `CAST` or without one.

use compact_str::ToCompactString;
use millbeck_formats::{DAY_MS, Decimal, Field, SqlType, Value, java};

use super::typing::{is_number, is_written_as_text, rank};
use super::{Compiled, EvalError, Meter, number, order};
use crate::SqlError;
use crate::functions::check_as_text;
use crate::syntax::Span;

/// How far a conversion may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conversion {
    /// Nothing is lost: numbers widen, and text becomes a time or bytes.
    Implicit,
    /// The same, but that a struct loses the fields which its target lacks.
    Trimming,
    /// What `CAST` does.
    Explicit,
}

impl Conversion {
    pub(crate) fn allows(self, from: &SqlType, to: &SqlType) -> bool {
        use SqlType::{Array, Bytes, Date, Map, String, Struct, Time, Timestamp};
        let is_cast = self == Self::Explicit;
        match (from, to) {
            _ if from == to => true,
            (Array(from), Array(to)) => self.allows(from, to),
            (Map(from_key, from), Map(to_key, to)) => {
                self.allows(from_key, to_key) && self.allows(from, to)
            }
            (Struct(from), Struct(to)) => {
                from.iter().all(|field| match position(to, &field.name) {
                    Some(index) => self.allows(&field.sql_type, &to[index].sql_type),
                    None => self != Self::Implicit,
                })
            }
            (String, Array(_) | Map(..) | Struct(_)) | (Bytes, _) => false,
            (String, _) => is_cast || is_written_as_text(to),
            (_, String) | (Timestamp, Date | Time) | (Date, Timestamp) => is_cast,
            _ => is_number(from) && is_number(to) && (is_cast || rank(from) <= rank(to)),
        }
    }

    pub(super) fn apply(
        self,
        value: &Value,
        from: &SqlType,
        to: &SqlType,
        meter: &Meter<'_>,
    ) -> Result<Value, EvalError> {
        let part = |value: &Value, from: &SqlType, to: &SqlType| {
            meter.keep(|| self.apply(value, from, to, meter))
        };
        use SqlType::{Array, Map, Struct};
        Ok(match (value, from, to) {
            _ if value.is_null() || from == to => value.clone(),
            (_, _, SqlType::String) => {
                check_as_text(value, from)?;
                Value::String(value.text(from).to_compact_string().into())
            }
            (Value::String(text), ..) => from_text(text.trim_matches(|edge| edge <= ' '), to)?,
            (Value::Array(items), Array(from), Array(to)) => Value::Array(
                items
                    .iter()
                    .map(|item| part(item, from, to))
                    .collect::<Result<_, _>>()?,
            ),
            (Value::Map(entries), Map(from_key, from), Map(to_key, to)) => {
                let entry = |(key, value): &(Value, Value)| {
                    Ok((part(key, from_key, to_key)?, part(value, from, to)?))
                };
                let entries = entries
                    .iter()
                    .map(entry)
                    .collect::<Result<Vec<_>, EvalError>>()?;
                if from_key == to_key {
                    Value::Map(entries.into())
                } else {
                    order::map_of(entries, java::DEFAULT_CAPACITY)
                }
            }
            (Value::Struct(values), Struct(from), Struct(to)) => {
                let field = |field: &Field| match position(from, &field.name) {
                    Some(index) => part(&values[index], &from[index].sql_type, &field.sql_type),
                    None => Ok(Value::Null),
                };
                Value::Struct(to.iter().map(field).collect::<Result<_, _>>()?)
            }
            _ => self.scalar(value, to).ok_or_else(|| {
                EvalError::new(format_args!("{} does not fit {to}", value.text(from)))
            })?,
        })
    }

    fn scalar(self, value: &Value, to: &SqlType) -> Option<Value> {
        let low_bits = || match value {
            Value::Decimal(number) => Some(number.wrap()),
            other => number::integer(other),
        };
        Some(match (value, to) {
            (Value::Timestamp(epoch_ms), SqlType::Date) => {
                Value::Date(epoch_ms.div_euclid(DAY_MS).try_into().ok()?)
            }
            (Value::Timestamp(epoch_ms), SqlType::Time) => {
                Value::Time(epoch_ms.rem_euclid(DAY_MS) as i32)
            }
            (Value::Date(days), SqlType::Timestamp) => Value::Timestamp(i64::from(*days) * DAY_MS),
            (Value::Double(number), SqlType::Int) => Value::Int(*number as i32),
            (Value::Double(number), SqlType::BigInt) => Value::BigInt(*number as i64),
            (_, SqlType::Int) => Value::Int(low_bits()? as i32),
            (_, SqlType::BigInt) => Value::BigInt(low_bits()?),
            (_, SqlType::Double) => Value::Double(number::double(value)?),
            (Value::Double(number), &SqlType::Decimal { precision, scale }) => {
                let number = Decimal::from_f64_digits(*number, precision)?;
                Value::Decimal(number.fit_rounded(precision, scale)?)
            }
            (_, &SqlType::Decimal { precision, scale }) => Value::Decimal(match self {
                Self::Explicit => number::exact(value)?.fit_rounded(precision, scale)?,
                Self::Implicit | Self::Trimming => number::exact(value)?.fit(precision, scale)?,
            }),
            _ => return None,
        })
    }
}

pub(super) fn position(fields: &[Field], name: &str) -> Option<usize> {
    fields.iter().position(|field| field.name == name)
}

/// What a non-empty start of `true`, `yes`, `false` or `no` means.
pub(super) fn truth(text: &str) -> Option<bool> {
    let starts = |word: &str| {
        word.get(..text.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(text))
    };
    let words = [
        ("true", true),
        ("yes", true),
        ("false", false),
        ("no", false),
    ];
    words
        .into_iter()
        .find_map(|(word, meaning)| (!text.is_empty() && starts(word)).then_some(meaning))
}

fn from_text(text: &str, to: &SqlType) -> Result<Value, EvalError> {
    let lenient = match *to {
        SqlType::Boolean => Some(Value::Boolean(truth(text) == Some(true))),
        SqlType::Decimal { precision, scale } => Decimal::parse(text)
            .and_then(|number| number.fit_rounded(precision, scale))
            .map(Value::Decimal),
        _ => None,
    };
    match lenient
        .map_or_else(|| Value::parse(text, to), Ok)
        .map_err(EvalError::new)?
    {
        Value::Double(number) if !number.is_finite() => Err(EvalError::new(format_args!(
            "'{text}' is not a finite DOUBLE"
        ))),
        value => Ok(value),
    }
}

impl Compiled {
    /// This expression as a type that the caller has found it can become without loss. A literal
    /// is converted now, so that a bad one is a mistake at `span`.
    pub(super) fn coerce(self, to: &SqlType, span: Span) -> Result<Self, SqlError> {
        let (Some(value), Some(from)) = (self.as_literal(), self.sql_type()) else {
            return Ok(self.convert(to, Conversion::Implicit));
        };
        match Conversion::Implicit.apply(value, from, to, &Meter::new(&drop::<EvalError>)) {
            Ok(value) => Ok(Self::literal(value, to.clone())),
            Err(error) => Err(SqlError::mistake(error.to_string(), span)),
        }
    }

    /// `CAST(self AS to)`, which gives null at any error.
    pub(super) fn cast(self, to: &SqlType, span: Span) -> Result<Self, SqlError> {
        match self.sql_type() {
            Some(from) if !Conversion::Explicit.allows(from, to) => {
                let error = SqlError::mistake(format!("cannot cast {from} to {to}"), span);
                Err(match (from, to) {
                    (SqlType::BigInt, SqlType::Timestamp) => {
                        error.with_help("use FROM_UNIXTIME(...)")
                    }
                    (SqlType::Timestamp, SqlType::BigInt) => {
                        error.with_help("use UNIX_TIMESTAMP(...)")
                    }
                    (SqlType::Boolean, _) => {
                        error.with_help("use CASE WHEN ... THEN ... ELSE ... END")
                    }
                    (SqlType::Bytes, _) => error.with_help("use FROM_BYTES or INT_FROM_BYTES"),
                    (SqlType::String, _) => error.with_help(
                        "take the text apart with SPLIT, SPLIT_TO_MAP, JSON_ITEMS or EXTRACTJSONFIELD",
                    ),
                    (_, SqlType::Boolean) => error.with_help("compare it with something"),
                    _ => error,
                })
            }
            _ => Ok(self.convert(to, Conversion::Explicit).or_null()),
        }
    }

    fn convert(self, to: &SqlType, conversion: Conversion) -> Self {
        let to = to.clone();
        match self.sql_type.clone() {
            None => Self::literal(Value::Null, to),
            Some(from) if from == to => self,
            Some(from) => Self::computed(to.clone(), move |row, meter| {
                conversion.apply(&*self.read(row, meter)?, &from, &to, meter)
            }),
        }
    }
}
