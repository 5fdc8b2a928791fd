//! What every kind of window shares: a clock, a store, and when results come out.

use std::sync::Arc;

use millbeck_log::Headers;
use millbeck_state::{Stamped, Window, WindowOrder};

use super::clock::OperatorClock;
use super::time_queue::{BURST_ENTRIES, TimeQueue};
use super::{Addition, Aggregator, Context, Hooks, Slices, TableWriter};
use crate::codec::{Codec, Data, StoredWindowCodec, decode_key, encode_key};
use crate::record::Change;
use crate::topology::Wiring;
use crate::{DropReason, Record, Result, Windowed};

/// The place of the closing queue among the stores of a node that emits final results.
pub(crate) const CLOSING_STORE: usize = 1;
/// That of the slices, if the windows are put together from them.
pub(crate) const SLICE_STORE: usize = 2;

/// Which of a window's results come out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Emits {
    Updates,
    Final,
    /// The final one, unless the record that closes the window also expires it.
    FinalIfRetained,
}

impl Emits {
    pub(crate) fn is_final(self) -> bool {
        self != Self::Updates
    }
}

#[derive(Clone, Copy)]
pub(crate) struct WindowRules {
    pub(crate) order: WindowOrder,
    /// A window is closed once the clock is this far past its end.
    pub(crate) closes_after_ms: i64,
    /// How far before its window's end a result's timestamp can lie.
    pub(crate) span_ms: i64,
    pub(crate) emits: Emits,
    /// Each record's time is that at which it is aggregated.
    pub(crate) by_wall_clock: bool,
}

pub(crate) struct WindowResults<K, A> {
    pub(super) table: TableWriter<Windowed<K>, A>,
    rules: WindowRules,
    /// The windows that have yet to be emitted, by their ends, if only final results are.
    closing: Option<TimeQueue<()>>,
    pub(super) slices: Option<Slices<K, A>>,
    pub(super) may_be_torn: bool,
    clock: OperatorClock,
    stored_key: Vec<u8>,
}

