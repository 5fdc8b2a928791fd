//! What every kind of window shares: a clock, a store, and when results come out.

use std::sync::Arc;

use millbeck_log::Headers;
use millbeck_state::{Stamped, Window, WindowOrder};

use super::clock::OperatorClock;
use super::time_queue::{BURST_ENTRIES, TimeQueue};
use super::{Context, Hooks, TableWriter};
use crate::codec::{Codec, Data, StoredWindowCodec, decode_key};
use crate::record::Change;
use crate::topology::Wiring;
use crate::{Record, Result, Windowed};

/// The place of the closing queue among the stores of a node that emits final results.
pub(crate) const CLOSING_STORE: usize = 1;

#[derive(Clone, Copy)]
pub(crate) struct WindowRules {
    pub(crate) order: WindowOrder,
    /// A window is closed once the clock is this far past its end.
    pub(crate) closes_after_ms: i64,
    /// How far before its window's end a result's timestamp can lie.
    pub(crate) span_ms: i64,
    pub(crate) emit_final: bool,
}

pub(crate) struct WindowResults<K, A> {
    pub(super) keys: Arc<dyn Codec<K>>,
    pub(super) table: TableWriter<Windowed<K>, A>,
    rules: WindowRules,
    /// The windows that have yet to be emitted, by their ends, if only final results are.
    closing: Option<TimeQueue<()>>,
    clock: OperatorClock,
}

impl<K: Clone + 'static, A: Data> WindowResults<K, A> {
    pub(crate) fn new(
        wiring: &mut Wiring<'_>,
        keys: Arc<dyn Codec<K>>,
        rules: WindowRules,
    ) -> Result<Self> {
        let store_keys = Arc::new(StoredWindowCodec {
            inner: keys.clone(),
            order: rules.order,
        });
        let mut table = TableWriter::new(wiring, store_keys)?;
        let mut closing = None;
        if rules.emit_final {
            table.emission = None;
            closing = Some(TimeQueue::new(wiring.store(wiring.id(), CLOSING_STORE)?));
        }
        Ok(Self {
            keys,
            table,
            rules,
            closing,
            clock: OperatorClock::new(wiring, "windows"),
        })
    }

    /// Moves the clock, as far as it may go. Returns the greatest end that a closed window has.
    pub(super) fn observe(&self, context: &mut Context, timestamp: i64) -> i64 {
        self.clock
            .observe(context, timestamp)
            .saturating_sub(self.rules.closes_after_ms)
    }

    /// Changes the row of a window. `key` is the encoded plain key, and `stored` a buffer to reuse.
    pub(super) fn write(
        &mut self,
        context: &mut Context,
        (key, window): (&[u8], Window),
        stored: &mut Vec<u8>,
        cause: (i64, &Headers),
        change: impl FnOnce(&mut Option<Stamped<A>>) -> Result<()>,
    ) -> Result<()> {
        stored.clear();
        stored.extend_from_slice(key);
        self.rules.order.encode_key(stored, 0, window);
        let (mut existed, mut exists) = (false, false);
        self.table.write(context, stored, cause, |row| {
            existed = row.is_some();
            change(row).map(|()| exists = row.is_some())
        })?;
        match &mut self.closing {
            Some(closing) if existed != exists => closing
                .set(window.end, stored, exists.then_some(()))
                .map(drop),
            _ => Ok(()),
        }
    }

    /// Emits the windows that have closed, and then lets those before `newest` age in the store.
    pub(super) fn finish(
        &mut self,
        context: &mut Context,
        newest: i64,
        headers: &Headers,
    ) -> Result<()> {
        // In this order, because a jump in time must not expire a window before it has been emitted.
        if self.emit_closed(context, headers)? {
            self.table
                .store
                .borrow_mut()
                .advance_clock(newest.min(self.clock.now(context)));
        }
        Ok(())
    }

    /// Returns whether all of them have been emitted.
    fn emit_closed(&mut self, context: &mut Context, headers: &Headers) -> Result<bool> {
        let closed = self.observe(context, i64::MIN);
        let Some(closing) = self
            .closing
            .as_mut()
            .filter(|closing| closing.is_due(closed))
        else {
            return Ok(true);
        };
        for (stored, _) in closing.take_until(closed, BURST_ENTRIES)? {
            let row = self.table.store.borrow_mut().get(&stored)?.cloned();
            let Stamped { value, timestamp } =
                row.expect("a window is kept until it has been emitted");
            let key = decode_key(&*self.table.store_keys, &stored)?;
            let value = Change {
                new: Some(value),
                old: None,
            };
            (self.table.next)(
                context,
                Record {
                    key,
                    value,
                    timestamp,
                    headers: headers.clone(),
                },
            )?;
        }
        if closing.is_due(closed) {
            context.resume_later();
        }
        Ok(!closing.is_due(closed))
    }
}

impl<K: Clone + 'static, A: Data> Hooks for WindowResults<K, A> {
    fn on_time(&mut self, context: &mut Context) -> Result<()> {
        self.emit_closed(context, &Headers::default()).map(drop)
    }

    fn before_commit(&mut self, context: &mut Context) -> Result<()> {
        self.table.flush(context)
    }

    fn held_timestamp(&self) -> Option<i64> {
        Some(
            self.closing
                .as_ref()?
                .least_time()?
                .saturating_sub(self.rules.span_ms),
        )
    }
}
