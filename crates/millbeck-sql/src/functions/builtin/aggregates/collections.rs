//! Aggregates that keep the values themselves.

use std::sync::Arc;

use millbeck_formats::{Value, java};

use super::{edit, empty_array, items, wrong_state};
use crate::expr::{number, order};
use crate::functions::{Call, EvalError, Fold, Function, Overload, Type};

const MAX_HISTOGRAM_KEYS: usize = 1000;

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "COLLECT_LIST",
            "The values in the order of arrival, nulls too. If the property \
             `ksql.functions.collect_list.limit` is set, values beyond that many are ignored.",
            [Overload::aggregate([Type::T], Type::T.array(), |call| {
                let limit = limit(call, "ksql.functions.collect_list.limit")?;
                Ok(collect(limit, |_, _| true).with_retract(remove_last))
            })],
        )
        .example("COLLECT_LIST(x) for x in ARRAY[2, NULL, 2]", "[2, null, 2]"),
        Function::new(
            "COLLECT_SET",
            "Like `COLLECT_LIST`, without duplicates. Its property is \
             `ksql.functions.collect_set.limit`. For streams only.",
            [Overload::aggregate([Type::T], Type::T.array(), |call| {
                let limit = limit(call, "ksql.functions.collect_set.limit")?;
                Ok(collect(limit, |kept, value| {
                    !kept.iter().any(|item| order::equal(item, value))
                }))
            })],
        )
        .example("COLLECT_SET(x) for x in ARRAY[2, 1, 2]", "[2, 1]"),
        Function::new(
            "HISTOGRAM",
            "How often each string occurs, skipping nulls. Strings beyond the first 1,000 are \
             ignored.",
            [Overload::aggregate(
                [Type::STRING],
                Type::map(Type::STRING, Type::BIGINT),
                |_| Ok(histogram()),
            )],
        )
        .example("HISTOGRAM(x) for x in ARRAY['b', 'a', 'b']", "{a=1, b=2}"),
        Function::new(
            "ATTR",
            "The one value that all the group's rows have, or null if they differ.",
            [Overload::aggregate([Type::T], Type::T, |_| {
                Ok(
                    tally(usize::MAX, true).with_result(|state| match entries(&state[0]) {
                        [(only, _)] => only.clone(),
                        _ => Value::Null,
                    }),
                )
            })],
        )
        .example("ATTR(x) for x in ARRAY['a', 'a']", "a"),
    ]
}

/// A negative limit is none.
fn limit(call: &Call, property: &str) -> Result<usize, EvalError> {
    let text = call.setting(property).unwrap_or("-1");
    let limit: i64 = text.trim().parse().map_err(|_| {
        EvalError::new(format_args!(
            "{property} must be a whole number, not '{text}'"
        ))
    })?;
    Ok(limit.try_into().unwrap_or(usize::MAX))
}

fn collect(limit: usize, is_wanted: fn(&[Value], &Value) -> bool) -> Fold {
    let add = move |state: &mut [Value], arguments: &[Value]| {
        let kept = items(&state[0]);
        if kept.len() < limit && is_wanted(kept, &arguments[0]) {
            state[0] = Value::Array(kept.iter().chain(arguments).cloned().collect());
        }
        Ok(())
    };
    Fold::new([empty_array()], add, move |state, other| {
        edit(&mut state[0], |kept| {
            for value in items(&other[0]) {
                if kept.len() < limit && is_wanted(kept, value) {
                    kept.push(value.clone());
                }
            }
        });
        Ok(())
    })
}

fn remove_last(state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError> {
    let is_same = |item| order::equal(item, &arguments[0]);
    if let Some(index) = items(&state[0]).iter().rposition(is_same) {
        edit(&mut state[0], |kept| drop(kept.remove(index)));
    }
    Ok(())
}

fn entries(map: &Value) -> &[(Value, Value)] {
    match map {
        Value::Map(entries) => entries,
        _ => &[],
    }
}

fn histogram() -> Fold {
    tally(MAX_HISTOGRAM_KEYS, false)
        .with_result(|state| java::hash_map(entries(&state[0]).to_vec(), java::DEFAULT_CAPACITY))
}

/// The state is a map from each value to how many rows have it.
fn tally(limit: usize, counts_nulls: bool) -> Fold {
    let step = move |change| {
        move |state: &mut [Value], arguments: &[Value]| match &arguments[0] {
            Value::Null if !counts_nulls => Ok(()),
            value => recount(&mut state[0], value, change, limit),
        }
    };
    Fold::new([Value::Map([].into())], step(1), move |state, other| {
        entries(&other[0]).iter().try_for_each(|(value, count)| {
            let count = number::integer(count).ok_or_else(wrong_state)?;
            recount(&mut state[0], value, count, limit)
        })
    })
    .with_retract(step(-1))
}

fn recount(map: &mut Value, value: &Value, change: i64, limit: usize) -> Result<(), EvalError> {
    let Value::Map(counts) = map else {
        return Err(wrong_state());
    };
    match counts.iter().position(|(key, _)| order::equal(key, value)) {
        Some(index) => match number::integer(&counts[index].1).ok_or_else(wrong_state)? + change {
            ..=0 => *counts = [&counts[..index], &counts[index + 1..]].concat().into(),
            count => Arc::make_mut(counts)[index].1 = Value::BigInt(count),
        },
        None if change > 0 && counts.len() < limit => {
            let entry = (value.clone(), Value::BigInt(change));
            *counts = counts.iter().cloned().chain([entry]).collect();
        }
        None => {}
    }
    Ok(())
}
