//! Runs aggregate calls on a group's state, in place.

use std::sync::Arc;

use millbeck::{Change, GroupedStream, GroupedTable, Table};
use millbeck_formats::Row;

use super::data::{Key, RecordKey, Values};
use crate::expr::EvalError;
use crate::plan::steps::Aggregation;

type Outcome = Result<(), EvalError>;

pub(super) fn initial(step: &Arc<Aggregation>) -> impl Fn() -> Values + use<> {
    let mut state = Row::new();
    step.calls
        .iter()
        .for_each(|call| call.function.init(&mut state));
    move || Values(state.clone())
}

pub(super) fn add<K>(
    step: &Arc<Aggregation>,
) -> impl Fn(&K, &Values, &mut Values) -> Outcome + use<K> {
    let step = Arc::clone(step);
    move |_, Values(arguments), Values(state)| {
        step.calls.iter().try_for_each(|call| {
            call.function.add(
                &mut state[call.state.clone()],
                &arguments[call.arguments.clone()],
            )
        })
    }
}

fn retract<K>(step: &Arc<Aggregation>) -> impl Fn(&K, &Values, &mut Values) -> Outcome + use<K> {
    let step = Arc::clone(step);
    move |_, Values(arguments), Values(state)| {
        step.calls.iter().try_for_each(|call| {
            call.function.retract(
                &mut state[call.state.clone()],
                &arguments[call.arguments.clone()],
            )
        })
    }
}

pub(super) fn merge(
    step: &Arc<Aggregation>,
) -> impl Fn(&Key, &mut Values, &Values) -> Outcome + use<> {
    let step = Arc::clone(step);
    move |_, Values(state), Values(other)| {
        step.calls.iter().try_for_each(|call| {
            call.function
                .merge(&mut state[call.state.clone()], &other[call.state.clone()])
        })
    }
}

pub(super) fn of_stream(
    groups: &GroupedStream<Key, Values>,
    step: &Arc<Aggregation>,
) -> Table<Key, Values> {
    match step.is_exact_in_parts() {
        true => groups.aggregate_in_parts(initial(step), add(step), merge(step)),
        false => groups.aggregate(initial(step), add(step)),
    }
}

/// As [`of_table`], for changes that have been taken out of their table to be rewritten.
pub(super) fn of_changes<K: RecordKey>(
    groups: &GroupedStream<K, Change<Values>>,
    step: &Arc<Aggregation>,
) -> Table<K, Values> {
    let (add, retract) = (add(step), retract(step));
    groups.aggregate(initial(step), move |key, change, state| -> Outcome {
        (change.old.iter()).try_for_each(|old| retract(key, old, state))?;
        change.new.iter().try_for_each(|new| add(key, new, state))
    })
}

pub(super) fn of_table<K: RecordKey>(
    groups: &GroupedTable<K, Values>,
    step: &Arc<Aggregation>,
) -> Table<K, Values> {
    groups.aggregate(initial(step), add(step), retract(step))
}
