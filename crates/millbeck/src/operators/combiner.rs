//! Adding records up before their shuffle, so that one record crosses it for each key and commit.
//!
//! Parts go out in the order of their first records, and all go before a record that would close a window
//! of theirs. So the aggregation below finds just the same ones late as if they had come one by one.

use std::sync::Arc;

use indexmap::IndexMap;
use millbeck_state::{BoxError, Window};
use smallvec::SmallVec;

use super::{Context, Hooks, Inlet};
use crate::codec::{Codec, Data, Part, encode_key};
use crate::failure::catching;
use crate::time::millis;
use crate::{Error, Record, Result, TimeWindows, Windows};

/// Few enough to stay in the processor's cache. The simulation has far fewer keys.
const MAX_PARTS: usize = if cfg!(test) { 8 } else { 4096 };
/// Of the records that it has taken, as they would have been written, and of new aggregates. A key counts once.
const MAX_ROUND_BYTES: usize = 1 << 20;
/// One value in this many is measured, and stands for the others. It is prime, in case kinds take turns.
const SAMPLE_INTERVAL: usize = 17;
/// A round pays if it saves at least one record in this many.
const WORTHWHILE_SAVING: usize = 8;
/// After a round that has not paid, this many times its records go straight through.
const REST_ROUNDS: usize = 16;

/// An encoded key, and then the start of a slice of time.
type Group = SmallVec<[u8; 32]>;

type Add<K, V, A> = dyn Fn(&K, &V, &mut A) -> Result<(), BoxError> + Send + Sync;

/// The user's functions.
#[derive(Clone)]
pub(crate) struct Adder<K, V, A> {
    pub(crate) initial: Arc<dyn Fn() -> A + Send + Sync>,
    pub(crate) add: Arc<Add<K, V, A>>,
}

impl<K, V, A: Data> Adder<K, V, A> {
    /// A null aggregate is no row, so the next record starts afresh.
    #[inline]
    fn add_to(&self, aggregate: &mut A, key: &K, value: &V) -> Result<()> {
        if aggregate.is_null() {
            *aggregate = (self.initial)();
        }
        (self.add)(key, value, aggregate).map_err(Error::function("aggregate"))
    }

    fn begin_with(&self, pair: [(&K, &V); 2]) -> Result<A> {
        let mut aggregate = (self.initial)();
        for (key, value) in pair {
            self.add_to(&mut aggregate, key, value)?;
        }
        Ok(aggregate)
    }
}

/// A value that cannot be encoded is reported if it ever has to be.
#[inline]
fn encoded_bytes(value: &impl Data, scratch: &mut Vec<u8>) -> usize {
    let before = scratch.len();
    let bytes = value.encode(scratch).map_or(0, |()| scratch.len() - before);
    scratch.truncate(before);
    bytes
}

/// A stretch of time whose records all fall into the same windows.
#[derive(Clone, Copy)]
struct Slice {
    span: Window,
    /// The time at which the first of those windows closes.
    closes_at: i64,
}

impl Slice {
    const ALL_TIME: Self = Self {
        span: Window {
            start: 0,
            end: i64::MAX,
        },
        closes_at: i64::MAX,
    };

    fn of(windows: Option<&TimeWindows>, timestamp: i64) -> Self {
        windows.map_or(Self::ALL_TIME, |windows| Self {
            span: windows.slice_of(timestamp),
            closes_at: (windows.first_and_last(timestamp).0.end)
                .saturating_add(millis(windows.grace())),
        })
    }
}

/// What it has taken since it last forwarded all that it held.
struct Round {
    records: usize,
    bytes: usize,
    /// The earliest of its slices'.
    closes_at: i64,
}

impl Round {
    const NEW: Self = Self {
        records: 0,
        bytes: 0,
        closes_at: i64::MAX,
    };
}

pub(crate) struct Combiner<K, V, A> {
    keys: Arc<dyn Codec<K>>,
    adder: Adder<K, V, A>,
    windows: Option<TimeWindows>,
    next: Inlet<K, Part<V, A>>,
    /// In the order of their first records.
    parts: IndexMap<Group, Record<K, Part<V, A>>, foldhash::fast::RandomState>,
    round: Round,
    /// That of the last record, which the next is likely to share.
    slice: Slice,
    records_to_pass: usize,
    scratch: Vec<u8>,
}