impl<K: Clone + 'static, A: Data> WindowResults<K, A> {
    fn new(wiring: &mut Wiring<'_>, keys: Arc<dyn Codec<K>>, rules: WindowRules) -> Result<Self> {
        let store_keys = Arc::new(StoredWindowCodec {
            inner: keys,
            order: rules.order,
        });
        let mut table = TableWriter::new(wiring, store_keys)?;
        let mut closing = None;
        if rules.emits.is_final() {
            table.emission = None;
            closing = Some(TimeQueue::new(wiring.store(wiring.id(), CLOSING_STORE)?));
        }
        Ok(Self {
            table,
            rules,
            closing,
            slices: None,
            may_be_torn: wiring.may_be_torn(),
            clock: OperatorClock::new(wiring, "windows"),
            stored_key: Vec::new(),
        })
    }

    /// Moves the clock, as far as it may go. Returns the greatest end that a closed window has.
    pub(super) fn observe(&self, context: &mut Context, timestamp: i64) -> i64 {
        self.clock
            .observe(context, timestamp)
            .saturating_sub(self.rules.closes_after_ms)
    }

    /// The aggregate of a window.
    pub(super) fn copy_of(&mut self, place: (&[u8], Window)) -> Result<Option<A>> {
        write_stored_key(&mut self.stored_key, self.rules.order, place);
        let mut store = self.table.store.borrow_mut();
        Ok(store.get(&self.stored_key)?.map(|row| row.value.clone()))
    }

    /// Changes the row of a window. `key` is the encoded plain key.
    pub(super) fn write(
        &mut self,
        context: &mut Context,
        (key, window): (&[u8], Window),
        cause: (i64, &Headers),
        change: impl FnOnce(&mut Option<Stamped<A>>) -> Result<()>,
    ) -> Result<()> {
        let stored = &mut self.stored_key;
        write_stored_key(stored, self.rules.order, (key, window));
        let (mut existed, mut exists) = (false, false);
        self.table.write(context, stored, cause, |row| {
            let had_row = row.is_some();
            change(row).map(|()| (existed, exists) = (had_row, row.is_some()))
        })?;
        match &mut self.closing {
            Some(closing) if existed != exists => closing
                .set(window.end, stored, exists.then_some(()))
                .map(drop),
            Some(closing) if exists && self.may_be_torn => closing.ensure(window.end, stored),
            _ => Ok(()),
        }
    }

    /// The aggregation's time.
    pub(super) fn now(&self, context: &mut Context) -> i64 {
        self.clock.now(context)
    }

    /// Moves the clock to the wall clock's time, unless that has been set back. Returns the time.
    fn follow_wall_clock(&self, context: &mut Context) -> i64 {
        self.clock.move_to(&mut context.cells, context.now_ms);
        self.now(context)
    }

    /// The time at which the first of the windows that wait may close.
    fn next_closing(&self) -> Option<i64> {
        let least_end = self.closing.as_ref()?.least_time()?;
        Some(least_end.saturating_add(self.rules.closes_after_ms))
    }

    fn wake_at_next_closing(&self, context: &mut Context) {
        if let Some(due_ms) = self.next_closing() {
            context.wake_at(due_ms);
        }
    }

    /// Emits the windows that have closed, and then lets those before `newest` age in the store.
    pub(super) fn finish(
        &mut self,
        context: &mut Context,
        newest: i64,
        headers: &Headers,
    ) -> Result<()> {
        let newest = newest.min(self.now(context));
        if self.rules.emits == Emits::FinalIfRetained {
            // Kafka Streams looks a millisecond further back for these than for a query.
            let mut store = self.table.store.borrow_mut();
            store.advance_clock(newest.saturating_sub(1));
        }
        // In this order, because a jump in time must not expire a window before it has been emitted.
        if self.emit_closed(context, headers)? {
            self.table.store.borrow_mut().advance_clock(newest);
            if let Some(slices) = &self.slices {
                slices.store.borrow_mut().advance_clock(newest);
            }
        }
        Ok(())
    }

    /// Has a window emitted when it closes, unless it is already waiting for that.
    pub(super) fn await_closing(&mut self, (key, window): (&[u8], Window)) -> Result<()> {
        write_stored_key(&mut self.stored_key, self.rules.order, (key, window));
        let closing = self.closing.as_mut();
        closing.map_or(Ok(()), |queue| queue.ensure(window.end, &self.stored_key))
    }

    /// Returns whether all of them have been emitted.
    pub(super) fn emit_closed(&mut self, context: &mut Context, headers: &Headers) -> Result<bool> {
        let (closed, mut room) = (self.observe(context, i64::MIN), BURST_ENTRIES);
        while let Some(closing) = &mut self.closing
            && let Some(least_end) = closing.least_time().filter(|&end| end <= closed)
        {
            if room == 0 {
                context.resume_later();
                return Ok(false);
            }
            // A window of slices queues the next, which must come out before any that end later.
            let until = if self.slices.is_some() {
                least_end
            } else {
                closed
            };
            for (stored, _) in closing.take_until(until, room)? {
                room -= 1;
                self.assemble(context, &stored)?;
                self.emit(context, &stored, headers)?;
            }
        }
        Ok(true)
    }

    /// Gives a window the row that its slices come to, if it is made of slices.
    fn assemble(&mut self, context: &mut Context, stored: &[u8]) -> Result<()> {
        let Some(slices) = &self.slices else {
            return Ok(());
        };
        let (key, window) = self.rules.order.decode_key(stored)?;
        let (row, next) = slices.assemble(context, (&key, window))?;
        let mut store = self.table.store.borrow_mut();
        // Only a commit that landed in part leaves a window waiting that has expired.
        if store.admit(stored, i64::MIN)? {
            store.put(stored, row)?;
        }
        drop(store);
        next.map_or(Ok(()), |next| self.await_closing((&key, next)))
    }

    fn emit(&mut self, context: &mut Context, stored: &[u8], headers: &Headers) -> Result<()> {
        let row = self.table.store.borrow_mut().get(stored)?.cloned();
        let Some(Stamped { value, timestamp }) = row else {
            // It has expired, or else only the queue's part of a commit has landed.
            if self.rules.emits == Emits::FinalIfRetained {
                context.releasing(|context| context.drop_late(None))?;
            }
            return Ok(());
        };
        let record = Record {
            key: decode_key(&*self.table.store_keys, stored)?,
            value: Change::between(None, Some(value)),
            timestamp,
            headers: headers.clone(),
        };
        context.releasing(|context| (self.table.next)(context, record))
    }
}

