//! Keeps the faults of a user's function from the rest of a query.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use millbeck_formats::{SqlType, Value};

use super::fold::Step;
use super::overload::Scalar;
use super::{Body, Call, EvalError, Fold, Function};
use crate::expr::number;

/// The function, except that a panic or a result of the wrong type is an error.
pub(super) fn around(mut function: Function) -> Function {
    for overload in &mut function.overloads {
        overload.body = match overload.body.clone() {
            Body::Scalar(prepare) => {
                Body::Scalar(Arc::new(move |call| caught(|| prepare(call)).map(scalar)))
            }
            Body::Aggregate(create) => Body::Aggregate(Arc::new(move |call| {
                Ok(aggregate(caught(|| create(call))?, call))
            })),
        };
    }
    function
}

fn scalar(body: Scalar) -> Scalar {
    Arc::new(move |arguments| checked(caught(|| body(arguments))?, arguments.call().result_type()))
}

/// A failure to give the result has no row to fail, so it is logged, and the result is null.
fn aggregate(fold: Fold, call: &Call) -> Fold {
    let step = |step: Step| -> Step { Box::new(move |state, input| caught(|| step(state, input))) };
    let (result, name, result_type) = (fold.result, call.name.clone(), call.result_type.clone());
    Fold {
        initial: fold.initial,
        add: step(fold.add),
        merge: step(fold.merge),
        retract: fold.retract.map(step),
        extreme: fold.extreme,
        is_exact_in_parts: fold.is_exact_in_parts,
        result: Box::new(move |state| {
            caught(|| checked(result(state), &result_type)).unwrap_or_else(|error| {
                tracing::error!("{name} gave no result: {error}");
                Value::Null
            })
        }),
    }
}

fn caught<T>(work: impl FnOnce() -> Result<T, EvalError>) -> Result<T, EvalError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied());
        Err(EvalError::new(format_args!(
            "it panicked: {}",
            message.unwrap_or("no message")
        )))
    })
}

fn checked(value: Value, sql_type: &SqlType) -> Result<Value, EvalError> {
    match (&value, sql_type) {
        (Value::Decimal(number), SqlType::Decimal { .. }) => number::fit(number, sql_type),
        _ if value.is_of(sql_type) => Ok(value),
        _ => Err(EvalError::new(format_args!(
            "its result is not of its declared type, {sql_type}"
        ))),
    }
}
