//! Sums in windows, as updates or as final results.

use std::collections::BTreeMap;

use millbeck_log::partition_for_key;

use super::Draft;
use super::flow::{Amount, Events, Flow, Order, Row, add, duration, merge, mix, one_more_hold};
use super::rankings::Ranking;
use crate::{SessionWindows, SlidingWindows, Suppress, Table, TimeWindows, Window, Windowed};

/// Each window's key, start and end, with the sum of its amounts and its greatest timestamp.
#[derive(Default)]
pub(super) struct Sums(BTreeMap<(i64, i64, i64), (i64, i64)>);

impl Sums {
    pub(super) fn add(&mut self, row: &Row, start: i64, end: i64) {
        let (sum, timestamp) = self.0.entry((row.key, start, end)).or_default();
        (*sum, *timestamp) = (*sum + row.amount, row.timestamp.max(*timestamp));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Updates,
    /// Updates of the greatest sums among each window's keys.
    Ranks,
    EmitFinal,
    Suppress,
}

/// A key for each window, which tells it from all others.
fn key_of(key: i64, start: i64, end: i64) -> i64 {
    match key {
        ..0 => key,
        _ => (start << 32) + (end << 4) + key,
    }
}

/// The two greatest sums of each window's even keys, and of its odd ones, under keys from 0 to 3.
fn ranks(
    table: &Table<Windowed<i64>, Amount>,
    sums: &BTreeMap<(i64, i64, i64), (i64, i64)>,
) -> (Table<Windowed<i64>, Amount>, Sums) {
    let ranking = Ranking {
        count: 2,
        keeps_ties: false,
    };
    let group = |key: i64| if key < 0 { key } else { key % 2 };
    let place = |group: &i64, rank: u32| {
        if *group < 0 {
            *group
        } else {
            group * 2 + i64::from(rank) - 1
        }
    };
    let table = table.top_in_windows(
        move |it, sum| (group(it.key), sum),
        ranking.top().keyed_by(place),
    );
    let rows = (sums.iter()).map(|(&(key, start, end), &(sum, _))| ((group(key), start, end), sum));
    let row = |((group, start, end), rank, sum)| ((place(&group, rank), start, end), (sum, 0));
    (
        table,
        Sums(ranking.model(rows).into_iter().map(row).collect()),
    )
}

impl Ending {
    pub(super) fn draw(draft: &mut Draft, above: &Events) -> Self {
        let endings = [Self::Updates, Self::Ranks, Self::EmitFinal, Self::Suppress];
        let may_hold = one_more_hold(above.holds).is_some();
        endings[draft.random.usize(..if may_hold { 4 } else { 2 })]
    }