pub(super) fn write_stored_key(
    stored: &mut Vec<u8>,
    order: WindowOrder,
    (key, window): (&[u8], Window),
) {
    stored.clear();
    stored.extend_from_slice(key);
    order.encode_key(stored, 0, window);
}

/// The part of an aggregation that differs between kinds of windows.
pub(crate) trait Windowing<K, A> {
    /// Adds a record, whose key is `key` when encoded, to its windows.
    fn add(
        &mut self,
        results: &mut WindowResults<K, A>,
        context: &mut Context,
        key: &[u8],
        record: &Addition<'_, K, A>,
    ) -> Result<()>;
}

pub(crate) struct WindowAggregate<K, A, W> {
    windowing: W,
    results: WindowResults<K, A>,
    keys: Arc<dyn Codec<K>>,
    key: Vec<u8>,
}

impl<K: Clone + 'static, A: Data, W> WindowAggregate<K, A, W> {
    pub(crate) fn new(
        wiring: &mut Wiring<'_>,
        keys: Arc<dyn Codec<K>>,
        rules: WindowRules,
        windowing: W,
    ) -> Result<Self> {
        Ok(Self {
            windowing,
            results: WindowResults::new(wiring, keys.clone(), rules)?,
            keys,
            key: Vec::new(),
        })
    }

    pub(crate) fn with_slices(mut self, slices: Option<Slices<K, A>>) -> Self {
        self.results.slices = slices;
        self
    }
}

impl<K: Clone + 'static, A: Data, W: Windowing<K, A>> Aggregator<K, A>
    for WindowAggregate<K, A, W>
{
    fn add(&mut self, context: &mut Context, record: &Addition<'_, K, A>) -> Result<()> {
        let Some(key) = encode_key(&*self.keys, record.key, &mut self.key)? else {
            return context.drop_record(DropReason::NullKey);
        };
        let results = &mut self.results;
        if !results.rules.by_wall_clock {
            return self.windowing.add(results, context, key, record);
        }
        let record = Addition {
            timestamp: results.follow_wall_clock(context),
            ..*record
        };
        self.windowing.add(results, context, key, &record)?;
        results.wake_at_next_closing(context);
        Ok(())
    }
}

impl<K: Clone + 'static, A: Data, W> Hooks for WindowAggregate<K, A, W> {
    fn on_time(&mut self, context: &mut Context) -> Result<()> {
        let results = &mut self.results;
        let by_wall_clock = results.rules.by_wall_clock;
        // Not otherwise, since a clock that moves is a change to commit.
        if by_wall_clock
            && results
                .next_closing()
                .is_some_and(|due| due <= context.now_ms)
        {
            results.follow_wall_clock(context);
        }
        results.emit_closed(context, &Headers::default())?;
        if by_wall_clock {
            results.wake_at_next_closing(context);
        }
        Ok(())
    }

    fn before_commit(&mut self, context: &mut Context) -> Result<()> {
        self.results.table.flush(context)
    }

    fn held_timestamp(&self) -> Option<i64> {
        let least_end = self.results.closing.as_ref()?.least_time()?;
        Some(least_end.saturating_sub(self.results.rules.span_ms))
    }

    fn closing_time(&mut self) -> Result<Option<i64>> {
        let closing = self.results.closing.as_mut();
        let last_end = closing.map_or(Ok(None), TimeQueue::greatest_time)?;
        Ok(last_end.map(|end| end.saturating_add(self.results.rules.closes_after_ms)))
    }
}
