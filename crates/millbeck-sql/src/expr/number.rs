//! Reading a value as a number of a type at least as wide as its own.

use std::borrow::Cow;
use std::sync::Arc;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};
use millbeck_formats::{SqlType, Value, decimal};

use super::{EvalError, typing};

#[inline]
pub(crate) fn integer(value: &Value) -> Option<i64> {
    match *value {
        Value::Int(number) => Some(number.into()),
        Value::BigInt(number) => Some(number),
        _ => None,
    }
}

#[inline]
pub(crate) fn double(value: &Value) -> Option<f64> {
    match value {
        Value::Double(number) => Some(*number),
        Value::Decimal(number) => nearest_double(number),
        other => integer(other).map(|number| number as f64),
    }
}

pub(crate) fn nearest_double(number: &BigDecimal) -> Option<f64> {
    let (unscaled, scale) = number.as_bigint_and_scale();
    match unscaled.to_i64() {
        // Both operands are exact, so the division rounds only once.
        Some(small) if small.unsigned_abs() < 1 << 53 && (0..=18).contains(&scale) => {
            Some(small as f64 / 10_i64.pow(scale as u32) as f64)
        }
        _ => number.to_scientific_notation().parse().ok(),
    }
}

pub(crate) fn exact(value: &Value) -> Option<Cow<'_, BigDecimal>> {
    match value {
        Value::Decimal(number) => Some(Cow::Borrowed(number)),
        other => integer(other).map(|number| Cow::Owned(number.into())),
    }
}

/// The number as a value of a decimal type, which it must fit without rounding.
pub(crate) fn fit(number: &BigDecimal, sql_type: &SqlType) -> Result<Value, EvalError> {
    typing::digits(sql_type)
        .and_then(|(whole, scale)| decimal::fit(number, whole + scale, scale))
        .ok_or_else(|| EvalError::new(format_args!("{number} does not fit {sql_type}")))
}

/// Rounds to `places` after the point, with no work in proportion to `places` or to an exponent.
pub(crate) fn round(number: &BigDecimal, places: i64, mode: RoundingMode) -> BigDecimal {
    let is_to_nearest = matches!(mode, RoundingMode::HalfUp | RoundingMode::HalfDown);
    if number.fractional_digit_count() <= places {
        number.clone()
    } else if is_to_nearest && decimal::magnitude(number) < -places {
        BigDecimal::zero()
    } else {
        number.with_scale_round(places, mode)
    }
}

/// A decimal as it was written, with the type of just those digits.
pub(super) fn decimal_literal(text: &str) -> Option<(Value, SqlType)> {
    let number = decimal::parse(text).filter(|_| !text.contains(['e', 'E']))?;
    let whole = u32::try_from(decimal::magnitude(&number).max(1)).ok()?;
    let scale = u32::try_from(number.fractional_digit_count()).ok()?;
    Some((
        Value::Decimal(Arc::new(number)),
        typing::decimal(whole, scale),
    ))
}
