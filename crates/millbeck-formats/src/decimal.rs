//! Exact numbers. The work done here is bounded by the digits written, never by an exponent.

use std::sync::Arc;

use bigdecimal::num_bigint::Sign;
use bigdecimal::{BigDecimal, Zero};

use crate::Value;

/// Reads digits with an optional sign, point and exponent.
pub fn parse(text: &str) -> Option<BigDecimal> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    exponent.parse::<i32>().ok()?;
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let is_plain = unsigned
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    is_plain.then(|| text.parse().ok())?
}

/// The place of the first digit: 3 for 123.4, 0 for 0.5, -1 for 0.05.
pub fn magnitude(number: &BigDecimal) -> i64 {
    number.digits() as i64 - number.fractional_digit_count()
}

/// The number as a `DECIMAL(precision, scale)`, if it fits without rounding.
pub fn fit(number: &BigDecimal, precision: u32, scale: u32) -> Option<Value> {
    let scale = i64::from(scale);
    if !number.is_zero() && !(1 - scale..=i64::from(precision) - scale).contains(&magnitude(number))
    {
        return None;
    }
    let fitted = number.with_scale(scale);
    let is_exact =
        number.is_zero() || number.fractional_digit_count() <= scale || fitted == *number;
    is_exact.then(|| Value::Decimal(Arc::new(fitted)))
}

/// The low 64 bits of the whole part.
pub fn wrap(number: &BigDecimal) -> i64 {
    // 10^64 is a multiple of 2^64.
    if magnitude(number) <= 0 || number.fractional_digit_count() <= -64 {
        return 0;
    }
    let (whole, _) = number.with_scale(0).into_bigint_and_exponent();
    let low = whole.iter_u64_digits().next().unwrap_or(0) as i64;
    if whole.sign() == Sign::Minus {
        low.wrapping_neg()
    } else {
        low
    }
}
