//! Functions that write and read times by a pattern.

use compact_str::ToCompactString;
use millbeck_formats::{DAY_MS, DatePattern, SqlType, Value, Zone};

use super::time::{out_of_range, zone};
use crate::functions::{Arguments, EvalError, Function, Overload, Prepared, Type};

type Outcome = Result<Value, EvalError>;

pub(super) fn all() -> Vec<Function> {
    [current(), old()].concat()
}

fn current() -> Vec<Function> {
    vec![
        Function::new(
            "FORMAT_TIMESTAMP",
            "A timestamp as text. The default zone is GMT.",
            [format(SqlType::Timestamp, Type::TIMESTAMP)],
        )
        .parameters("time, pattern, zone")
        .example(
            "FORMAT_TIMESTAMP('2031-07-01T12:00', 'd MMM yyyy HH:mm z', 'Europe/London')",
            "1 Jul 2031 13:00 BST",
        ),
        Function::new(
            "FORMAT_DATE",
            "A date as text. A pattern with a time of day is an error.",
            [format(SqlType::Date, Type::DATE)],
        )
        .parameters("date, pattern")
        .example(
            "FORMAT_DATE('2031-04-05', 'EEEE, d MMMM')",
            "Saturday, 5 April",
        ),
        Function::new(
            "FORMAT_TIME",
            "A time as text. A pattern with a date is an error.",
            [format(SqlType::Time, Type::TIME)],
        )
        .parameters("time, pattern")
        .example("FORMAT_TIME('18:05', 'h:mm a')", "6:05 PM"),
        Function::new(
            "PARSE_TIMESTAMP",
            "Reads a timestamp. Missing parts come from 1970-01-01 00:00. A zone in the text beats \
             the argument, whose default is GMT.",
            [parse(SqlType::Timestamp, Type::TIMESTAMP)],
        )
        .parameters("text, pattern, zone")
        .example(
            "PARSE_TIMESTAMP('5/4/2031 9:30', 'd/M/yyyy H:mm', '+02:00')",
            "2031-04-05T07:30:00.000",
        ),
        Function::new(
            "PARSE_DATE",
            "Reads a date. A pattern with a time of day is an error.",
            [parse(SqlType::Date, Type::DATE)],
        )
        .parameters("text, pattern")
        .example("PARSE_DATE('apr 2031', 'MMM yyyy')", "2031-04-01"),
        Function::new(
            "PARSE_TIME",
            "Reads a time. A pattern with a date is an error.",
            [parse(SqlType::Time, Type::TIME)],
        )
        .parameters("text, pattern")
        .example("PARSE_TIME('6:05 pm', 'h:mm a')", "18:05"),
    ]
}

/// The forms from before ksqlDB had types for times.
fn old() -> Vec<Function> {
    vec![
        Function::new(
            "TIMESTAMPTOSTRING",
            "Like `FORMAT_TIMESTAMP`, for milliseconds since 1970.",
            [format(SqlType::Timestamp, Type::BIGINT)],
        )
        .parameters("milliseconds, pattern, zone")
        .example("TIMESTAMPTOSTRING(90000, 'HH:mm:ss')", "00:01:30"),
        Function::new(
            "STRINGTOTIMESTAMP",
            "Like `PARSE_TIMESTAMP`, giving milliseconds since 1970.",
            [parse(SqlType::Timestamp, Type::BIGINT)],
        )
        .parameters("text, pattern, zone")
        .example("STRINGTOTIMESTAMP('00:01:30', 'HH:mm:ss')", "90000"),
        Function::new(
            "DATETOSTRING",
            "Like `FORMAT_DATE`, for days since 1970.",
            [format(SqlType::Date, Type::INT)],
        )
        .parameters("days, pattern")
        .example("DATETOSTRING(31, 'dd/MM/yy')", "01/02/70"),
        Function::new(
            "STRINGTODATE",
            "Like `PARSE_DATE`, giving days since 1970.",
            [parse(SqlType::Date, Type::INT)],
        )
        .parameters("text, pattern")
        .example("STRINGTODATE('1970-02-01', 'yyyy-MM-dd')", "31"),
    ]
}

/// Writes a time of this kind, which is given as type `given`.
fn format(kind: SqlType, given: Type) -> Overload {
    let unit_ms = if kind == SqlType::Date { DAY_MS } else { 1 };
    with_pattern(
        given,
        Type::STRING,
        kind,
        move |arguments, pattern, zone| {
            let text = pattern.format(arguments.integer(0)? * unit_ms, zone);
            Ok(Value::String(text.to_compact_string().into()))
        },
    )
}

fn parse(kind: SqlType, result: Type) -> Overload {
    with_pattern(Type::STRING, result, kind, |arguments, pattern, zone| {
        let epoch_ms = pattern.parse(arguments.text(0)?, zone);
        let epoch_ms = epoch_ms.map_err(EvalError::new)?;
        let days = || i32::try_from(epoch_ms.div_euclid(DAY_MS)).map_err(|_| out_of_range());
        Ok(match arguments.call().result_type() {
            SqlType::Date => Value::Date(days()?),
            SqlType::Int => Value::Int(days()?),
            SqlType::Time => Value::Time(epoch_ms.rem_euclid(DAY_MS) as i32),
            SqlType::BigInt => Value::BigInt(epoch_ms),
            _ => Value::Timestamp(epoch_ms),
        })
    })
}

/// An overload whose second argument is a pattern for `kind`. For timestamps, a zone may follow.
fn with_pattern(
    first: Type,
    result: Type,
    kind: SqlType,
    body: impl Fn(&Arguments<'_>, &DatePattern, &Zone) -> Outcome + Copy + Send + Sync + 'static,
) -> Overload {
    let mut parameters = vec![first, Type::STRING];
    parameters.extend((kind == SqlType::Timestamp).then(|| Type::STRING.optional()));
    Overload::prepared(parameters, result, move |call| {
        let kind = kind.clone();
        let pattern = Prepared::new(call, 1, move |text| compile_pattern(text, &kind));
        let (given_zone, default_zone) = (Prepared::new(call, 2, zone), zone("GMT")?);
        Ok(move |arguments: &Arguments<'_>| {
            pattern.with(arguments, |pattern| {
                if arguments.has(2) {
                    given_zone.with(arguments, |zone| body(arguments, pattern, zone))
                } else {
                    body(arguments, pattern, &default_zone)
                }
            })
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
    Ok(pattern.forgiving())
}
