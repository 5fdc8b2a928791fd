//! The first and the last values to arrive.
//!
//! Two sessions that merge may have been filled in either order, or by turns. So each value is
//! kept with a stamp. Only the order of stamps matters, and none ever shows in a result.

use std::cell::Cell;
use std::time::{SystemTime, UNIX_EPOCH};

use millbeck_formats::Value;

use super::{edit, empty_array, items, kept_count};
use crate::expr::number;
use crate::functions::{Call, Fold, Function, Overload, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    First,
    Last,
}

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "EARLIEST_BY_OFFSET",
            "The first value to arrive, whatever its time; with a count, an array of the first so \
             many. Nulls are skipped unless the last argument is `FALSE`. For streams only.",
            overloads(End::First),
        )
        .example("EARLIEST_BY_OFFSET(x) for x in ARRAY[NULL, 2, 3]", "2")
        .example(
            "EARLIEST_BY_OFFSET(x, 2, FALSE) for x in ARRAY[NULL, 2, 3]",
            "[null, 2]",
        ),
        Function::new(
            "LATEST_BY_OFFSET",
            "Like `EARLIEST_BY_OFFSET`, for the last to arrive. An array has the oldest first. For \
             streams only.",
            overloads(End::Last),
        )
        .example("LATEST_BY_OFFSET(x) for x in ARRAY[1, 2, NULL]", "2")
        .example("LATEST_BY_OFFSET(x, 2) for x in ARRAY[1, 2, 3]", "[2, 3]"),
    ]
}

fn overloads(end: End) -> [Overload; 2] {
    let flag = Type::BOOLEAN.constant().optional();
    let keeps_nulls = |call: &Call, index| call.constant(index) == Some(&Value::Boolean(false));
    [
        Overload::aggregate([Type::T, flag.clone()], Type::T, move |call| {
            Ok(one(end, keeps_nulls(call, 1)))
        }),
        Overload::aggregate(
            [Type::T, Type::INT.constant(), flag],
            Type::T.array(),
            move |call| Ok(several(end, kept_count(call, 1)?, keeps_nulls(call, 2))),
        ),
    ]
}

/// Greater than any before on this thread and, by the clock, than those of an earlier run.
fn stamp() -> Value {
    thread_local!(static LAST: Cell<i64> = const { Cell::new(0) });
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    let now_ns = elapsed.unwrap_or_default().as_nanos() as i64;
    LAST.set(now_ns.max(LAST.get() + 1));
    Value::BigInt(LAST.get())
}

/// The state is the value and its stamp, which is null until there is one.
fn one(end: End, keeps_nulls: bool) -> Fold {
    let add = move |state: &mut [Value], arguments: &[Value]| {
        if (keeps_nulls || !arguments[0].is_null()) && (end == End::Last || state[1].is_null()) {
            state[0].clone_from(&arguments[0]);
            state[1] = stamp();
        }
        Ok(())
    };
    Fold::new([Value::Null, Value::Null], add, move |state, other| {
        let is_replaced = match (number::integer(&state[1]), number::integer(&other[1])) {
            (Some(own), Some(other)) => (other > own) == (end == End::Last),
            (own, _) => own.is_none(),
        };
        if is_replaced {
            state.clone_from_slice(other);
        }
        Ok(())
    })
}

/// The state is an array of values, and one of their stamps.
fn several(end: End, count: usize, keeps_nulls: bool) -> Fold {
    let trim = move |all: &mut Vec<Value>| match end {
        End::First => all.truncate(count),
        End::Last => drop(all.drain(..all.len().saturating_sub(count))),
    };
    let add = move |state: &mut [Value], arguments: &[Value]| {
        let has_room = end == End::Last || items(&state[0]).len() < count;
        if has_room && (keeps_nulls || !arguments[0].is_null()) {
            for (array, item) in state.iter_mut().zip([arguments[0].clone(), stamp()]) {
                edit(array, |all| {
                    all.push(item);
                    trim(all);
                });
            }
        }
        Ok(())
    };
    Fold::new([empty_array(), empty_array()], add, move |state, other| {
        let both = |index: usize| items(&state[index]).iter().chain(items(&other[index]));
        let mut pairs: Vec<_> = both(0).cloned().zip(both(1).cloned()).collect();
        pairs.sort_by_key(|(_, stamp)| number::integer(stamp));
        let (values, stamps): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        for (array, mut all) in state.iter_mut().zip([values, stamps]) {
            trim(&mut all);
            *array = Value::Array(all.into());
        }
        Ok(())
    })
}
