//! Steps on a stream that have no notion of time.

use super::flow::{Amount, Events, Flow, Order, Row, add, merge, mix, sums};
use super::{Draft, Input, KEYS, latest};

pub(super) fn filter(_: &mut Draft, above: Events) -> Option<Flow> {
    let stream = (above.stream).filter(|key, amount| *key < 0 || amount.0 % 3 > 0);
    let rows = above.rows.iter().filter(|row| row.amount % 3 > 0);
    let rows = rows.copied().collect();
    Some(Flow::Stream(above.then(stream, rows)))
}

pub(super) fn flat_map(_: &mut Draft, above: Events) -> Option<Flow> {
    let parts = |amount: i64| (0..=amount % 2).map(move |part| mix(amount, part));
    let stream = (above.stream).flat_map_values(move |_, amount| parts(amount.0).map(Amount));
    let of_row = |&row: &Row| parts(row.amount).map(move |amount| Row { amount, ..row });
    let rows = above.rows.iter().flat_map(of_row).collect();
    Some(Flow::Stream(above.then(stream, rows)))
}

pub(super) fn split_and_merge(_: &mut Draft, above: Events) -> Option<Flow> {
    let mut branches = above.stream.split();
    let even = branches.branch(|_, amount| amount.0 % 2 == 0);
    let halved = even.map_values(|_, amount| Amount(amount.0 / 2));
    let stream = halved.merge(&branches.default_branch());
    let mut rows = above.rows.clone();
    (rows.iter_mut()).for_each(|row| row.amount /= 2 - row.amount % 2);
    Some(Flow::Stream(above.then(stream, rows)))
}

pub(super) fn select_key(draft: &mut Draft, above: Events) -> Option<Flow> {
    let keys = draft.random.i64(3..=KEYS);
    let select = move |key: &i64, amount: &Amount| if *key < 0 { *key } else { amount.0 % keys };
    let (stream, mut rows) = (above.stream.select_key(select), above.rows.clone());
    rows.iter_mut().for_each(|row| row.key = row.amount % keys);
    Some(Flow::Stream(Events {
        order: Order::Unknown,
        has_new_key: true,
        ..above.then(stream, rows)
    }))
}

pub(super) fn repartition(draft: &mut Draft, above: Events) -> Option<Flow> {
    let partitions = draft.partition_count();
    Some(Flow::Stream(Events {
        stream: above.stream.repartition(partitions),
        order: above.order.min(Order::OfEachKey),
        has_new_key: false,
        partitions,
        ..above
    }))
}

pub(super) fn aggregate(draft: &mut Draft, above: Events) -> Option<Flow> {
    let groups = above.stream.group_by_key();
    let table = match draft.random.bool() {
        true => groups.aggregate_in_parts(Amount::default, add, merge),
        false => groups.aggregate(Amount::default, add),
    };
    let rows = sums(above.rows.iter().map(|row| (row.key, row.amount)));
    Some(above.into_table(table.materialized(draft.store_options()), rows))
}

pub(super) fn cogroup(_: &mut Draft, above: Events) -> Option<Flow> {
    let large = above.stream.filter(|_, amount| amount.0 > 500);
    let table = (above.stream.group_by_key().cogroup(add))
        .cogroup(&large.group_by_key(), add)
        .aggregate(Amount::default);
    let all = above.rows.iter().map(|row| (row.key, row.amount));
    let rows = sums(all.clone().chain(all.filter(|&(_, amount)| amount > 500)));
    Some(above.into_table(table, rows))
}

/// Some records delete their keys' rows.
pub(super) fn to_table(_: &mut Draft, above: Events) -> Option<Flow> {
    if above.order == Order::Unknown {
        return None;
    }
    let value = |key: i64, amount: i64| (key < 0 || amount % 3 > 0).then_some(amount);
    let updates = (above.stream).map_values(move |key, amount| value(*key, amount.0).map(Amount));
    let update = |row: &Row| Input::new("", row.key, value(row.key, row.amount), 0);
    let rows = latest(&above.rows.iter().map(update).collect::<Vec<_>>());
    Some(above.into_table(updates.to_table().stored(), rows))
}
