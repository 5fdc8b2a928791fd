//! Reading a value as a number of a type at least as wide as its own.

use std::borrow::Cow;

use millbeck_formats::{Decimal, SqlType, Value};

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
        Value::Decimal(number) => Some(number.to_f64()),
        other => integer(other).map(|number| number as f64),
    }
}

pub(crate) fn exact(value: &Value) -> Option<Cow<'_, Decimal>> {
    match value {
        Value::Decimal(number) => Some(Cow::Borrowed(number)),
        other => integer(other).map(|number| Cow::Owned(number.into())),
    }
}

/// The number as a value of a decimal type, which it must fit without rounding.
pub(crate) fn fit(number: &Decimal, sql_type: &SqlType) -> Result<Value, EvalError> {
    typing::digits(sql_type)
        .and_then(|(whole, scale)| number.fit(whole + scale, scale))
        .map(Value::Decimal)
        .ok_or_else(|| EvalError::new(format_args!("{number} does not fit {sql_type}")))
}

/// A decimal as it was written, with the type of just those digits.
pub(super) fn decimal_literal(text: &str) -> Option<(Value, SqlType)> {
    let number = Decimal::parse(text).filter(|_| !text.contains(['e', 'E']))?;
    let whole = u32::try_from(number.magnitude().max(1)).ok()?;
    let scale = u32::try_from(number.scale()).ok()?;
    Some((Value::Decimal(number), typing::decimal(whole, scale)))
}