    /// Updates go on as a table of windows, and final results as a stream under their keys.
    pub(super) fn finish(
        self,
        above: Events,
        table: Table<Windowed<i64>, Amount>,
        Sums(sums): Sums,
    ) -> Option<Flow> {
        let table = match self {
            Self::Ranks => {
                let (table, sums) = ranks(&table, &sums);
                return Self::Updates.finish(above, table, sums);
            }
            Self::Updates => {
                let updates = table.to_stream().map(|Windowed { key, window }, sum| {
                    (key_of(key, window.start, window.end), sum)
                });
                let row = |((key, start, end), (sum, _))| (key_of(key, start, end), sum);
                let rows = sums.into_iter().map(row).collect();
                return Some(above.into_table(updates.to_table(), rows));
            }
            Self::EmitFinal => table,
            Self::Suppress => table.suppress(Suppress::until_window_closes()),
        };
        let amount = |sum, Window { start, end }| mix(sum, mix(start, end));
        let stream = (table.to_stream().drop_null_values())
            .map(move |it, sum| (it.key, Amount(amount(sum.0, it.window))));
        let row = |((key, start, end), (sum, timestamp))| Row {
            key,
            timestamp,
            amount: amount(sum, Window { start, end }),
        };
        Some(Flow::Stream(Events {
            has_new_key: true,
            holds: one_more_hold(above.holds)?,
            ..above.scrambled(stream, sums.into_iter().map(row).collect())
        }))
    }
}

/// In the source's tasks it is known which records are late, so there the grace may be too short.
pub(super) fn by_time(draft: &mut Draft, above: Events) -> Option<Flow> {
    let advance = draft.random.i64(1..=3) * 10_000;
    let size = advance * draft.random.i64(1..=3);
    let has_grace = above.order != Order::OfSource || draft.random.bool();
    let grace = if has_grace { above.grace_ms(draft) } else { 0 };
    let windows = TimeWindows::hopping(duration(size), duration(advance), duration(grace));
    let offset = draft.random.choice([0, 3000])?;
    let windows = windows.offset(duration(offset));
    let (ending, mut sums) = (Ending::draw(draft, &above), Sums::default());
    let mut clocks = BTreeMap::new();
    for row in &above.rows {
        let partition = partition_for_key(&row.key.to_be_bytes(), above.partitions);
        let clock = clocks.entry(partition).or_insert(row.timestamp);
        *clock = row.timestamp.max(*clock);
        let last = row.timestamp - (row.timestamp - offset) % advance;
        let starts = (0..size / advance).map(|back| last - back * advance);
        let is_open = |start: &i64| has_grace || start + size > *clock;
        if !starts.clone().all(|start| is_open(&start)) {
            draft.late.push((row.key, row.timestamp));
        }
        let open = starts.filter(is_open);
        open.for_each(|start| sums.add(row, start, start + size));
    }
    let mut windowed = above.stream.group_by_key().windowed_by(windows);
    if ending == Ending::EmitFinal && draft.random.bool() {
        let table = windowed.aggregate_in_slices(Amount::default, add, merge);
        return ending.finish(above, table, sums);
    }
    if ending == Ending::EmitFinal {
        windowed = windowed.emit_final();
    }
    let table = match draft.random.bool() {
        true => windowed.aggregate_in_parts(Amount::default, add, merge),
        false => windowed.aggregate(Amount::default, add),
    };
    ending.finish(above, table, sums)
}

pub(super) fn sliding(draft: &mut Draft, above: Events) -> Option<Flow> {
    let difference = draft.random.i64(1..=3) * 10_000;
    let windows = SlidingWindows::new(duration(difference), duration(above.grace_ms(draft)));
    let (ending, mut sums) = (Ending::draw(draft, &above), Sums::default());
    let starts =
        |row: &Row| [row.timestamp - difference, row.timestamp + 1].map(|it| (row.key, it));
    let starts: std::collections::BTreeSet<_> = above.rows.iter().flat_map(starts).collect();
    for row in &above.rows {
        let covering = (row.key, row.timestamp - difference)..=(row.key, row.timestamp);
        (starts.range(covering)).for_each(|&(_, start)| sums.add(row, start, start + difference));
    }
    let mut windowed = above.stream.group_by_key().windowed_by(windows);
    if ending == Ending::EmitFinal {
        windowed = windowed.emit_final();
    }
    ending.finish(above, windowed.aggregate(Amount::default, add), sums)
}

pub(super) fn sessions(draft: &mut Draft, above: Events) -> Option<Flow> {
    let gap = draft.random.i64(1..=4) * 10_000;
    let windows = SessionWindows::new(duration(gap), duration(above.grace_ms(draft)));
    let (ending, mut sums) = (Ending::draw(draft, &above), Sums::default());
    let mut rows = above.rows.clone();
    rows.sort();
    let adjoins =
        |one: &Row, next: &Row| one.key == next.key && next.timestamp - one.timestamp <= gap;
    for session in rows.chunk_by(adjoins) {
        let (start, end) = (session[0].timestamp, session[session.len() - 1].timestamp);
        session.iter().for_each(|row| sums.add(row, start, end));
    }
    let mut windowed = above.stream.group_by_key().windowed_by(windows);
    if ending == Ending::EmitFinal {
        windowed = windowed.emit_final();
    }
    let merge = |key: &i64, sum: &mut Amount, other: Amount| merge(key, sum, &other);
    ending.finish(above, windowed.aggregate(Amount::default, add, merge), sums)
}
