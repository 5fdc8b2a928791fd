//! Joining two streams within a window of time.
//!
//! Each side keeps its records in a window store, under the key, the timestamp and a sequence number.
//! A record probes the other side's store and then enters its own. On a side that gives results
//! without a partner, a record that found none also waits in a queue, until a partner takes it out or
//! its window closes.

use std::ops::ControlFlow;
use std::sync::Arc;

use millbeck_state::{Layout, Stamped, Version, Window, WindowOrder};

use super::{Join, JoinKind};
use crate::codec::{Waiting, decode_key, encode_key};
use crate::failure::{Late, encode_value};
use crate::operators::clock::OperatorClock;
use crate::operators::time_queue::{BURST_ENTRIES, TimeQueue};
use crate::operators::{CellId, Context, Hooks, Inlet};
use crate::topology::{SharedStore, StoreSpec, Wiring};
use crate::{Codec, Data, DropReason, Record, Result};

const ORDER: WindowOrder = WindowOrder::Start;
/// A node's stores are the two buffers, and then the queues of the sides that have one.
const FIRST_QUEUE: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct StreamJoinRules {
    pub(crate) before_ms: i64,
    pub(crate) after_ms: i64,
    pub(crate) grace_ms: i64,
    pub(crate) is_eager: bool,
}

impl StreamJoinRules {
    /// The same window, as a record of the right side sees it.
    fn mirrored(self) -> Self {
        Self {
            before_ms: self.after_ms,
            after_ms: self.before_ms,
            ..self
        }
    }

    /// For how long after its timestamp a record can meet a partner that is on time.
    fn open_ms(self) -> i64 {
        self.after_ms.saturating_add(self.grace_ms)
    }

    fn buffer(self, suffix: &'static str) -> StoreSpec {
        // Both ends of a window are inclusive, which takes a millisecond more if `before` is zero.
        let retention_ms = self.open_ms().saturating_add(self.before_ms.max(1));
        let layout = Layout::Windowed {
            order: ORDER,
            retention_ms,
        };
        StoreSpec { suffix, layout }
    }

    pub(crate) fn stores(self, kind: JoinKind) -> Vec<StoreSpec> {
        let queue = |is_needed: bool, suffix| {
            let layout = Layout::KeyValue;
            (is_needed && !self.is_eager).then_some(StoreSpec { suffix, layout })
        };
        let mut stores = vec![self.buffer("-left"), self.mirrored().buffer("-right")];
        stores.extend(queue(kind.keeps_left(), "-left-unmatched"));
        stores.extend(queue(kind.keeps_right(), "-right-unmatched"));
        stores
    }
}

struct Side<V> {
    rules: StreamJoinRules,
    keeps_unmatched: bool,
    buffer: SharedStore<V>,
    unmatched: Option<TimeQueue<Waiting<V>>>,
}

/// What the two sides use alike.
struct Common<K, W> {
    keys: Arc<dyn Codec<K>>,
    next: Inlet<K, W>,
    /// Moved by every record.
    clock: OperatorClock,
    /// Moved only by records that can join. It is the one that releases unmatched records.
    release_clock: OperatorClock,
    sequence: CellId,
    key: Vec<u8>,
    matches: Vec<(W, i64)>,
}

pub(crate) struct StreamJoin<K, L, R, W> {
    join: Join<K, L, R, W>,
    left: Side<L>,
    right: Side<R>,
    common: Common<K, W>,
}

impl<K: Clone + 'static, L: Data, R: Data, W: Clone + 'static> StreamJoin<K, L, R, W> {
    pub(crate) fn wire(
        wiring: &mut Wiring<'_>,
        keys: Arc<dyn Codec<K>>,
        rules: StreamJoinRules,
        join: Join<K, L, R, W>,
    ) -> Result<()> {
        let operator = Self {
            left: Side::open(wiring, 0, rules, join.kind.keeps_left())?,
            right: Side::open(wiring, 1, rules.mirrored(), join.kind.keeps_right())?,
            join,
            common: Common {
                keys,
                next: wiring.next(),
                clock: OperatorClock::new(wiring, "join"),
                release_clock: OperatorClock::new(wiring, "release"),
                sequence: wiring.cell("sequence"),
                key: Vec::new(),
                matches: Vec::new(),
            },
        };
        let operator = wiring.add_hooks(operator);
        let shared = operator.clone();
        wiring.accept(1, move |context, record| {
            shared.borrow_mut().take_right(context, record)
        });
        wiring.accept(0, move |context, record| {
            operator.borrow_mut().take_left(context, record)
        });
        Ok(())
    }

    fn take_left(&mut self, context: &mut Context, record: Record<K, L>) -> Result<()> {
        let unjoinable = self.observe(context, &record)?;
        let join = |key: &K, left: &L, right: Option<&R>| self.join.apply(key, Some(left), right);
        match unjoinable {
            Some(reason) => self.common.turn_away(context, record, reason, join),
            None => (self.left).take(&mut self.right, &mut self.common, context, record, join),
        }
    }

