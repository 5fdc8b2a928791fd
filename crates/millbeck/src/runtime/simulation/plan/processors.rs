//! Processors with stores and punctuation.

use std::collections::BTreeMap;

use super::flow::{Amount, Events, Flow, Order, Row, duration, one_more_hold};
use super::{Closing, Draft, KEYS, START_MS};
use crate::{BoxError, KeyValueStore, Processor, ProcessorContext, Record, Schedule, Stamped};

type Context<'a> = ProcessorContext<'a, i64, Amount>;

const INTERVAL_MS: i64 = 20_000;

/// Replaces each record by its number among those of its key. It also fails if a punctuation repeats.
struct Numbering {
    counts: KeyValueStore<i64, Amount>,
    /// One row, with the time of the last punctuation.
    beats: KeyValueStore<i64, i64>,
}

fn numbered(key: i64, number: i64) -> Row {
    Row {
        key,
        timestamp: START_MS + number * 5000,
        amount: number,
    }
}

impl Processor<i64, Amount> for Numbering {
    type Key = i64;
    type Value = Amount;

    fn init(&mut self, context: &mut Context) -> Result<(), BoxError> {
        Ok(context.schedule("beat", Schedule::stream_time(duration(INTERVAL_MS)))?)
    }

    fn process(
        &mut self,
        mut record: Record<i64, Amount>,
        context: &mut Context,
    ) -> Result<(), BoxError> {
        if record.key >= 0 {
            let row = numbered(
                record.key,
                self.counts.value(&record.key)?.unwrap_or_default().0 + 1,
            );
            (record.value, record.timestamp) = (Amount(row.amount), row.timestamp);
            self.counts.put(&record.key, record.value)?;
        }
        context.forward(record);
        Ok(())
    }

    fn punctuate(&mut self, _: &str, time: i64, _: &mut Context) -> Result<(), BoxError> {
        match self.beats.put(&0, time)? {
            Some(last) if last / INTERVAL_MS >= time / INTERVAL_MS => {
                Err(format!("a punctuation at {time} follows one at {last}").into())
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn numbering(draft: &mut Draft, above: Events) -> Option<Flow> {
    let (name, options) = (format!("{}-counts", draft.name), draft.store_options());
    let counts = draft.builder.key_value_store(&name, options);
    let (name, options) = (format!("{}-beats", draft.name), draft.store_options());
    let beats = draft.builder.key_value_store(&name, options);
    let make = |(counts, beats)| Numbering { counts, beats };
    let stream = above.by_key().process((&counts, &beats), make);
    let mut counts = BTreeMap::new();
    let number = |row: &Row| {
        let count = counts.entry(row.key).and_modify(|count| *count += 1);
        numbered(row.key, *count.or_insert(1))
    };
    let rows = above.rows.iter().map(number).collect();
    Some(Flow::Stream(Events {
        order: Order::OfEachKey,
        has_new_key: true,
        ..above.scrambled(stream, rows)
    }))
}

/// Keeps records in a store, and hands them on a few at a time when it is punctuated.
struct Batching {
    /// By their numbers and then their keys.
    waiting: KeyValueStore<i64, Amount>,
    count: KeyValueStore<i64, i64>,
    schedule: Schedule,
}

impl Processor<i64, Amount> for Batching {
    type Key = i64;
    type Value = Amount;

    fn init(&mut self, context: &mut Context) -> Result<(), BoxError> {
        Ok(context.schedule("flush", self.schedule)?)
    }

    fn process(
        &mut self,
        record: Record<i64, Amount>,
        context: &mut Context,
    ) -> Result<(), BoxError> {
        if record.key < 0 {
            context.forward(record);
            return Ok(());
        }
        let number = self.count.value(&0)?.unwrap_or(0);
        self.count.put(&0, number + 1)?;
        let (value, timestamp) = (record.value, record.timestamp);
        (self.waiting).put_stamped(&(number * KEYS + record.key), Stamped { value, timestamp })?;
        if number % 7 == 0 {
            context.request_commit();
        }
        Ok(())
    }

    fn punctuate(&mut self, _: &str, _: i64, context: &mut Context) -> Result<(), BoxError> {
        let rows = self.waiting.scan().take(2).collect::<Result<Vec<_>, _>>()?;
        if !rows.is_empty() {
            context.punctuate_again();
        }
        for row in rows {
            self.waiting.delete(&row.key)?;
            context.forward(Record::new(row.key % KEYS, row.value, row.timestamp));
        }
        Ok(())
    }
}

/// The runtime does not know what it holds, so only closers may move the clocks below it.
pub(super) fn batching(draft: &mut Draft, above: Events) -> Option<Flow> {
    if draft.closing != Closing::Closers {
        return None;
    }
    let (holds, schedule) = match one_more_hold(above.holds).filter(|_| draft.random.bool()) {
        Some(holds) => (holds, Schedule::stream_time(duration(INTERVAL_MS))),
        None => (above.holds, Schedule::wall_clock(duration(1000))),
    };
    let (name, options) = (format!("{}-waiting", draft.name), draft.store_options());
    let waiting = draft.builder.key_value_store(&name, options);
    let (name, options) = (format!("{}-count", draft.name), draft.store_options());
    let count = draft.builder.key_value_store(&name, options);
    let make = move |(waiting, count)| Batching {
        waiting,
        count,
        schedule,
    };
    let (stream, rows) = (
        above.by_key().process((&waiting, &count), make),
        above.rows.clone(),
    );
    Some(Flow::Stream(Events {
        order: above.order.min(Order::OfEachKey),
        has_new_key: true,
        holds,
        ..above.scrambled(stream, rows)
    }))
}
