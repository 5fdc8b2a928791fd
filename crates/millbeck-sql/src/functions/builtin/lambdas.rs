//! Functions that take lambdas. An error in a lambda is an error of the whole call.

use millbeck_formats::Value;
use millbeck_formats::java::{self, DEFAULT_CAPACITY};

use crate::expr::order;
use crate::functions::{Arguments, EvalError, Function, Lambda, Overload, Type};

type Outcome = Result<Value, EvalError>;

const T: Type = Type::T;
const K: Type = Type::generic('K');
const V: Type = Type::generic('V');
const S: Type = Type::generic('S');
const U: Type = Type::generic('U');

pub(super) fn all() -> Vec<Function> {
    let (map, lambda) = (|| Type::map(K, V), |result| Type::lambda([K, V], result));
    let condition = Type::lambda([T], Type::BOOLEAN);
    vec![
        Function::new(
            "TRANSFORM",
            "An array with each item replaced, or a map with each key and value replaced. In a \
             map, a key that comes out twice is an error, and so is a null value.",
            [
                Overload::new(
                    [T.array(), Type::lambda([T], U)],
                    U.array(),
                    transform_array,
                ),
                Overload::new(
                    [map(), lambda(T), lambda(U)],
                    Type::map(T, U),
                    transform_map,
                ),
            ],
        )
        .example("TRANSFORM(ARRAY[1, 2], x => x * 10)", "[10, 20]")
        .example(
            "TRANSFORM(MAP('a' := 1), (k, v) => UCASE(k), (k, v) => v + 1)",
            "{A=2}",
        ),
        Function::new(
            "FILTER",
            "The items or entries for which a condition holds.",
            [
                Overload::new([T.array(), condition], T.array(), filter_array),
                Overload::new([map(), lambda(Type::BOOLEAN)], map(), filter_map),
            ],
        )
        .example("FILTER(ARRAY[1, 2, 3], x => x <> 2)", "[1, 3]")
        .example("FILTER(MAP('a' := 1, 'b' := 2), (k, v) => v > 1)", "{b=2}"),
        Function::new(
            "REDUCE",
            "Folds the items or entries into a state. A null collection gives the initial state, \
             and a null initial state gives null.",
            [
                Overload::new([T.array(), S, Type::lambda([S, T], S)], S, reduce).takes_nulls(),
                Overload::new([map(), S, Type::lambda([S, K, V], S)], S, reduce).takes_nulls(),
            ],
        )
        .parameters("collection, initial, step")
        .example("REDUCE(ARRAY[1, 2, 3], 10, (sum, x) => sum + x)", "16")
        .example(
            "REDUCE(MAP('a' := 1), '>', (text, k, v) => text || k)",
            ">a",
        ),
    ]
}

fn transform_array(arguments: &Arguments<'_>) -> Outcome {
    let mut lambda = arguments.lambda(1)?;
    let items = arguments.items(0).iter();
    let items = items.map(|item| arguments.meter.keep(|| lambda.call([item.clone()])));
    items.collect::<Result<_, _>>().map(Value::Array)
}

fn transform_map(arguments: &Arguments<'_>) -> Outcome {
    let (mut new_key, mut new_value) = (arguments.lambda(1)?, arguments.lambda(2)?);
    let mut entries = Vec::new();
    for (key, value) in arguments.entries(0) {
        let entry = || [key.clone(), value.clone()];
        let keep = |lambda: &mut Lambda<'_>| arguments.meter.keep(|| lambda.call(entry()));
        match (keep(&mut new_key)?, keep(&mut new_value)?) {
            (_, Value::Null) => return Err(EvalError::new("a new value is null")),
            entry => entries.push(entry),
        }
    }
    match order::map_of(entries, DEFAULT_CAPACITY) {
        Value::Map(kept) if kept.len() < arguments.entries(0).len() => {
            Err(EvalError::new("two entries have the same new key"))
        }
        map => Ok(map),
    }
}

fn holds(
    condition: &mut Lambda<'_>,
    parameters: impl IntoIterator<Item = Value>,
) -> Result<bool, EvalError> {
    match condition.call(parameters)? {
        Value::Boolean(holds) => Ok(holds),
        _ => Err(EvalError::new(
            "the condition is null; give it a value with IFNULL",
        )),
    }
}

fn filter_array(arguments: &Arguments<'_>) -> Outcome {
    let (mut condition, mut kept) = (arguments.lambda(1)?, Vec::new());
    for item in arguments.items(0) {
        if holds(&mut condition, [item.clone()])? {
            kept.push(item.clone());
        }
    }
    Ok(Value::Array(kept.into()))
}

fn filter_map(arguments: &Arguments<'_>) -> Outcome {
    let (mut condition, mut kept) = (arguments.lambda(1)?, Vec::new());
    for (key, value) in arguments.entries(0) {
        if holds(&mut condition, [key.clone(), value.clone()])? {
            kept.push((key.clone(), value.clone()));
        }
    }
    Ok(java::hash_map(kept, DEFAULT_CAPACITY))
}

fn reduce(arguments: &Arguments<'_>) -> Outcome {
    let (initial, mut step) = (arguments.value(1).clone(), arguments.lambda(2)?);
    match arguments.value(0) {
        _ if initial.is_null() => Ok(initial),
        Value::Map(entries) => entries.iter().try_fold(initial, |state, (key, value)| {
            step.call([state, key.clone(), value.clone()])
        }),
        _ => (arguments.items(0).iter())
            .try_fold(initial, |state, item| step.call([state, item.clone()])),
    }
}
