//! Keeps the values of each group, for `DISTINCT` and for a table's `MIN` and `MAX`.
//!
//! Each value is a row of a store, and none is in the group's state. So neither a record nor a commit
//! costs more for a group that has millions. A processor just above the aggregate looks a record's
//! values up, and rewrites its arguments to say what the aggregate is to do with them.
//!
//! A value's key is its group's after a length, the number of its call, and its
//! [sortable](crate::expr::sortable) bytes.

mod of_stream;
mod of_table;
mod of_windows;

use std::sync::Arc;

use millbeck::{BoxError, Change, Data, Duplicates, StoreOptions, Stream};
use millbeck_formats::Value;

use self::of_stream::FirstSightings;
use self::of_table::Tallies;
use self::of_windows::Sightings;
use super::data::{Key, RecordKey, Values};
use super::flow::Flow;
use super::keys::duration;
use crate::expr::sortable;
use crate::plan::steps::{AggregateCall, Aggregation, Members, Node, Step};

const NAME: &str = "values";

impl Flow<'_> {
    /// The arguments of a stream's aggregate, without repeats.
    pub(super) fn with_members(
        &self,
        arguments: Stream<Key, Values>,
        step: &Arc<Aggregation>,
        node: &Node,
    ) -> Stream<Key, Values> {
        if !step.keeps_members() {
            return arguments;
        }
        let arguments = match step.shuffles {
            true => arguments.repartition(None),
            false => arguments,
        };
        let (name, step) = (self.store_name(NAME, node), Arc::clone(step));
        let Some((window, lengths_ms)) = step.window.and_then(|it| Some((it, it.lengths_ms()?)))
        else {
            let store = self.builder.key_value_store(&name, StoreOptions::default());
            return arguments.process_values(&store, move |it| FirstSightings::new(&step, it));
        };
        // The oldest window that is open may start at the very end of a period.
        let (period_ms, longest_ms) = lengths_ms;
        let kept_ms = [period_ms, longest_ms, window.grace_ms, 2];
        let store = self.builder.window_store(
            &name,
            duration(period_ms),
            duration(kept_ms.into_iter().fold(0, i64::saturating_add)),
            Duplicates::Replace,
            StoreOptions::default(),
        );
        arguments.process_values(&store, move |it| Sightings::new(&step, lengths_ms, it))
    }

    /// The same for the changes of a table's groups.
    pub(super) fn with_tallies<K: RecordKey>(
        &self,
        changes: &Stream<K, Change<Values>>,
        step: &Arc<Aggregation>,
        node: &Node,
    ) -> Stream<K, Change<Values>> {
        let (name, step) = (self.store_name(NAME, node), Arc::clone(step));
        let store = self.builder.key_value_store(&name, StoreOptions::default());
        let changes = changes.repartition(None);
        changes.process_values(&store, move |it| Tallies::new(&step, it))
    }

    /// A name for a step's own store. It has the step's place among those that may have one, which no
    /// new filter or projection can change.
    pub(super) fn store_name(&self, purpose: &str, node: &Node) -> String {
        let nodes = self.plan.root.nodes().into_iter();
        let place = nodes
            .filter(|other| matches!(other.step, Step::Aggregate(_) | Step::Running(_)))
            .take_while(|other| !std::ptr::eq(*other, node))
            .count();
        format!("{purpose}-{place}")
    }
}

/// The calls that keep values, each with its number.
fn calls(step: &Aggregation) -> impl Iterator<Item = (u32, &AggregateCall, &Members)> {
    let calls = (0..).zip(&step.calls);
    calls.filter_map(|(number, call)| Some((number, call, call.members.as_ref()?)))
}

/// A call's value among a row's arguments, unless `FILTER` turns the row away.
fn value_of<'a>(call: &AggregateCall, arguments: &'a [Value]) -> Option<&'a Value> {
    call.function
        .taken(&arguments[call.arguments.clone()])?
        .first()
}

/// Says whether the aggregate is to give a row to a call.
fn set_flag(call: &AggregateCall, arguments: &mut [Value], counts: bool) {
    arguments[call.arguments.end - 1] = Value::Boolean(counts);
}

/// Makes `key` what the keys of a call's values begin with.
fn begin_key(key: &mut Vec<u8>, group: &impl Data, call: u32) -> Result<(), BoxError> {
    key.clear();
    key.extend_from_slice(&[0; 4]);
    group.encode(key)?;
    let length = u32::try_from(key.len())?;
    key[..4].copy_from_slice(&length.to_be_bytes());
    key.extend_from_slice(&call.to_be_bytes());
    Ok(())
}

/// Completes a key. With `is_descending`, the greatest value has the first.
fn end_key(key: &mut Vec<u8>, value: &Value, is_descending: bool) {
    let from = key.len();
    sortable::write_ordered(value, is_descending, false, key);
    sortable::shorten(key, from);
}