impl<K: 'static, V: Data, A: Data> Combiner<K, V, A> {
    pub(crate) fn new(
        keys: Arc<dyn Codec<K>>,
        adder: Adder<K, V, A>,
        windows: Option<TimeWindows>,
        next: Inlet<K, Part<V, A>>,
    ) -> Self {
        Self {
            keys,
            adder,
            windows,
            next,
            parts: IndexMap::default(),
            round: Round::NEW,
            slice: Slice::of(windows.as_ref(), 0),
            records_to_pass: 0,
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn take(&mut self, context: &mut Context, record: Record<K, V>) -> Result<()> {
        let timestamp = record.timestamp;
        // What is odd is for those below to judge, in its turn.
        if self.records_to_pass > 0 || record.value.is_null() || timestamp < 0 {
            self.records_to_pass = self.records_to_pass.saturating_sub(1);
            self.flush(context)?;
            return (self.next)(context, alone(record));
        }
        if !(self.slice.span.start..self.slice.span.end).contains(&timestamp) {
            self.slice = Slice::of(self.windows.as_ref(), timestamp);
        }
        if timestamp >= self.round.closes_at {
            self.flush(context)?;
        }
        if encode_key(&*self.keys, &record.key, &mut self.scratch)?.is_none() {
            return (self.next)(context, alone(record));
        }
        (self.scratch).extend_from_slice(&self.slice.span.start.to_ne_bytes());
        self.count(&record);
        if let Some(held) = self.parts.get_mut(self.scratch.as_slice()) {
            match &mut held.value {
                Part::One(first) => {
                    let pair = [(&held.key, &*first), (&record.key, &record.value)];
                    let Ok(aggregate) = catching(|| self.adder.begin_with(pair)) else {
                        // Either may be to blame. One by one, the right one fails below, and is named.
                        self.flush(context)?;
                        return (self.next)(context, alone(record));
                    };
                    self.round.bytes += (aggregate.heap_bytes())
                        .unwrap_or_else(|| encoded_bytes(&aggregate, &mut self.scratch));
                    let records = 2;
                    held.value = Part::Several { records, aggregate };
                }
                Part::Several { records, aggregate } => {
                    self.adder.add_to(aggregate, &record.key, &record.value)?;
                    *records += 1;
                }
            }
            // As in a table's row, the greatest timestamp and the last headers are kept.
            (held.timestamp, held.headers) = (held.timestamp.max(timestamp), record.headers);
        } else {
            let group = Group::from_slice(&self.scratch);
            self.round.bytes += group.len();
            self.parts.insert(group, alone(record));
        }
        if self.parts.len() >= MAX_PARTS || self.round.bytes >= MAX_ROUND_BYTES {
            self.flush(context)?;
        }
        Ok(())
    }

    #[inline]
    fn count(&mut self, record: &Record<K, V>) {
        let round = &mut self.round;
        if round.records.is_multiple_of(SAMPLE_INTERVAL) {
            round.bytes += SAMPLE_INTERVAL * (1 + encoded_bytes(&record.value, &mut self.scratch));
        }
        round.records += 1;
        round.bytes += record.headers.as_raw().encoded_len();
        round.closes_at = round.closes_at.min(self.slice.closes_at);
    }

    #[inline]
    fn flush(&mut self, context: &mut Context) -> Result<()> {
        match self.parts.is_empty() {
            true => Ok(()),
            false => self.end_round(context),
        }
    }

    fn end_round(&mut self, context: &mut Context) -> Result<()> {
        let records = std::mem::replace(&mut self.round, Round::NEW).records;
        // A short round says little about how often keys come again.
        if records >= MAX_PARTS / 4 && (records - self.parts.len()) * WORTHWHILE_SAVING < records {
            self.records_to_pass = records * REST_ROUNDS;
        }
        let mut parts = self.parts.drain(..);
        parts.try_for_each(|(_, part)| (self.next)(context, part))
    }
}

/// A record that goes through the shuffle as it is.
#[inline]
pub(crate) fn alone<K, V, A>(record: Record<K, V>) -> Record<K, Part<V, A>> {
    record.map_value(|_, value| Part::One(value))
}

impl<K: 'static, V: Data, A: Data> Hooks for Combiner<K, V, A> {
    fn before_commit(&mut self, context: &mut Context) -> Result<()> {
        let room = 4 * self.parts.len();
        self.flush(context)?;
        // What a backlog needed must not stay with a task that is idle.
        self.parts.shrink_to(room);
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.parts.len() * size_of::<(Group, Record<K, Part<V, A>>)>() + self.round.bytes
    }
}
