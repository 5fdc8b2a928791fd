//! Functions of doubles. Outside its domain each gives NaN or an infinity, and not an error.

use std::f64::consts::PI;

use crate::expr::EvalError;
use crate::functions::{Function, Overload};

pub(super) fn all() -> Vec<Function> {
    [powers(), angles(), others()].concat()
}

fn real(name: &str, description: &str, operate: fn(f64) -> f64) -> Function {
    Function::new(name, description, [Overload::of(operate)])
}

fn powers() -> Vec<Function> {
    vec![
        real("SQRT", "The square root; NaN below 0.", f64::sqrt).example("SQRT(16)", "4.0"),
        real("CBRT", "The cube root.", f64::cbrt).example("CBRT(-8)", "-2.0"),
        real("EXP", "The number e to this power.", f64::exp).example("EXP(0)", "1.0"),
        real("LN", "The natural logarithm; NaN below 0.", f64::ln).example("LN(0)", "-Infinity"),
        Function::new(
            "LOG",
            "With one argument, the natural logarithm. With two, the first is the base, and the \
             result is NaN if that is 1 or not above 0.",
            [Overload::of(f64::ln), Overload::of(logarithm)],
        )
        .example("LOG(2, 8)", "3.0"),
        Function::new(
            "POWER",
            "A number to a power.",
            [Overload::of(|base: f64, exponent: f64| match base.abs() {
                // As in Java. C gives 1.
                1.0 if !exponent.is_finite() => f64::NAN,
                _ => base.powf(exponent),
            })],
        )
        .parameters("base, exponent")
        .example("POWER(2, 10)", "1024.0"),
    ]
}

/// Those from `libm` have Java's algorithms, and so its last digit, which the system's often lack.
fn angles() -> Vec<Function> {
    vec![
        real("SIN", "The sine of an angle in radians.", f64::sin).example("SIN(PI() / 2)", "1.0"),
        real("COS", "The cosine of an angle in radians.", f64::cos).example("COS(PI())", "-1.0"),
        real("TAN", "The tangent of an angle in radians.", f64::tan)
            .example("ROUND(TAN(1), 3)", "1.557"),
        real("COT", "The cotangent of an angle in radians.", |angle| {
            1.0 / angle.tan()
        })
        .example("COT(0)", "Infinity"),
        real("ASIN", "The angle with this sine, in radians.", libm::asin)
            .example("DEGREES(ASIN(1))", "90.0"),
        real(
            "ACOS",
            "The angle with this cosine, in radians.",
            libm::acos,
        )
        .example("DEGREES(ACOS(-1))", "180.0"),
        real(
            "ATAN",
            "The angle with this tangent, in radians.",
            libm::atan,
        )
        .example("DEGREES(ATAN(1))", "45.0"),
        Function::new(
            "ATAN2",
            "The angle from the x axis to a point, in radians.",
            [Overload::of(libm::atan2)],
        )
        .parameters("y, x")
        .example("DEGREES(ATAN2(1, -1))", "135.0"),
        real("SINH", "The hyperbolic sine.", libm::sinh).example("ROUND(SINH(1), 3)", "1.175"),
        real("COSH", "The hyperbolic cosine.", f64::cosh).example("ROUND(COSH(1), 3)", "1.543"),
        real("TANH", "The hyperbolic tangent.", f64::tanh).example("ROUND(TANH(1), 3)", "0.762"),
        real("DEGREES", "Radians as degrees.", f64::to_degrees).example("DEGREES(PI())", "180.0"),
        real("RADIANS", "Degrees as radians.", f64::to_radians)
            .example("RADIANS(90)", "1.5707963267948966"),
    ]
}

fn others() -> Vec<Function> {
    vec![
        Function::new("PI", "The number π.", [Overload::of(|| PI)])
            .example("PI()", "3.141592653589793"),
        Function::new(
            "RANDOM",
            "A random number from 0 to below 1. It is not fit for secrets.",
            [Overload::of(fastrand::f64)],
        )
        .example("RANDOM() < 1", "true"),
        Function::new(
            "GEO_DISTANCE",
            "The distance between two places along a great circle. The unit is `km`, the default, \
             or `mi`, and may be spelt out. A coordinate out of range is an error.",
            [
                Overload::of(|a: f64, b: f64, c: f64, d: f64| distance(a, b, c, d, None)),
                Overload::of(distance),
            ],
        )
        .parameters("latitude, longitude, latitude, longitude, unit")
        .example("ROUND(GEO_DISTANCE(51.5, 0, 48.9, 2.4, 'miles'))", "209"),
    ]
}

fn logarithm(base: f64, number: f64) -> f64 {
    if base <= 0.0 || base == 1.0 {
        return f64::NAN;
    }
    number.ln() / base.ln()
}

fn distance(
    from_latitude: f64,
    from_longitude: f64,
    to_latitude: f64,
    to_longitude: f64,
    unit: Option<&str>,
) -> Result<f64, EvalError> {
    for (degrees, limit) in [
        (from_latitude, 90.0),
        (to_latitude, 90.0),
        (from_longitude, 180.0),
        (to_longitude, 180.0),
    ] {
        if degrees.abs() > limit {
            return Err(EvalError::new(format_args!(
                "{degrees} is out of range; latitudes are within ±90, and longitudes within ±180"
            )));
        }
    }
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let cosine = |degrees: f64| degrees.to_radians().cos();
    let chord = haversine(to_latitude - from_latitude)
        + haversine(to_longitude - from_longitude) * cosine(from_latitude) * cosine(to_latitude);
    Ok(2.0 * chord.sqrt().asin() * earth_radius(unit.unwrap_or("km"))?)
}

fn earth_radius(unit: &str) -> Result<f64, EvalError> {
    let is_among = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(unit));
    if is_among(&[
        "",
        "km",
        "kilometer",
        "kilometers",
        "kilometre",
        "kilometres",
    ]) {
        Ok(6371.0)
    } else if is_among(&["mi", "mile", "miles"]) {
        Ok(3959.0)
    } else {
        Err(EvalError::new(format_args!(
            "'{unit}' is not a unit of distance; write 'km' or 'mi'"
        )))
    }
}
