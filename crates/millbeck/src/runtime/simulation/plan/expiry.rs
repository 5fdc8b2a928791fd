//! Rows that expire, and records that repeat.

use std::collections::BTreeMap;

use millbeck_log::partition_for_key;

use super::flow::{Amount, Events, Flow, LAST_ROUND, Order, Row, add, duration};
use super::{Closing, Draft, round_ms};

fn task_of(key: i64, events: &Events) -> u32 {
    partition_for_key(&key.to_be_bytes(), events.partitions)
}

fn aggregate(draft: &mut Draft, events: Events, life_ms: i64, rows: BTreeMap<i64, i64>) -> Flow {
    let options = draft.store_options().time_to_live(duration(life_ms));
    let table = events.stream.group_by_key().aggregate(Amount::default, add);
    events.into_table(table.materialized(options), rows).last()
}

/// Its tasks have no other input, so it is known when each sum expires and starts afresh.
pub(super) fn restarting_sums(draft: &mut Draft, above: Events) -> Option<Flow> {
    let (events, life_ms) = (
        draft.own_source(above.rows),
        draft.random.i64(1..=10) * 20_000,
    );
    let (mut clocks, mut rows) = (BTreeMap::new(), BTreeMap::<i64, (i64, i64)>::new());
    for row in &events.rows {
        let task = task_of(row.key, &events);
        let clock = clocks.entry(task).or_insert(row.timestamp);
        *clock = row.timestamp.max(*clock);
        let expire = |rows: &mut BTreeMap<_, (i64, i64)>| {
            rows.retain(|&key, (_, time)| {
                task_of(key, &events) != task || *time + life_ms > *clock
            });
        };
        expire(&mut rows);
        let (sum, time) = rows.entry(row.key).or_default();
        (*sum, *time) = (*sum + row.amount, row.timestamp.max(*time));
        expire(&mut rows);
    }
    if let Closing::IdleTime(_) = draft.closing {
        rows.clear();
    }
    let rows = rows.into_iter().map(|(key, (sum, _))| (key, sum)).collect();
    Some(aggregate(draft, events, life_ms, rows))
}

/// The last round of closers expires the older half of the sums.
pub(super) fn expiring_sums(draft: &mut Draft, above: Events) -> Option<Flow> {
    if draft.closing != Closing::Closers || above.holds > 0 {
        return None;
    }
    let mut rows = BTreeMap::<i64, (i64, i64)>::new();
    for row in &above.rows {
        let (sum, time) = rows.entry(row.key).or_default();
        (*sum, *time) = (*sum + row.amount, row.timestamp.max(*time));
    }
    let mut times: Vec<_> = rows.values().map(|&(_, time)| time).collect();
    times.sort_unstable();
    let (middle, holds) = (*times.get(times.len() / 2)?, LAST_ROUND.len() - 1);
    let kept = rows.into_iter().filter(|&(_, (_, time))| time > middle);
    let rows = kept.map(|(key, (sum, _))| (key, sum)).collect();
    let life_ms = round_ms(LAST_ROUND[holds]) - middle;
    Some(aggregate(draft, Events { holds, ..above }, life_ms, rows))
}

/// In the source's tasks it is known which record of a key comes first, and when it is forgotten.
pub(super) fn first_in_period(draft: &mut Draft, above: Events) -> Option<Flow> {
    if above.order != Order::OfSource {
        return None;
    }
    let period = draft.random.i64(1..=4) * 10_000;
    let id = |key: &i64, amount: &Amount| if *key < 0 { amount.0 } else { 0 };
    let stream = above.stream.deduplicate_by(duration(period), id);
    let (mut clocks, mut rows) = (BTreeMap::new(), Vec::<Row>::new());
    for row in &above.rows {
        let clock = clocks
            .entry(task_of(row.key, &above))
            .or_insert(row.timestamp);
        *clock = row.timestamp.max(*clock);
        let repeats = |first: &Row| {
            first.key == row.key
                && (first.timestamp - row.timestamp).abs() < period
                && first.timestamp + period > *clock
        };
        if !rows.iter().any(repeats) {
            rows.push(*row);
        }
    }
    Some(Flow::Stream(above.then(stream, rows)))
}

/// Each record goes through a shuffle twice, and must pass once.
pub(super) fn repeats(draft: &mut Draft, above: Events) -> Option<Flow> {
    let mut ids: Vec<_> = above.rows.iter().map(|row| (row.key, row.amount)).collect();
    ids.sort_unstable();
    if ids.windows(2).any(|pair| pair[0] == pair[1]) {
        return None;
    }
    let twice = |key: &i64, amount| vec![amount; if *key < 0 { 1 } else { 2 }];
    let shuffled = (above.stream.flat_map_values(twice)).repartition(above.partitions);
    let period = duration(above.grace_ms(draft) + 1000);
    Some(Flow::Stream(Events {
        stream: shuffled.deduplicate_by(period, |_, amount| amount.0),
        order: above.order.min(Order::OfEachKey),
        has_new_key: false,
        ..above
    }))
}
