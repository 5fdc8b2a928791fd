//! Counts, sums and means.

use millbeck_formats::{Decimal, SqlType, Value};

use super::{items, wrong_state};
use crate::expr::{EvalError, number};
use crate::functions::{Fold, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    let numbers = [Type::INT, Type::BIGINT, Type::DECIMAL, Type::DOUBLE];
    vec![
        Function::new(
            "COUNT",
            "The number of values that are not null; with `*`, of rows.",
            [Overload::aggregate(
                [Type::ANY.optional()],
                Type::BIGINT,
                |_| Ok(count()),
            )],
        )
        .example("COUNT(x) for x in ARRAY['a', NULL, 'a']", "2"),
        Function::new(
            "SUM",
            "The sum from 0, skipping nulls, in the argument's own type: an `INTEGER` wraps beyond \
             2,147,483,647, and a `DECIMAL` that overflows stops the query. `CAST` to a wider type \
             first.",
            numbers.clone().map(|each| {
                Overload::aggregate([each.clone()], each, |call| {
                    Ok(sum(call.result_type(), |arguments| arguments))
                })
            }),
        )
        .example("SUM(x) for x in ARRAY[1.25, 2.50]", "3.75"),
        Function::new(
            "SUM_LIST",
            "Like `SUM`, over the items of each row's array.",
            [Type::INT, Type::BIGINT, Type::DOUBLE].map(|each| {
                Overload::aggregate([each.clone().array()], each, |call| {
                    Ok(sum(call.result_type(), |arguments| items(&arguments[0])))
                })
            }),
        )
        .example("SUM_LIST(x) for x in ARRAY[ARRAY[1, 2], ARRAY[4]]", "7"),
        Function::new(
            "AVG",
            "The mean, skipping nulls; 0.0 with no values. The running sum of integers wraps as in \
             `SUM`.",
            numbers.map(|each| {
                Overload::aggregate([each], Type::DOUBLE, |call| {
                    Ok(mean(match call.argument_type(0) {
                        Some(whole @ (SqlType::Int | SqlType::BigInt)) => whole,
                        _ => &SqlType::Double,
                    }))
                })
            }),
        )
        .example("AVG(x) for x in ARRAY[1, 2, NULL]", "1.5"),
    ]
}

fn count() -> Fold {
    let step = |change| {
        move |state: &mut [Value], arguments: &[Value]| match arguments {
            [Value::Null] => Ok(()),
            _ => count_on(&mut state[0], change),
        }
    };
    Fold::new([Value::BigInt(0)], step(1), |state, other| {
        accumulate(&mut state[0], &other[0], 1, &SqlType::BigInt)
    })
    .with_retract(step(-1))
    .exact_in_parts()
}

/// Doubles round differently in another order, and decimals overflow at other moments.
fn adding(sql_type: &SqlType, fold: Fold) -> Fold {
    match sql_type {
        SqlType::Int | SqlType::BigInt => fold.exact_in_parts(),
        _ => fold,
    }
}

/// `terms` finds what to add among a row's arguments.
fn sum(
    sql_type: &SqlType,
    terms: impl Fn(&[Value]) -> &[Value] + Copy + Send + Sync + 'static,
) -> Fold {
    let step = |sign| {
        let sql_type = sql_type.clone();
        move |state: &mut [Value], arguments: &[Value]| {
            let mut terms = terms(arguments).iter();
            terms.try_for_each(|term| accumulate(&mut state[0], term, sign, &sql_type))
        }
    };
    let sum_type = sql_type.clone();
    let fold = Fold::new([zero(sql_type)], step(1), move |state, other| {
        accumulate(&mut state[0], &other[0], 1, &sum_type)
    });
    adding(sql_type, fold.with_retract(step(-1)))
}

/// The state is the sum, of this type, and then the count.
fn mean(sql_type: &SqlType) -> Fold {
    let step = |sign| {
        let sql_type = sql_type.clone();
        move |state: &mut [Value], arguments: &[Value]| {
            accumulate(&mut state[0], &arguments[0], sign, &sql_type)?;
            count_on(
                &mut state[1],
                i64::from(sign * i32::from(!arguments[0].is_null())),
            )
        }
    };
    let sum_type = sql_type.clone();
    let merge = move |state: &mut [Value], other: &[Value]| {
        accumulate(&mut state[0], &other[0], 1, &sum_type)?;
        accumulate(&mut state[1], &other[1], 1, &SqlType::BigInt)
    };
    adding(
        sql_type,
        Fold::new([zero(sql_type), Value::BigInt(0)], step(1), merge),
    )
    .with_retract(step(-1))
    .with_result(|state| match (number::double(&state[0]), &state[1]) {
        (Some(sum), &Value::BigInt(count @ 1..)) => Value::Double(sum / count as f64),
        _ => Value::Double(0.0),
    })
}

fn zero(sql_type: &SqlType) -> Value {
    match *sql_type {
        SqlType::Int => Value::Int(0),
        SqlType::Double => Value::Double(0.0),
        SqlType::Decimal { scale, .. } => Value::Decimal(Decimal::new(0, scale as i32)),
        _ => Value::BigInt(0),
    }
}

#[inline]
fn count_on(count: &mut Value, change: i64) -> Result<(), EvalError> {
    accumulate(count, &Value::BigInt(change), 1, &SqlType::BigInt)
}

/// Adds a value if `sign` is 1, and takes it away if it is -1.
#[inline]
fn accumulate(
    total: &mut Value,
    value: &Value,
    sign: i32,
    sql_type: &SqlType,
) -> Result<(), EvalError> {
    match (&mut *total, value) {
        (_, Value::Null) => {}
        (Value::Int(sum), Value::Int(number)) => *sum = sum.wrapping_add(number.wrapping_mul(sign)),
        (Value::BigInt(sum), Value::BigInt(number)) => {
            *sum = sum.wrapping_add(number.wrapping_mul(sign.into()))
        }
        (Value::Double(sum), _) => {
            *sum += number::double(value).ok_or_else(wrong_state)? * f64::from(sign)
        }
        (Value::Decimal(sum), Value::Decimal(number)) => {
            let sum = if sign < 0 {
                &*sum - number
            } else {
                &*sum + number
            };
            *total = number::fit(&sum, sql_type).map_err(|error| {
                EvalError::new(format_args!(
                    "{error}; CAST its argument to a larger DECIMAL"
                ))
            })?;
        }
        _ => return Err(wrong_state()),
    }
    Ok(())
}
