//! Fitting what a writer's schema holds to columns: which field is whose, and which types convert.

use std::collections::HashMap;

use compact_str::{CompactString, ToCompactString};

use super::scalar::time_of_day;
use crate::{DecodeError, Field, SqlType, Value, java};

/// Turns a scalar of one type into one of another.
#[derive(Debug, Clone)]
pub(super) struct Coercion {
    written: SqlType,
    column: SqlType,
    is_float: bool,
}

impl Coercion {
    /// `Ok(None)` if there is nothing to do. `is_float` says that a `DOUBLE` was written in 32 bits.
    pub(super) fn between(
        written: &SqlType,
        is_float: bool,
        column: &SqlType,
    ) -> Result<Option<Self>, DecodeError> {
        use SqlType::{BigInt, Boolean, Date, Decimal, Double, Int, String, Time, Timestamp};
        match (written, column) {
            (Decimal { .. }, Decimal { .. }) => {}
            _ if written == column => return Ok(None),
            (Int, Date | Time)
            | (Date | Time, Int)
            | (Int | BigInt, Timestamp)
            | (Int | Date | Time | Timestamp, BigInt)
            | (
                Boolean | Int | BigInt | Double | Decimal { .. } | Date | Time | Timestamp,
                String,
            ) => {}
            _ => return Err(mismatch(written, column)),
        }
        Ok(Some(Self {
            written: written.clone(),
            column: column.clone(),
            is_float,
        }))
    }

    /// Whether some values do not fit, so that even an unused column has to be read.
    pub(super) fn can_fail(&self) -> bool {
        matches!(self.column, SqlType::Decimal { .. } | SqlType::Time)
    }

    pub(super) fn apply(&self, value: Value) -> Result<Value, DecodeError> {
        let fitted = match (&self.column, count_of(&value), &value) {
            (_, _, Value::Null) => Some(Value::Null),
            (SqlType::Int, Some(count), _) => count.try_into().ok().map(Value::Int),
            (SqlType::Date, Some(count), _) => count.try_into().ok().map(Value::Date),
            (SqlType::BigInt, count, _) => count.map(Value::BigInt),
            (SqlType::Timestamp, count, _) => count.map(Value::Timestamp),
            (SqlType::Time, count, _) => count.and_then(time_of_day),
            (SqlType::Decimal { precision, scale }, _, Value::Decimal(number)) => {
                let is_own_type = self.written == self.column;
                let precision = if is_own_type {
                    with_carry(*precision)
                } else {
                    *precision
                };
                number.fit(precision, *scale).map(Value::Decimal)
            }
            (SqlType::String, ..) => self.text(&value).map(|text| Value::String(text.into())),
            _ => None,
        };
        fitted
            .ok_or_else(|| DecodeError::new(format_args!("the value does not fit {}", self.column)))
    }

    fn text(&self, value: &Value) -> Option<CompactString> {
        Some(match (count_of(value), value) {
            (Some(count), _) => count.to_compact_string(),
            // A float's shortest digits are fewer than those of the double that equals it.
            (_, Value::Double(number)) if self.is_float => {
                let shortest = Value::Double((*number as f32).to_string().parse().ok()?);
                shortest.text(&self.written).to_compact_string()
            }
            // A few bytes can claim a scale that would take gigabytes to spell.
            (_, Value::Decimal(number)) if number.scale().unsigned_abs() > u16::MAX.into() => {
                return None;
            }
            _ => value.text(&self.written).to_compact_string(),
        })
    }
}

/// The whole number behind an integer or a time.
#[inline]
pub(super) fn count_of(value: &Value) -> Option<i64> {
    match value {
        Value::Int(count) | Value::Date(count) | Value::Time(count) => Some(i64::from(*count)),
        Value::BigInt(count) | Value::Timestamp(count) => Some(*count),
        _ => None,
    }
}

/// Whether values of this type have a [`count_of`].
pub(super) fn is_count(sql_type: &SqlType) -> bool {
    use SqlType::{BigInt, Date, Int, Time, Timestamp};
    matches!(sql_type, Int | BigInt | Date | Time | Timestamp)
}

pub(super) fn mismatch(written: impl std::fmt::Display, column: &SqlType) -> DecodeError {
    DecodeError::new(format_args!(
        "expected {column}, but the record's schema has {written}"
    ))
}

/// For each of a schema's field names, the column that is its own.
///
/// A column takes the field of exactly its name. Failing that, it takes one whose upper-cased name
/// is its name, or that differs only by having `_` for a dot, which Avro does not allow.
pub(super) fn match_names<'a>(
    fields: &[impl AsRef<str>],
    columns: impl IntoIterator<Item = &'a Field>,
) -> Vec<Option<usize>> {
    let mut left: Vec<_> = columns
        .into_iter()
        .map(|column| Some(column.name.as_str()))
        .collect();
    let mut found = vec![None; fields.len()];
    for (folds, replaces) in [(false, false), (true, false), (false, true), (true, true)] {
        let spelling = |name: &str| name.replace('.', if replaces { "_" } else { "." });
        let names = left.iter().enumerate();
        let mut free: HashMap<_, _> = names
            .filter_map(|(index, name)| Some((spelling((*name)?), index)))
            .collect();
        for (field, found) in fields
            .iter()
            .zip(&mut found)
            .filter(|(_, found)| found.is_none())
        {
            let name = field.as_ref();
            *found = free.remove(&if folds {
                name.to_uppercase()
            } else {
                name.to_owned()
            });
            if let Some(index) = *found {
                left[index] = None;
            }
        }
    }
    found
}

/// The first column that [`match_names`] found no field for.
pub(super) fn unmatched<'a>(matches: &[Option<usize>], columns: &'a [Field]) -> Option<&'a Field> {
    let index = (0..columns.len()).find(|index| !matches.contains(&Some(*index)))?;
    columns.get(index)
}

/// The fields of a map's entry, where that is a record or a message.
pub(super) fn entry_fields(value: &SqlType) -> [Field; 2] {
    [
        Field::new("key", SqlType::String),
        Field::new("value", value.clone()),
    ]
}

/// A map of these entries, in which a later one replaces the value of an earlier one of its key.
pub(super) fn map_of(mut entries: Vec<(Value, Value)>) -> Value {
    const FEW: usize = 16;
    let mut places = HashMap::new();
    let mut kept = 0;
    for next in 0..entries.len() {
        let key = &entries[next].0;
        let earlier = if entries.len() > FEW {
            // A key is a string or null.
            let text = match key {
                Value::String(text) => Some(text.clone()),
                _ => None,
            };
            Some(*places.entry(text).or_insert(kept)).filter(|place| *place < kept)
        } else {
            entries[..kept].iter().position(|(other, _)| other == key)
        };
        entries.swap(earlier.unwrap_or(kept), next);
        kept += usize::from(earlier.is_none());
    }
    entries.truncate(kept);
    java::hash_map(entries, java::DEFAULT_CAPACITY)
}

/// Rounding can give a value one digit more than its type has, as 9.5 gives 10. ksqlDB writes and
/// reads that in the formats whose decimals are bytes.
pub(super) fn with_carry(precision: u32) -> u32 {
    precision.saturating_add(1)
}
