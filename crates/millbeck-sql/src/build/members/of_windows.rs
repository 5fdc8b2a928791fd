//! `DISTINCT` in windows, with one row for a value however many windows overlap.
//!
//! Time is cut into periods that are no longer than any window, and each has the first and last time
//! at which a value was seen in it. A window cannot lie inside a period, so if it has any of a period's
//! sightings it has one of those two. Hence it has had a record's value exactly if it has the nearest
//! of those times before the record, or the nearest after. The aggregate is told both.

use std::sync::Arc;

use millbeck::{BoxError, Data, FixedKey, Processor, ProcessorContext, Record, WindowStore};
use millbeck_formats::Value;

use super::{begin_key, calls, end_key, value_of};
use crate::build::data::{Key, Values};
use crate::plan::steps::Aggregation;

pub(super) struct Sightings {
    step: Arc<Aggregation>,
    period_ms: i64,
    /// No window is longer.
    longest_ms: i64,
    seen: WindowStore<Vec<u8>, Span>,
    key: Vec<u8>,
}

/// The first and last sightings in a period, each in eight big-endian bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    first: i64,
    last: i64,
}

impl Data for Span {
    const ENCODING: Option<&'static str> = Some("sightings-0");

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        self.first.encode(out)?;
        self.last.encode(out)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        let (first, last) = bytes.split_at(bytes.len() / 2);
        Ok(Self {
            first: i64::decode(first)?,
            last: i64::decode(last)?,
        })
    }

    fn heap_bytes(&self) -> Option<usize> {
        Some(0)
    }
}

impl Sightings {
    pub(super) fn new(
        step: &Arc<Aggregation>,
        (period_ms, longest_ms): (i64, i64),
        seen: WindowStore<Vec<u8>, Span>,
    ) -> Self {
        Self {
            step: Arc::clone(step),
            period_ms,
            longest_ms,
            seen,
            key: Vec::new(),
        }
    }

    /// Notes a sighting of the value in `key`, and returns the nearest known before and after it.
    fn sight(&self, time: i64) -> millbeck::Result<[Option<i64>; 2]> {
        let (own, reach) = (time / self.period_ms, self.longest_ms - 1);
        let fetch = |period: i64| self.seen.fetch(&self.key, period * self.period_ms);
        let span = fetch(own)?;
        let ends = span.iter().flat_map(|span| [span.first, span.last]);
        let mut before = ends.clone().filter(|end| *end <= time).max();
        let mut after = ends.filter(|end| *end >= time).min();
        let mut earlier = ((time - reach).max(0) / self.period_ms..own).rev();
        while let (None, Some(period)) = (before, earlier.next()) {
            before = fetch(period)?.map(|span| span.last);
        }
        let mut later = (own..=time.saturating_add(reach) / self.period_ms).skip(1);
        while let (None, Some(period)) = (after, later.next()) {
            after = fetch(period)?.map(|span| span.first);
        }
        let widened = Span {
            first: span.map_or(time, |span| span.first.min(time)),
            last: span.map_or(time, |span| span.last.max(time)),
        };
        // A record that is past retention is late for every window, and the aggregate counts that.
        let start = own * self.period_ms;
        if span != Some(widened) && (span.is_some() || self.seen.retains(start)?) {
            self.seen.put(&self.key, start, widened)?;
        }
        Ok([before, after])
    }
}

impl Processor<FixedKey<Key>, Values> for Sightings {
    type Key = FixedKey<Key>;
    type Value = Values;

    fn process(
        &mut self,
        mut record: Record<Self::Key, Values>,
        context: &mut ProcessorContext<'_, Self::Key, Values>,
    ) -> Result<(), BoxError> {
        let (Values(arguments), time) = (&mut record.value, record.timestamp);
        // The aggregate drops a record with a null key, and counts it.
        for (number, call, _) in calls(&self.step).filter(|_| !record.key.is_null()) {
            let Some(value) = value_of(call, arguments) else {
                continue;
            };
            begin_key(&mut self.key, &*record.key, number)?;
            end_key(&mut self.key, value, false);
            let [before, after] = self.sight(time)?;
            let places = &mut arguments[call.arguments.start + 1..];
            for (place, time) in places.iter_mut().zip([Some(time), before, after]) {
                *place = time.map_or(Value::Null, Value::BigInt);
            }
        }
        context.forward(record);
        Ok(())
    }
}
