//! Steps on a table. Only its last rows are known, so the tables that it meets change as it runs.

use std::collections::{BTreeMap, BTreeSet};

use super::flow::{Amount, Flow, Rows, add, duration, one_more_hold, sums};
use super::joins::{self, joined};
use super::{Draft, latest};
use crate::{Suppress, Table};

/// Rows come and go in its store.
pub(super) fn filter(draft: &mut Draft, above: Rows) -> Option<Flow> {
    let table = (above.table).filter(|key, amount| *key < 0 || amount.0 % 3 > 0);
    let mut rows = above.rows.clone();
    rows.retain(|_, amount| *amount % 3 > 0);
    Some(above.then(table.materialized(draft.store_options()), rows))
}

/// Which groups were ever there depends on the order, so those that have emptied are left out.
pub(super) fn regroup(draft: &mut Draft, above: Rows) -> Option<Flow> {
    let groups = draft.random.i64(2..10);
    let group = move |key: i64, amount: i64| if key < 0 { key } else { amount % groups };
    let table = (above.table)
        .group_by(move |key, amount| (group(*key, amount.0), amount))
        .aggregate(Amount::default, add, |_, amount, sum| sum.0 -= amount.0)
        .filter(|key, sum| *key < 0 || sum.0 != 0);
    let mut rows = sums((above.rows.iter()).map(|(&key, &amount)| (group(key, amount), amount)));
    rows.retain(|_, sum| *sum != 0);
    Some(above.then(table, rows))
}

fn changing_table(
    draft: &mut Draft,
    partitions: u32,
    keys: &[i64],
) -> (Table<i64, Amount>, BTreeMap<i64, i64>) {
    let (topic, updates) = draft.table_topic(partitions, keys, draft.end_ms);
    let rows = latest(&updates);
    (draft.live).extend(updates.into_iter().map(|update| (update.timestamp, update)));
    (draft.builder.table(&*topic), rows)
}

pub(super) fn join(draft: &mut Draft, above: Rows) -> Option<Flow> {
    let keys: Vec<_> = above.rows.keys().copied().take(12).chain(0..3).collect();
    let (other, other_rows) = changing_table(draft, above.partitions, &keys);
    let (left, kind) = (&above.table, draft.random.u32(0..3));
    let table = match kind {
        0 => left.join(&other, |key, left, right| {
            joins::join(key, Some(left), Some(right))
        }),
        1 => left.left_join(&other, |key, left, right| {
            joins::join(key, Some(left), right)
        }),
        _ => left.outer_join(&other, joins::join),
    };
    let keys: BTreeSet<_> = above.rows.keys().chain(other_rows.keys()).collect();
    let row = |key: &i64| {
        let (left, right) = (above.rows.get(key).copied(), other_rows.get(key).copied());
        let has_result = (left.is_some() || kind == 2) && (right.is_some() || kind > 0);
        has_result.then(|| (*key, joined(left, right)))
    };
    let rows = keys.into_iter().filter_map(row).collect();
    Some(above.then(table, rows))
}

pub(super) fn join_foreign(draft: &mut Draft, above: Rows) -> Option<Flow> {
    fn foreign_key(key: &i64, amount: &Amount) -> Option<i64> {
        Some(if *key < 0 { *key } else { amount.0 % 6 }).filter(|&foreign| foreign < 5)
    }
    let partitions = draft.partition_count();
    let (other, other_rows) = changing_table(draft, partitions, &[0, 1, 2, 3]);
    let is_inner = draft.random.bool();
    let table = match is_inner {
        true => (above.table).join_foreign(&other, foreign_key, |key, left, right| {
            joins::join(key, Some(left), Some(right))
        }),
        false => (above.table).left_join_foreign(&other, foreign_key, |key, left, right| {
            joins::join(key, Some(left), right)
        }),
    };
    let row = |(&key, &amount): (&i64, &i64)| {
        let right = foreign_key(&key, &Amount(amount)).and_then(|it| other_rows.get(&it).copied());
        (right.is_some() || !is_inner).then(|| (key, joined(Some(amount), right)))
    };
    let rows = above.rows.iter().filter_map(row).collect();
    Some(above.then(table, rows))
}

pub(super) fn suppress(draft: &mut Draft, above: Rows) -> Option<Flow> {
    let holds = one_more_hold(above.holds)?;
    let mut suppress = Suppress::until_time_limit(duration(draft.random.i64(1..=60) * 1000));
    if draft.random.bool() {
        suppress = suppress.max_records(4).emit_early_when_full();
    }
    Some(Flow::Table(Rows {
        table: above.table.suppress(suppress),
        holds,
        ..above
    }))
}
