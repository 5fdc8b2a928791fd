//! Windows by a zone's days, and by the wall clock. Their times suit no step below them.

use super::flow::{Amount, Events, Flow, Row, add, duration, sums};
use super::windows::{Ending, Sums};
use super::{Draft, START_MS, closers, streams};
use crate::{CalendarWindows, TimeWindows};

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;
/// When 31 October 2024 began in New York. The fourth day from then had 25 hours.
const FIRST_MIDNIGHT_MS: i64 = 1_730_347_200_000;
/// A minute of the input becomes a day.
const STRETCH: i64 = 1440;

fn midnight_ms(day: i64) -> i64 {
    FIRST_MIDNIGHT_MS + day * DAY_MS + if day > 3 { HOUR_MS } else { 0 }
}

pub(super) fn days(draft: &mut Draft, above: Events) -> Option<Flow> {
    if !above.is_punctual {
        return None;
    }
    let stretched = |row: &Row| Row {
        timestamp: FIRST_MIDNIGHT_MS + (row.timestamp - START_MS) * STRETCH,
        ..*row
    };
    let closer = |key| Row {
        key,
        timestamp: midnight_ms(60),
        amount: 0,
    };
    let rows = above
        .rows
        .iter()
        .map(stretched)
        .chain(closers().into_iter().map(closer));
    let mut events = draft.own_source(rows.collect());
    events.rows.retain(|row| row.key >= 0);
    let Some(Flow::Stream(events)) = streams::select_key(draft, events) else {
        unreachable!("any stream can have a new key");
    };
    let mut sums = Sums::default();
    for row in &events.rows {
        let day = (-1..).find(|day| row.timestamp < midnight_ms(day + 1))?;
        sums.add(row, midnight_ms(day), midnight_ms(day + 1));
    }
    let days = CalendarWindows::days(1, "America/New_York", duration(draft.disorder_ms * STRETCH));
    let windowed = events.stream.group_by_key().windowed_by(days).emit_final();
    let table = windowed.aggregate(Amount::default, add);
    Some(Ending::EmitFinal.finish(events, table, sums)?.last())
}

/// Which window a record falls in is left to chance, but the final results must add up.
pub(super) fn processing_time(_: &mut Draft, above: Events) -> Option<Flow> {
    let windows = TimeWindows::tumbling(duration(300), duration(0));
    let windowed = above
        .stream
        .group_by_key()
        .windowed_by(windows)
        .by_processing_time();
    let results = windowed
        .emit_final()
        .aggregate(Amount::default, add)
        .to_stream();
    let by_key = results
        .drop_null_values()
        .select_key(|it, _| it.key)
        .group_by_key();
    let rows = sums(above.rows.iter().map(|row| (row.key, row.amount)));
    Some(
        above
            .into_table(by_key.aggregate(Amount::default, add), rows)
            .last(),
    )
}