    fn take_right(&mut self, context: &mut Context, record: Record<K, R>) -> Result<()> {
        let unjoinable = self.observe(context, &record)?;
        let join = |key: &K, right: &R, left: Option<&L>| self.join.apply(key, left, Some(right));
        match unjoinable {
            Some(reason) => self.common.turn_away(context, record, reason, join),
            None => (self.right).take(&mut self.left, &mut self.common, context, record, join),
        }
    }

    /// Moves time and encodes the key. Returns why the record can have no partner, if so.
    fn observe<V: Data>(
        &mut self,
        context: &mut Context,
        record: &Record<K, V>,
    ) -> Result<Option<DropReason>> {
        let common = &mut self.common;
        let time = common.clock.observe_joined(context, record.timestamp);
        if record.value.is_null() {
            return Ok(Some(DropReason::NullValue));
        }
        if encode_key(&*common.keys, &record.key, &mut common.key)?.is_none() {
            return Ok(Some(DropReason::NullKey));
        }
        if record.timestamp >= time {
            common
                .release_clock
                .observe_joined(context, record.timestamp);
            self.release(context)?;
        }
        Ok(None)
    }

    /// Emits the unmatched records of closed windows by timestamp, the right side's first on a tie.
    fn release(&mut self, context: &mut Context) -> Result<()> {
        let time = self.common.release_clock.observe_joined(context, i64::MIN);
        let mut room = BURST_ENTRIES;
        loop {
            let (left, right) = (self.left.first_due(time), self.right.first_due(time));
            if left.is_none() && right.is_none() {
                return Ok(());
            }
            if room == 0 {
                context.resume_later();
                return Ok(());
            }
            let (left, right) = (left.unwrap_or(i64::MAX), right.unwrap_or(i64::MAX));
            room -= if left < right {
                let due = self.left.take_due(time, right - 1, room)?;
                let pad = |key: &K, value: &L| self.join.apply(key, Some(value), None);
                context.releasing(|context| self.common.emit_unmatched(context, due, pad))?
            } else {
                let due = self.right.take_due(time, left, room)?;
                let pad = |key: &K, value: &R| self.join.apply(key, None, Some(value));
                context.releasing(|context| self.common.emit_unmatched(context, due, pad))?
            };
        }
    }
}

type Due<V> = Vec<(Vec<u8>, Stamped<Waiting<V>>)>;

impl<V: Data> Side<V> {
    fn open(
        wiring: &mut Wiring<'_>,
        side: usize,
        rules: StreamJoinRules,
        keeps_unmatched: bool,
    ) -> Result<Self> {
        let mut unmatched = None;
        if keeps_unmatched && !rules.is_eager {
            unmatched = Some(TimeQueue::new(
                wiring.store(wiring.id(), FIRST_QUEUE + side)?,
            ));
        }
        Ok(Self {
            rules,
            keeps_unmatched,
            buffer: wiring.store(wiring.id(), side)?,
            unmatched,
        })
    }

