//! A stream joined to a part of itself, or to a table that is in the log beforehand.

use super::flow::{Amount, Events, Flow, Order, Row, duration, mix, one_more_hold};
use super::{Draft, Input, KEYS, latest, round_ms};
use crate::{JoinWindows, Source, Stream, Table};

/// What stands for a partner that is missing.
const NOBODY: i64 = -1;

pub(super) fn joined(left: Option<i64>, right: Option<i64>) -> i64 {
    mix(left.unwrap_or(NOBODY), right.unwrap_or(NOBODY))
}

pub(super) fn join(_: &i64, left: Option<&Amount>, right: Option<&Amount>) -> Amount {
    Amount(joined(left.map(|it| it.0), right.map(|it| it.0)))
}

/// Even amounts are on the left, and odd ones on the right. Closers are on both.
fn sides(above: &Events) -> [Stream<i64, Amount>; 2] {
    [0, 1].map(|side| (above.stream).filter(move |key, amount| *key < 0 || amount.0 % 2 == side))
}

/// What two amounts must meet besides, whichever is on the left.
type Condition = fn(i64, i64) -> bool;

fn pairs(rows: &[Row], difference: i64, matches: Condition, keeps_unmatched: bool) -> Vec<Row> {
    let mut results = Vec::new();
    for row in rows {
        let is_partner = |other: &&Row| {
            other.key == row.key
                && other.amount % 2 != row.amount % 2
                && (other.timestamp - row.timestamp).abs() <= difference
                && matches(row.amount, other.amount)
        };
        let partners: Vec<_> = rows.iter().filter(is_partner).collect();
        let is_left = row.amount % 2 == 0;
        if partners.is_empty() && keeps_unmatched {
            let amount = joined(
                is_left.then_some(row.amount),
                (!is_left).then_some(row.amount),
            );
            results.push(Row { amount, ..*row });
        }
        results.extend(partners.iter().filter(|_| is_left).map(|right| Row {
            key: row.key,
            timestamp: row.timestamp.max(right.timestamp),
            amount: mix(row.amount, right.amount),
        }));
    }
    results
}

pub(super) fn inner(draft: &mut Draft, above: Events) -> Option<Flow> {
    let ([left, right], difference) = (sides(&above), draft.random.i64(5..=30) * 1000);
    let windows = JoinWindows::new(duration(difference), duration(above.grace_ms(draft)));
    let stream = left.join(&right, windows, |_, left, right| {
        Amount(mix(left.0, right.0))
    });
    let rows = pairs(&above.rows, difference, |_, _| true, false);
    Some(Flow::Stream(Events {
        has_new_key: false,
        ..above.scrambled(stream, rows)
    }))
}

/// A record whose window has ended when it arrives does not wait, so no window is that short.
pub(super) fn outer(draft: &mut Draft, above: Events) -> Option<Flow> {
    let holds = one_more_hold(above.holds).filter(|_| above.is_punctual)?;
    let difference = draft.disorder_ms + draft.random.i64(1..=15) * 1000;
    let windows = JoinWindows::new(duration(difference), duration(draft.disorder_ms));
    let [left, right] = sides(&above);
    let (stream, matches): (_, Condition) = match draft.random.bool() {
        true => (left.outer_join(&right, windows, join), |_, _| true),
        false => {
            let matches: Condition = |one, other| (one + other) % 3 > 0;
            let when = move |key: &i64, left: &Amount, right: &Amount| {
                *key < 0 || matches(left.0, right.0)
            };
            (left.outer_join_if(&right, windows, when, join), matches)
        }
    };
    let rows = pairs(&above.rows, difference, matches, true);
    Some(Flow::Stream(Events {
        has_new_key: false,
        holds,
        ..above.scrambled(stream, rows)
    }))
}

pub(super) fn look_up(key: &i64, amount: Amount, row: Option<&Amount>) -> Amount {
    join(key, Some(&amount), row)
}

