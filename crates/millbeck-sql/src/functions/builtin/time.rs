//! Functions of dates and times.

use std::borrow::Cow;
use std::time::{SystemTime, UNIX_EPOCH};

use compact_str::ToCompactString;
use millbeck_formats::{DAY_MS, DatePattern, SqlType, Value, Zone};

use crate::expr::EvalError;
use crate::functions::{Arguments, Call, Function, Overload, Type};

const GMT: &str = "GMT";

pub(super) fn all() -> Vec<Function> {
    [counts(), texts()].concat()
}

/// The functions that treat a time as a number.
fn counts() -> Vec<Function> {
    vec![
        Function::new(
            "UNIX_TIMESTAMP",
            "Milliseconds since 1970 UTC; of now, without an argument.",
            [Overload::new(
                [Type::TIMESTAMP.optional()],
                Type::BIGINT,
                |arguments| {
                    Ok(Value::BigInt(if arguments.has(0) {
                        arguments.integer(0)?
                    } else {
                        now_ms()?
                    }))
                },
            )],
        ),
        Function::new(
            "UNIX_DATE",
            "Days since 1970; of today in UTC, without an argument.",
            [Overload::new(
                [Type::DATE.optional()],
                Type::INT,
                |arguments| {
                    Ok(Value::Int(if arguments.has(0) {
                        arguments.integer(0)?
                    } else {
                        now_ms()? / DAY_MS
                    } as i32))
                },
            )],
        ),
        Function::new(
            "FROM_UNIXTIME",
            "The instant this many milliseconds after 1970 UTC.",
            [Overload::new(
                [Type::BIGINT],
                Type::TIMESTAMP,
                |arguments| Ok(Value::Timestamp(arguments.integer(0)?)),
            )],
        ),
        Function::new(
            "FROM_DAYS",
            "The date this many days after 1970-01-01.",
            [Overload::new([Type::INT], Type::DATE, |arguments| {
                Ok(Value::Date(arguments.integer(0)? as i32))
            })],
        ),
        Function::new("TIMESTAMPADD", "This many units later.", [shift(1)]),
        Function::new("TIMESTAMPSUB", "This many units earlier.", [shift(-1)]),
    ]
}

/// The functions that write and read times by a pattern.
fn texts() -> Vec<Function> {
    vec![
        Function::new(
            "FORMAT_TIMESTAMP",
            "`(timestamp, pattern, zone)`: as text. The default zone is GMT.",
            [format(SqlType::Timestamp)],
        ),
        Function::new(
            "FORMAT_DATE",
            "`(date, pattern)`: as text. A pattern with a time of day is an error.",
            [format(SqlType::Date)],
        ),
        Function::new(
            "FORMAT_TIME",
            "`(time, pattern)`: as text. A pattern with a date is an error.",
            [format(SqlType::Time)],
        ),
        Function::new(
            "PARSE_TIMESTAMP",
            "`(text, pattern, zone)`. Missing parts come from 1970-01-01 00:00. A zone in the text beats the argument, whose default is GMT.",
            [parse(SqlType::Timestamp)],
        ),
        Function::new(
            "PARSE_DATE",
            "`(text, pattern)`. A pattern with a time of day is an error.",
            [parse(SqlType::Date)],
        ),
        Function::new(
            "PARSE_TIME",
            "`(text, pattern)`. A pattern with a date is an error.",
            [parse(SqlType::Time)],
        ),
    ]
}

fn now_ms() -> Result<i64, EvalError> {
    let elapsed = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_err(EvalError::new)?;
    Ok(elapsed.as_millis() as i64)
}

fn out_of_range() -> EvalError {
    EvalError::new("the result is too far from 1970")
}

fn shift(direction: i64) -> Overload {
    Overload::new(
        [Type::UNIT, Type::INT, Type::TIMESTAMP],
        Type::TIMESTAMP,
        move |arguments| {
            let shift_ms = direction * arguments.integer(0)? * arguments.integer(1)?;
            arguments
                .integer(2)?
                .checked_add(shift_ms)
                .map(Value::Timestamp)
                .ok_or_else(out_of_range)
        },
    )
}

