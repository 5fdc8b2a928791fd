//! `COUNT`, `SUM`, `AVG`, `MIN` and `MAX`.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use millbeck_formats::{Row, SqlType, Value};

use crate::expr::{EvalError, number, order};
use crate::functions::{Aggregate, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    let numbers = [Type::INT, Type::BIGINT, Type::Decimal, Type::DOUBLE];
    let sum = |each: Type| {
        Overload::aggregate([each.clone()], each, |call| {
            Ok(Total::Sum(call.result_type().clone()))
        })
    };
    let average = |each: Type| {
        let sum_type = match &each {
            Type::Exact(sql_type) => sql_type.clone(),
            _ => SqlType::Double,
        };
        Overload::aggregate([each], Type::DOUBLE, move |_| {
            Ok(Total::Average(sum_type.clone()))
        })
    };
    let extreme = |wanted| {
        Overload::aggregate([Type::Ordered], Type::Ordered, move |call| {
            Ok(Extreme(call.result_type().clone(), wanted))
        })
    };
    vec![
        Function::new(
            "COUNT",
            "The number of values that are not null; with `*`, of rows.",
            [Overload::aggregate([Type::Any], Type::BIGINT, |_| Ok(Total::Count)).optional(1)],
        ),
        Function::new(
            "SUM",
            "The sum from 0, skipping nulls, in the argument's own type: an `INTEGER` wraps beyond 2,147,483,647, and a `DECIMAL` that overflows stops the query. `CAST` to a wider type first.",
            numbers.clone().map(sum),
        ),
        Function::new(
            "AVG",
            "The mean, skipping nulls; 0.0 with no values. The running sum of integers wraps as in `SUM`.",
            numbers.map(average),
        ),
        Function::new(
            "MIN",
            "The least value, skipping nulls. For streams only.",
            [extreme(Ordering::Less)],
        ),
        Function::new(
            "MAX",
            "The greatest value, skipping nulls. For streams only.",
            [extreme(Ordering::Greater)],
        ),
    ]
}

/// The aggregates whose state is made of sums, and which can therefore retract.
enum Total {
    /// The state is the count.
    Count,
    /// The state is the sum, of this type.
    Sum(SqlType),
    /// The state is the sum, of this type, and then the count.
    Average(SqlType),
}

impl Total {
    /// Adds a row if `sign` is 1, and takes it away if it is -1.
    #[inline]
    fn apply(&self, state: &mut [Value], arguments: &[Value], sign: i32) -> Result<(), EvalError> {
        let count = |total| accumulate(total, &Value::BigInt(1), sign, &SqlType::BigInt);
        match (self, state, arguments) {
            (_, _, [Value::Null]) => Ok(()),
            (Self::Count, [total], _) => count(total),
            (Self::Sum(sum_type), [sum], [value]) => accumulate(sum, value, sign, sum_type),
            (Self::Average(sum_type), [sum, total], [value]) => {
                accumulate(sum, value, sign, sum_type)?;
                count(total)
            }
            _ => Err(wrong_state()),
        }
    }

    fn state_types(&self) -> impl Iterator<Item = &SqlType> {
        let (sum, count) = match self {
            Self::Count => (None, Some(&SqlType::BigInt)),
            Self::Sum(sum_type) => (Some(sum_type), None),
            Self::Average(sum_type) => (Some(sum_type), Some(&SqlType::BigInt)),
        };
        sum.into_iter().chain(count)
    }
}

impl Aggregate for Total {
    fn result_type(&self) -> SqlType {
        match self {
            Self::Count => SqlType::BigInt,
            Self::Sum(sum_type) => sum_type.clone(),
            Self::Average(_) => SqlType::Double,
        }
    }

    fn width(&self) -> usize {
        self.state_types().count()
    }

    fn init(&self, row: &mut Row) {
        row.extend(self.state_types().map(|sql_type| match *sql_type {
            SqlType::Int => Value::Int(0),
            SqlType::Double => Value::Double(0.0),
            SqlType::Decimal { scale, .. } => {
                Value::Decimal(BigDecimal::new(0.into(), scale.into()).into())
            }
            _ => Value::BigInt(0),
        }));
    }

    fn add(&self, state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError> {
        self.apply(state, arguments, 1)
    }

    fn can_retract(&self) -> bool {
        true
    }

    fn retract(&self, state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError> {
        self.apply(state, arguments, -1)
    }

    fn merge(&self, state: &mut [Value], other: &[Value]) -> Result<(), EvalError> {
        let mut parts = state.iter_mut().zip(other).zip(self.state_types());
        parts.try_for_each(|((total, other), sql_type)| accumulate(total, other, 1, sql_type))
    }

    fn result(&self, state: &[Value]) -> Value {
        match state {
            [total] => total.clone(),
            [sum, Value::BigInt(count @ 1..)] => {
                number::double(sum).map_or(Value::Null, |sum| Value::Double(sum / *count as f64))
            }
            _ => Value::Double(0.0),
        }
    }
}

#[inline]
fn accumulate(
    total: &mut Value,
    value: &Value,
    sign: i32,
    sql_type: &SqlType,
) -> Result<(), EvalError> {
    match (&mut *total, value) {
        (Value::Int(sum), Value::Int(number)) => *sum = sum.wrapping_add(number.wrapping_mul(sign)),
        (Value::BigInt(sum), Value::BigInt(number)) => {
            *sum = sum.wrapping_add(number.wrapping_mul(sign.into()))
        }
        (Value::Double(sum), _) => {
            *sum += number::double(value).ok_or_else(wrong_state)? * f64::from(sign)
        }
        (Value::Decimal(sum), Value::Decimal(number)) => {
            let sum = if sign < 0 {
                &**sum - &**number
            } else {
                &**sum + &**number
            };
            *total = number::fit(&sum, sql_type).map_err(|error| {
                EvalError::new(format_args!(
                    "SUM: {error}; CAST its argument to a larger DECIMAL"
                ))
            })?;
        }
        _ => return Err(wrong_state()),
    }
    Ok(())
}

fn wrong_state() -> EvalError {
    EvalError::new("an aggregate's stored state does not match its arguments")
}

/// `MIN` or `MAX` of a type. The state is the best value so far.
struct Extreme(SqlType, Ordering);

impl Aggregate for Extreme {
    fn result_type(&self) -> SqlType {
        self.0.clone()
    }

    fn width(&self) -> usize {
        1
    }

    fn init(&self, row: &mut Row) {
        row.push(Value::Null);
    }

    fn add(&self, state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError> {
        let ([best], [candidate]) = (state, arguments) else {
            return Err(wrong_state());
        };
        if order::beats(candidate, best, self.1) {
            best.clone_from(candidate);
        }
        Ok(())
    }

    fn merge(&self, state: &mut [Value], other: &[Value]) -> Result<(), EvalError> {
        self.add(state, other)
    }

    fn result(&self, state: &[Value]) -> Value {
        state[0].clone()
    }
}
