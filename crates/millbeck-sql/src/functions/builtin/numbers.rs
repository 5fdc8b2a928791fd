//! Functions of exact numbers: sizes and rounding.

use millbeck_formats::{Decimal, Rounding, SqlType, Value};

use crate::expr::{EvalError, typing};
use crate::functions::{Arguments, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "ABS",
            "The size of a number, without its sign.",
            same_type(i64::wrapping_abs, f64::abs, Decimal::abs),
        )
        .example("ABS(-1.50)", "1.50"),
        Function::new(
            "CEIL",
            "The nearest whole number at or above. A decimal keeps its type.",
            same_type(i64::from, f64::ceil, |it| it.round(0, Rounding::Ceiling)),
        )
        .example("CEIL(1.25)", "2.00"),
        Function::new(
            "FLOOR",
            "The nearest whole number at or below. A decimal keeps its type.",
            same_type(i64::from, f64::floor, |it| it.round(0, Rounding::Floor)),
        )
        .example("FLOOR(-1.25E0)", "-2.0"),
        Function::new(
            "ROUND",
            "Rounds to a whole number, or to a number of places, which may be negative. Halves go \
             toward plus infinity. A `DOUBLE` is rounded as it is printed.",
            rounded(Rounding::HalfCeiling, half_ceiling),
        )
        .parameters("number, places")
        .example("ROUND(-2.5)", "-2")
        .example("ROUND(1.005E0, 2)", "1.01"),
        Function::new(
            "TRUNC",
            "Like `ROUND`, but toward zero.",
            rounded(Rounding::Down, f64::trunc),
        )
        .parameters("number, places")
        .example("TRUNC(1987.65, -2)", "1900.00"),
        Function::new(
            "SIGN",
            "-1, 0 or 1.",
            [Overload::of(|number: f64| {
                i32::from(number > 0.0) - i32::from(number < 0.0)
            })],
        )
        .example("SIGN(-8)", "-1"),
    ]
}

fn same_type(
    whole: fn(i64) -> i64,
    double: fn(f64) -> f64,
    exact: fn(&Decimal) -> Decimal,
) -> [Overload; 4] {
    [
        Overload::of(move |number: i32| whole(number.into()) as i32),
        Overload::of(whole),
        Overload::new([Type::DECIMAL], Type::DECIMAL, move |arguments| {
            on_decimal(arguments, exact)
        }),
        Overload::of(double),
    ]
}

fn on_decimal(
    arguments: &Arguments<'_>,
    operate: impl Fn(&Decimal) -> Decimal,
) -> Result<Value, EvalError> {
    let (Value::Decimal(exact), &SqlType::Decimal { scale, .. }) =
        (arguments.value(0), arguments.call().result_type())
    else {
        return Ok(Value::Null);
    };
    // The precision is not checked: 9.5 rounds to 10, although its type has one whole digit.
    Ok(Value::Decimal(
        operate(exact).round(scale as i32, Rounding::Down),
    ))
}

fn rounded(rounding: Rounding, to_whole: fn(f64) -> f64) -> [Overload; 8] {
    let to_places =
        move |exact: &Decimal, places: i32| exact.round(places.min(exact.scale()), rounding);
    let exact = move |arguments: &Arguments<'_>| {
        let places = arguments.integer_or(1, 0)? as i32;
        on_decimal(arguments, |exact| to_places(exact, places))
    };
    let whole = move |number: i64, places: i32| to_places(&number.into(), places).to_f64();
    [
        Overload::of(|number: i32| i64::from(number)),
        Overload::of(|number: i64| number),
        Overload::new([Type::DECIMAL], Type::DECIMAL, exact)
            .adjust_result("DECIMAL(p - s, 0)", |given, _| {
                typing::digits(&given).map_or(given, |(whole, _)| typing::decimal(whole, 0))
            }),
        Overload::of(move |number: f64| to_whole(number) as i64),
        Overload::of(move |number: i32, places: i32| whole(number.into(), places)),
        Overload::of(whole),
        Overload::new([Type::DECIMAL, Type::INT], Type::DECIMAL, exact),
        Overload::of(move |number: f64, places: i32| {
            Decimal::from_f64(number).map_or(number, |printed| to_places(&printed, places).to_f64())
        }),
    ]
}

/// Adding a half first would round 0.49999999999999994 up.
fn half_ceiling(number: f64) -> f64 {
    let floor = number.floor();
    floor + f64::from(number - floor >= 0.5)
}
