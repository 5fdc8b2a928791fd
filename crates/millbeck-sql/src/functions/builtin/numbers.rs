//! Functions of numbers.

use bigdecimal::{BigDecimal, RoundingMode, Signed};
use compact_str::format_compact;
use millbeck_formats::{Value, decimal};

use crate::expr::{EvalError, number, typing};
use crate::functions::{Arguments, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "ABS",
            "The size of a number, without its sign.",
            same_type(i64::wrapping_abs, f64::abs, BigDecimal::abs),
        ),
        Function::new(
            "CEIL",
            "The nearest whole number at or above. A decimal keeps its type.",
            same_type(
                |whole| whole,
                f64::ceil,
                |exact| number::round(exact, 0, RoundingMode::Ceiling),
            ),
        ),
        Function::new(
            "FLOOR",
            "The nearest whole number at or below. A decimal keeps its type.",
            same_type(
                |whole| whole,
                f64::floor,
                |exact| number::round(exact, 0, RoundingMode::Floor),
            ),
        ),
        Function::new(
            "ROUND",
            "Rounds to a whole number, or to a number of places, which may be negative. Halves go up: -2.5 gives -2.",
            round(),
        ),
        Function::new(
            "SIGN",
            "-1, 0 or 1.",
            [Overload::new([Type::DOUBLE], Type::INT, |arguments| {
                let number = arguments.double(0)?;
                Ok(Value::Int(
                    i32::from(number > 0.0) - i32::from(number < 0.0),
                ))
            })],
        ),
        Function::new("SQRT", "The square root; NaN below 0.", [real(f64::sqrt)]),
        Function::new("LN", "The natural logarithm; NaN below 0.", [real(f64::ln)]),
        Function::new("EXP", "The number e to this power.", [real(f64::exp)]),
        Function::new(
            "POWER",
            "The first argument to the power of the second.",
            [Overload::new(
                [Type::DOUBLE, Type::DOUBLE],
                Type::DOUBLE,
                |arguments| {
                    Ok(Value::Double(
                        arguments.double(0)?.powf(arguments.double(1)?),
                    ))
                },
            )],
        ),
    ]
}

fn real(operate: fn(f64) -> f64) -> Overload {
    Overload::new([Type::DOUBLE], Type::DOUBLE, move |arguments| {
        Ok(Value::Double(operate(arguments.double(0)?)))
    })
}

fn same_type(
    whole: fn(i64) -> i64,
    double: fn(f64) -> f64,
    exact: fn(&BigDecimal) -> BigDecimal,
) -> [Overload; 4] {
    [
        Overload::new([Type::INT], Type::INT, move |arguments| {
            Ok(Value::Int(whole(arguments.integer(0)?) as i32))
        }),
        Overload::new([Type::BIGINT], Type::BIGINT, move |arguments| {
            Ok(Value::BigInt(whole(arguments.integer(0)?)))
        }),
        Overload::new([Type::Decimal], Type::Decimal, move |arguments| {
            on_decimal(arguments, exact)
        }),
        real(double),
    ]
}

fn on_decimal(
    arguments: &Arguments<'_>,
    operate: impl Fn(&BigDecimal) -> BigDecimal,
) -> Result<Value, EvalError> {
    number::exact(arguments.value(0)).map_or(Ok(Value::Null), |exact| {
        number::fit(&operate(&exact), arguments.call().result_type())
    })
}

fn round() -> Vec<Overload> {
    let unchanged = |whole| {
        Overload::new([whole], Type::BIGINT, |arguments| {
            Ok(Value::BigInt(arguments.integer(0)?))
        })
    };
    let to_places = |each| {
        Overload::new([each, Type::INT], Type::DOUBLE, |arguments| {
            Ok(Value::Double(round_double(
                arguments.double(0)?,
                arguments.integer(1)?,
            )))
        })
    };
    let exact = |arguments: &Arguments<'_>| {
        let places = arguments.integer_or(1, 0)?;
        on_decimal(arguments, |exact| half_up(exact, places))
    };
    vec![
        unchanged(Type::INT),
        unchanged(Type::BIGINT),
        Overload::new([Type::Decimal], Type::Decimal, exact).adjust_result(|given| {
            typing::digits(&given).map_or(given, |(whole, _)| typing::decimal(whole, 0))
        }),
        Overload::new([Type::DOUBLE], Type::BIGINT, |arguments| {
            let number = arguments.double(0)?;
            // Adding a half first would round 0.49999999999999994 up.
            let floor = number.floor();
            Ok(Value::BigInt(if number - floor >= 0.5 {
                floor + 1.0
            } else {
                floor
            } as i64))
        }),
        to_places(Type::INT),
        to_places(Type::BIGINT),
        Overload::new([Type::Decimal, Type::INT], Type::Decimal, exact),
        to_places(Type::DOUBLE),
    ]
}

/// Halves go toward plus infinity.
fn half_up(exact: &BigDecimal, places: i64) -> BigDecimal {
    let mode = if exact.is_negative() {
        RoundingMode::HalfDown
    } else {
        RoundingMode::HalfUp
    };
    number::round(exact, places, mode)
}

/// Rounds the digits that are printed, so that 1.005 gives 1.01. NaN and infinity stay.
fn round_double(double: f64, places: i64) -> f64 {
    decimal::parse(&format_compact!("{double:e}"))
        .and_then(|printed| number::nearest_double(&half_up(&printed, places)))
        .unwrap_or(double)
}
