//! Functions that treat a time as a number.

use std::time::{SystemTime, UNIX_EPOCH};

use millbeck_formats::{DAY_MS, SqlType, Value, Zone};

use crate::functions::{Arguments, EvalError, Function, Overload, Prepared, Type};

pub(super) fn all() -> Vec<Function> {
    [conversions(), shifts()].concat()
}

fn conversions() -> Vec<Function> {
    vec![
        Function::new(
            "UNIX_TIMESTAMP",
            "Milliseconds since 1970 UTC; of now, without an argument.",
            [
                Overload::of(now_ms),
                Overload::new([Type::TIMESTAMP], Type::BIGINT, |arguments| {
                    arguments.integer(0).map(Value::BigInt)
                }),
            ],
        )
        .example("UNIX_TIMESTAMP('1970-01-01T00:01')", "60000"),
        Function::new(
            "UNIX_DATE",
            "Days since 1970; of today in UTC, without an argument.",
            [
                Overload::of(|| now_ms().map(|now_ms| (now_ms / DAY_MS) as i32)),
                Overload::new([Type::DATE], Type::INT, |arguments| {
                    Ok(Value::Int(arguments.integer(0)? as i32))
                }),
            ],
        )
        .example("UNIX_DATE('1970-02-01')", "31"),
        Function::new(
            "FROM_UNIXTIME",
            "The instant this many milliseconds after 1970 UTC.",
            [Overload::new(
                [Type::BIGINT],
                Type::TIMESTAMP,
                |arguments| arguments.integer(0).map(Value::Timestamp),
            )],
        )
        .example("FROM_UNIXTIME(1500)", "1970-01-01T00:00:01.500"),
        Function::new(
            "FROM_DAYS",
            "The date this many days after 1970-01-01.",
            [Overload::new([Type::INT], Type::DATE, |arguments| {
                Ok(Value::Date(arguments.integer(0)? as i32))
            })],
        )
        .example("FROM_DAYS(-1)", "1969-12-31"),
        Function::new(
            "CONVERT_TZ",
            "Shifts a timestamp by the difference between two zones' offsets at that instant.",
            [convert_zone()],
        )
        .parameters("time, from, to")
        .example(
            "CONVERT_TZ('2031-07-01T12:00', 'UTC', 'Asia/Tokyo')",
            "2031-07-01T21:00:00.000",
        ),
    ]
}

fn shifts() -> Vec<Function> {
    let kinds = [
        (
            SqlType::Timestamp,
            "",
            "HOURS, 3, '2031-04-05T12:00'",
            ["2031-04-05T15:00:00.000", "2031-04-05T09:00:00.000"],
        ),
        (
            SqlType::Date,
            ", cut to a whole day",
            "DAYS, 7, '2031-04-05'",
            ["2031-04-12", "2031-03-29"],
        ),
        (
            SqlType::Time,
            ", wrapping at midnight",
            "MINUTES, 45, '23:30'",
            ["00:15", "22:45"],
        ),
    ];
    let directions = [("ADD", "later", 1), ("SUB", "earlier", -1)];
    let mut functions = Vec::new();
    for (kind, note, sample, results) in kinds {
        for ((suffix, word, direction), result) in directions.into_iter().zip(results) {
            let (name, each) = (format!("{kind}{suffix}"), Type::exact(kind.clone()));
            let overload = Overload::new([Type::UNIT, Type::INT, each.clone()], each, move |it| {
                shift(it, direction)
            });
            functions.push(
                Function::new(&name, &format!("This many units {word}{note}."), [overload])
                    .example(&format!("{name}({sample})"), result),
            );
        }
    }
    functions
}

fn now_ms() -> Result<i64, std::time::SystemTimeError> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64)
}

pub(super) fn out_of_range() -> EvalError {
    EvalError::new("the result is too far from 1970")
}

pub(super) fn zone(name: &str) -> Result<Zone, EvalError> {
    Zone::new(name).map_err(EvalError::new)
}

fn shift(arguments: &Arguments<'_>, direction: i64) -> Result<Value, EvalError> {
    let shift_ms = direction * arguments.integer(0)? * arguments.integer(1)?;
    let count = arguments.integer(2)?;
    let shifted = match arguments.value(2) {
        Value::Date(_) => ((count * DAY_MS + shift_ms) / DAY_MS)
            .try_into()
            .ok()
            .map(Value::Date),
        Value::Time(_) => Some(Value::Time((count + shift_ms).rem_euclid(DAY_MS) as i32)),
        _ => count.checked_add(shift_ms).map(Value::Timestamp),
    };
    shifted.ok_or_else(out_of_range)
}

fn convert_zone() -> Overload {
    let parameters = [Type::TIMESTAMP, Type::STRING, Type::STRING];
    Overload::prepared(parameters, Type::TIMESTAMP, |call| {
        let [from, to] = [1, 2].map(|index| Prepared::new(call, index, zone));
        Ok(move |arguments: &Arguments<'_>| {
            let epoch_ms = arguments.integer(0)?;
            let offset_ms = |zone: &Zone| Ok(i64::from(zone.offset_seconds(epoch_ms)) * 1000);
            let shift_ms = to.with(arguments, offset_ms)? - from.with(arguments, offset_ms)?;
            let shifted = epoch_ms.checked_add(shift_ms).ok_or_else(out_of_range)?;
            Ok(Value::Timestamp(shifted))
        })
    })
}