fn format(kind: SqlType) -> Overload {
    let unit_ms = if kind == SqlType::Date { DAY_MS } else { 1 };
    with_pattern(
        Type::exact(kind.clone()),
        Type::STRING,
        kind,
        move |arguments, pattern, zone| {
            Ok(Value::String(
                pattern
                    .format(arguments.integer(0)? * unit_ms, zone)
                    .to_compact_string(),
            ))
        },
    )
}

fn parse(kind: SqlType) -> Overload {
    with_pattern(
        Type::STRING,
        Type::exact(kind.clone()),
        kind,
        |arguments, pattern, zone| {
            let epoch_ms = pattern
                .parse(arguments.text(0)?, zone)
                .map_err(EvalError::new)?;
            Ok(match arguments.call().result_type() {
                SqlType::Date => Value::Date(
                    epoch_ms
                        .div_euclid(DAY_MS)
                        .try_into()
                        .map_err(|_| out_of_range())?,
                ),
                SqlType::Time => Value::Time(epoch_ms.rem_euclid(DAY_MS) as i32),
                _ => Value::Timestamp(epoch_ms),
            })
        },
    )
}

/// An overload whose second argument is a pattern for `kind`. For timestamps, a zone may follow.
fn with_pattern(
    first: Type,
    result: Type,
    kind: SqlType,
    body: impl Fn(&Arguments<'_>, &DatePattern, &Zone) -> Result<Value, EvalError>
    + Copy
    + Send
    + Sync
    + 'static,
) -> Overload {
    let zones = usize::from(kind == SqlType::Timestamp);
    let parameters = [
        vec![first, Type::STRING],
        vec![Type::STRING.optional(); zones],
    ]
    .concat();
    Overload::prepared(parameters, result, move |call| {
        let kind = kind.clone();
        let pattern = Parsed::new(literal_text(call, 1), move |text| {
            compile_pattern(text, &kind)
        });
        let zone_name = if call.argument_type(2).is_some() {
            literal_text(call, 2)
        } else {
            Some(GMT)
        };
        let zone = Parsed::new(zone_name, |name| Zone::new(name).map_err(EvalError::new));
        Ok(move |arguments: &Arguments<'_>| {
            body(
                arguments,
                &*pattern.get(arguments, 1)?,
                &*zone.get(arguments, 2)?,
            )
        })
    })
}

fn compile_pattern(text: &str, kind: &SqlType) -> Result<DatePattern, EvalError> {
    let pattern = DatePattern::new(text).map_err(EvalError::new)?;
    if (*kind == SqlType::Date && pattern.needs_time())
        || (*kind == SqlType::Time && pattern.needs_date())
    {
        return Err(EvalError::new(format_args!(
            "the pattern '{text}' has parts that a {kind} lacks"
        )));
    }
    Ok(pattern)
}

fn literal_text(call: &Call, index: usize) -> Option<&str> {
    match call.constant(index)? {
        Value::String(text) => Some(text),
        _ => None,
    }
}

/// An argument that is parsed once if it is a literal, and otherwise for each row. Either way a
/// bad one fails the row and not the statement, as in ksqlDB.
struct Parsed<T, F> {
    literal: Option<Result<T, EvalError>>,
    parse: F,
}

impl<T: Clone, F: Fn(&str) -> Result<T, EvalError>> Parsed<T, F> {
    fn new(literal: Option<&str>, parse: F) -> Self {
        Self {
            literal: literal.map(&parse),
            parse,
        }
    }

    fn get(&self, arguments: &Arguments<'_>, index: usize) -> Result<Cow<'_, T>, EvalError> {
        match &self.literal {
            Some(parsed) => parsed.as_ref().map(Cow::Borrowed).map_err(EvalError::clone),
            None => (self.parse)(arguments.text(index)?).map(Cow::Owned),
        }
    }
}
