//! Messages that stand for one SQL value.

use prost_reflect::{FieldDescriptor, MessageDescriptor};

use super::scalar::Scalar;
use crate::time::{Civil, days_from_date};
use crate::wire::binary::decimal;
use crate::wire::coercion::{count_of, with_carry};
use crate::wire::inference::decimal_type;
use crate::{DAY_MS, Field, SqlType, Value};

const NANOS_PER_MS: i64 = 1_000_000;

/// The fields of such a message, with room for the widest.
pub(super) type Parts = [Value; 4];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    /// `google.protobuf.Int32Value` and its kin.
    Wrapper,
    Timestamp,
    Date,
    Time,
    Decimal,
}

impl Known {
    pub(super) fn of(message: &MessageDescriptor) -> Option<Self> {
        Some(match message.full_name() {
            "google.protobuf.Timestamp" => Self::Timestamp,
            "google.type.Date" => Self::Date,
            "google.type.TimeOfDay" => Self::Time,
            "confluent.type.Decimal" => Self::Decimal,
            _ if message.parent_file().name() == "google/protobuf/wrappers.proto" => Self::Wrapper,
            _ => return None,
        })
    }

    /// The type of a field that holds this message.
    pub(super) fn sql_type(
        self,
        message: &MessageDescriptor,
        field: &FieldDescriptor,
    ) -> Option<SqlType> {
        match self {
            Self::Wrapper => Some(Scalar::of(&message.get_field(1)?.kind())?.sql_type()),
            Self::Timestamp => Some(SqlType::Timestamp),
            Self::Date => Some(SqlType::Date),
            Self::Time => Some(SqlType::Time),
            Self::Decimal => decimal_type(
                parameter(field, "precision"),
                parameter(field, "scale").unwrap_or(0),
            ),
        }
    }

    /// The message's fields as columns, when it stands for a value of the type `column`.
    pub(super) fn fields(self, column: &SqlType) -> Vec<Field> {
        let counts = |names: &[&str]| {
            names
                .iter()
                .map(|name| Field::new(*name, SqlType::BigInt))
                .collect::<Vec<_>>()
        };
        match self {
            Self::Wrapper => vec![Field::new("value", column.clone())],
            Self::Timestamp => counts(&["seconds", "nanos"]),
            Self::Date => counts(&["year", "month", "day"]),
            Self::Time => counts(&["hours", "minutes", "seconds", "nanos"]),
            Self::Decimal => [
                counts(&["precision", "scale"]),
                vec![Field::new("value", SqlType::Bytes)],
            ]
            .concat(),
        }
    }

    /// `None` if the parts are out of range.
    pub(super) fn assemble(self, parts: Parts) -> Option<Value> {
        let [first, second, third, fourth] =
            parts.each_ref().map(|part| count_of(part).unwrap_or(0));
        match (self, parts) {
            (Self::Wrapper, [value, ..]) => Some(value),
            (Self::Timestamp, _) => first
                .checked_mul(1000)?
                .checked_add(second.div_euclid(NANOS_PER_MS))
                .map(Value::Timestamp),
            (Self::Date, _) => {
                let year = i32::try_from(first).ok()?;
                days_from_date(year.into(), second, third)?
                    .try_into()
                    .ok()
                    .map(Value::Date)
            }
            (Self::Time, _) => {
                let ranges = [
                    (first, 24),
                    (second, 60),
                    (third, 60),
                    (fourth, 1000 * NANOS_PER_MS),
                ];
                let is_sound = ranges.iter().all(|(part, end)| (0..*end).contains(part));
                is_sound.then(|| {
                    Value::Time(
                        (((first * 60 + second) * 60 + third) * 1000 + fourth / NANOS_PER_MS)
                            as i32,
                    )
                })
            }
            (Self::Decimal, [_, _, Value::Bytes(unscaled), _]) => {
                decimal(&unscaled, second.try_into().ok()?).ok()
            }
            (Self::Decimal, _) => None,
        }
    }

    pub(super) fn split(self, value: &Value, column: &SqlType) -> Option<Parts> {
        let counts = |counts: [i64; 4]| counts.map(Value::BigInt);
        Some(match (self, value, column) {
            (Self::Wrapper, ..) => [value.clone(), Value::Null, Value::Null, Value::Null],
            (Self::Timestamp, ..) => {
                let time_ms = count_of(value)?;
                counts([
                    time_ms.div_euclid(1000),
                    time_ms.rem_euclid(1000) * NANOS_PER_MS,
                    0,
                    0,
                ])
            }
            (Self::Date, Value::Date(days), _) => {
                let Civil {
                    year, month, day, ..
                } = Civil::from_ms(i64::from(*days) * DAY_MS);
                counts([year, month, day, 0])
            }
            (Self::Time, Value::Time(time_ms), _) => {
                let Civil {
                    hour,
                    minute,
                    second,
                    millisecond,
                    ..
                } = Civil::from_ms((*time_ms).into());
                counts([hour, minute, second, millisecond * NANOS_PER_MS])
            }
            (Self::Decimal, Value::Decimal(number), SqlType::Decimal { precision, scale }) => {
                let number = number.fit(with_carry(*precision), *scale)?;
                [
                    Value::BigInt(number.digits().max((*precision).into()).cast_signed()),
                    Value::Int(number.scale()),
                    number.with_be_bytes(|bytes| Value::Bytes(bytes.into())),
                    Value::Null,
                ]
            }
            _ => return None,
        })
    }

    pub(super) fn holds(self, column: &SqlType) -> bool {
        matches!(
            (self, column),
            (Self::Wrapper, _)
                | (Self::Timestamp, SqlType::Timestamp | SqlType::BigInt)
                | (Self::Date, SqlType::Date)
                | (Self::Time, SqlType::Time)
                | (Self::Decimal, SqlType::Decimal { .. })
        )
    }
}

/// A number in a field's `confluent.field_meta` option.
fn parameter(field: &FieldDescriptor, name: &str) -> Option<u32> {
    let extension = field
        .parent_pool()
        .get_extension_by_name("confluent.field_meta")?;
    let options = field.options();
    let meta = options.get_extension(&extension);
    let parameters = meta.as_message()?.get_field_by_name("params")?;
    let value = parameters
        .as_map()?
        .get(&prost_reflect::MapKey::String(name.to_owned()))?;
    value.as_str()?.parse().ok()
}