    /// Joins a record, whose key is in `common`, to its partners, and keeps it for those to come.
    fn take<K: Clone + 'static, O: Data, W>(
        &mut self,
        other: &mut Side<O>,
        common: &mut Common<K, W>,
        context: &mut Context,
        record: Record<K, V>,
        join: impl Fn(&K, &V, Option<&O>) -> Option<W>,
    ) -> Result<()> {
        let timestamp = record.timestamp;
        let window = Window {
            start: timestamp.saturating_sub(self.rules.before_ms),
            end: timestamp.saturating_add(self.rules.after_ms),
        };
        let mut is_unmatched = true;
        let mut add_result = |context: &mut Context, partner: Option<&O>, time| {
            let joined =
                context.attempt_for_row(|| Ok(join(&record.key, &record.value, partner)))?;
            // A pair whose function failed, and was skipped, is still a pair.
            let is_pair = !matches!(joined, Some(None));
            common
                .matches
                .extend(joined.flatten().map(|value| (value, time)));
            Ok(is_pair)
        };
        other.probe(&common.key, window, |partner| {
            let time = timestamp.max(partner.timestamp);
            add_result(context, Some(&partner.value), time)
                .inspect(|is_pair| is_unmatched &= !is_pair)
        })?;

        context.cells[common.sequence] += 1;
        let place = Window {
            start: timestamp,
            end: context.cells[common.sequence],
        };
        ORDER.encode_key(&mut common.key, 0, place);
        if is_unmatched && self.keeps_unmatched {
            match &mut self.unmatched {
                Some(queue) if window.end >= common.clock.observe_joined(context, i64::MIN) => {
                    let waiting = Waiting {
                        value: record.value.clone(),
                        headers: record.headers.clone(),
                    };
                    queue.set(timestamp, &common.key, Some(waiting))?;
                }
                _ => add_result(context, None, timestamp).map(drop)?,
            }
        }

        let mut buffer = self.buffer.borrow_mut();
        if buffer.admit(&common.key, context.join_limit)? {
            let value = record.value;
            buffer.put(&common.key, Some(Stamped { value, timestamp }))?;
        } else if is_unmatched && !self.keeps_unmatched {
            context.drop_late(Some(Late {
                key: &ORDER.decode_key(&common.key)?.0,
                value: &|| encode_value(&record.value),
                timestamp,
                headers: &record.headers,
            }))?;
        }
        drop(buffer);
        for (value, timestamp) in common.matches.drain(..) {
            let result = Record {
                key: record.key.clone(),
                value,
                timestamp,
                headers: record.headers.clone(),
            };
            (common.next)(context, result)?;
        }
        Ok(())
    }

    /// Shows each record of a key within `window`, oldest first. Those that `show` takes as partners
    /// are then no longer unmatched.
    fn probe(
        &mut self,
        key: &[u8],
        window: Window,
        mut show: impl FnMut(&Stamped<V>) -> Result<bool>,
    ) -> Result<()> {
        let range = ORDER.range_of(key, window.start..=window.end);
        let mut outcome = Ok(None);
        let mut buffer = self.buffer.borrow_mut();
        buffer.scan(&range, Version::Current, |stored, row| {
            match show(row) {
                Ok(true) => {}
                Ok(false) => return ControlFlow::Continue(()),
                Err(error) => {
                    outcome = Err(error);
                    return ControlFlow::Break(());
                }
            }
            let queue = self.unmatched.as_mut();
            if let Some(queue) = queue.filter(|queue| queue.is_due(row.timestamp)) {
                outcome = queue.set(row.timestamp, stored, None);
            }
            match outcome {
                Ok(_) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            }
        })?;
        outcome.map(drop)
    }

    /// The greatest timestamp of a record whose window is closed at `time`.
    fn closed(&self, time: i64) -> i64 {
        time.saturating_sub(self.rules.open_ms()).saturating_sub(1)
    }

    fn least_waiting(&self) -> Option<i64> {
        self.unmatched.as_ref()?.least_time()
    }

    fn closing_time(&mut self) -> Result<Option<i64>> {
        let queue = self.unmatched.as_mut();
        let last = queue.map_or(Ok(None), TimeQueue::greatest_time)?;
        Ok(last.map(|last| last.saturating_add(self.rules.open_ms()).saturating_add(1)))
    }

    fn first_due(&self, time: i64) -> Option<i64> {
        self.least_waiting()
            .filter(|&least| least <= self.closed(time))
    }

    fn take_due(&mut self, time: i64, until: i64, limit: usize) -> Result<Due<V>> {
        let until = until.min(self.closed(time));
        let queue = self.unmatched.as_mut();
        queue.map_or(Ok(Vec::new()), |queue| queue.take_until(until, limit))
    }
}

impl<K: 'static, W> Common<K, W> {
    /// A record with a null key gives a result if its side needs no partner, and any other is dropped.
    fn turn_away<V, O>(
        &mut self,
        context: &mut Context,
        record: Record<K, V>,
        reason: DropReason,
        join: impl Fn(&K, &V, Option<&O>) -> Option<W>,
    ) -> Result<()> {
        let pad =
            || (reason == DropReason::NullKey).then(|| join(&record.key, &record.value, None));
        match context.attempt(|_| Ok(pad().flatten()))? {
            Some(Some(value)) => (self.next)(context, record.map_value(|_, _| value)),
            Some(None) => context.drop_record(reason),
            None => Ok(()),
        }
    }

    /// Returns how many they were.
    fn emit_unmatched<V>(
        &mut self,
        context: &mut Context,
        due: Due<V>,
        pad: impl Fn(&K, &V) -> Option<W>,
    ) -> Result<usize> {
        let count = due.len();
        for (stored, row) in due {
            let key = decode_key(&*self.keys, &ORDER.decode_key(&stored)?.0)?;
            let Some(value) = context.compute(|| pad(&key, &row.value.value))? else {
                continue;
            };
            let result = Record {
                key,
                value,
                timestamp: row.timestamp,
                headers: row.value.headers,
            };
            (self.next)(context, result)?;
        }
        Ok(count)
    }
}

impl<K: Clone + 'static, L: Data, R: Data, W: Clone + 'static> Hooks for StreamJoin<K, L, R, W> {
    fn on_time(&mut self, context: &mut Context) -> Result<()> {
        self.release(context)
    }

    fn held_timestamp(&self) -> Option<i64> {
        let sides = [self.left.least_waiting(), self.right.least_waiting()];
        sides.into_iter().flatten().min()
    }

    fn closing_time(&mut self) -> Result<Option<i64>> {
        Ok(self.left.closing_time()?.max(self.right.closing_time()?))
    }
}