pub(super) fn looked_up(rows: &[Row], find: impl Fn(&Row) -> Option<i64>) -> Vec<Row> {
    let result = |row: &Row| Row {
        amount: joined(Some(row.amount), find(row)),
        ..*row
    };
    rows.iter().map(result).collect()
}

pub(super) fn all_keys() -> Vec<i64> {
    (0..KEYS).collect()
}

/// The table's records are older than the stream's, and so come first.
pub(super) fn table(draft: &mut Draft, above: Events) -> Option<Flow> {
    let (topic, updates) = draft.table_topic(above.partitions, &all_keys(), 1000);
    let table = match draft.random.bool() {
        true => draft.builder.table::<i64, Amount>(&*topic),
        false => draft.builder.read_only_table::<i64, Amount>(&*topic),
    };
    Some(joined_to_latest(draft, above, &table, updates))
}

/// The table's records are as new as the stream's, and may have a shuffle to go through.
pub(super) fn preloaded(draft: &mut Draft, above: Events) -> Option<Flow> {
    let is_shuffled = draft.may_hold_source && draft.random.bool();
    let (topic, updates) = draft.table_topic(above.partitions, &all_keys(), draft.end_ms);
    let mut table = (draft.builder).table(Source::<i64, Option<Amount>>::from(&*topic).preload());
    if is_shuffled {
        table = table.to_stream().repartition(above.partitions).to_table();
    }
    Some(joined_to_latest(draft, above, &table, updates))
}

/// Every row sees the table as it is after all of its updates.
fn joined_to_latest(
    draft: &mut Draft,
    above: Events,
    table: &Table<i64, Amount>,
    updates: Vec<Input>,
) -> Flow {
    let (stream, last) = (
        above.stream.left_join_table(table, look_up),
        latest(&updates),
    );
    let rows = looked_up(&above.rows, |row| last.get(&row.key).copied());
    draft.preloaded.extend(updates);
    Flow::Stream(Events {
        has_new_key: false,
        ..above.then(stream, rows)
    })
}

pub(super) fn global(draft: &mut Draft, above: Events) -> Option<Flow> {
    let (topic, updates) = draft.table_topic(2, &all_keys(), 1000);
    let table = draft.builder.global_table::<i64, Amount>(&*topic);
    let stream = above.stream.left_join_global(
        &table,
        |_, amount| amount.0 % KEYS,
        |key, _, amount, row| look_up(key, amount, row),
    );
    let last = latest(&updates);
    let rows = looked_up(&above.rows, |row| last.get(&(row.amount % KEYS)).copied());
    draft.preloaded.extend(updates);
    Some(Flow::Stream(above.then(stream, rows)))
}

/// It has tasks of its own, whose time the table's records move ahead of the stream's.
pub(super) fn versioned(draft: &mut Draft, above: Events) -> Option<Flow> {
    let (topic, updates) = draft.table_topic(above.partitions, &all_keys(), draft.end_ms);
    let table = draft.builder.table::<i64, Amount>(&*topic);
    let table = table.versioned(duration(round_ms(0)));
    let shuffled = above.stream.repartition(above.partitions);
    let waiting = one_more_hold(above.holds).filter(|_| draft.random.bool());
    let stream = match waiting {
        Some(_) => (shuffled.with_grace(duration(20_000))).left_join_table(&table, look_up),
        None => shuffled.left_join_table(&table, look_up),
    };
    let rows = looked_up(&above.rows, |row| {
        let mut earlier = updates.iter().filter(|it| it.timestamp <= row.timestamp);
        earlier.rfind(|update| update.key == row.key)?.amount
    });
    draft.preloaded.extend(updates);
    let order = waiting.map_or(above.order.min(Order::OfEachKey), |_| Order::Unknown);
    Some(Flow::Stream(Events {
        order,
        has_new_key: false,
        holds: waiting.unwrap_or(above.holds),
        ..above.scrambled(stream, rows)
    }))
}
