//! Joining a stream's records to a table's rows, at once or after a grace.

use std::sync::Arc;

use millbeck_state::{Stamped, Window, WindowOrder};

use crate::codec::{Waiting, decode_key, encode_key};
use crate::operators::clock::OperatorClock;
use crate::operators::time_queue::{BURST_ENTRIES, TimeQueue};
use crate::operators::{CellId, Context, Hooks, Inlet, Lookup};
use crate::topology::Wiring;
use crate::{Codec, Data, DropReason, Record, Result};

/// `J` makes a result from a record and its row, or `None` if the join has no such result.
pub(crate) struct TableProbe<K, T, W, J> {
    keys: Arc<dyn Codec<K>>,
    lookup: Lookup<K, T>,
    join: Arc<J>,
    next: Inlet<K, W>,
    key: Vec<u8>,
}

impl<K: Clone + 'static, T, W: Clone + 'static, J> TableProbe<K, T, W, J> {
    pub(crate) fn new(
        wiring: &mut Wiring<'_>,
        keys: Arc<dyn Codec<K>>,
        lookup: Lookup<K, T>,
        join: Arc<J>,
    ) -> Self {
        Self {
            keys,
            lookup,
            join,
            next: wiring.next(),
            key: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn process<V: Data>(
        &mut self,
        context: &mut Context,
        record: Record<K, V>,
    ) -> Result<()>
    where
        J: Fn(&K, V, Option<&T>) -> Option<W>,
    {
        if record.value.is_null() {
            return context.drop_record(DropReason::NullValue);
        }
        let Record {
            key,
            value,
            timestamp,
            headers,
        } = record;
        let (mut value, mut joined) = (Some(value), None);
        let mut show = |row: Option<&Stamped<T>>| {
            joined = value
                .take()
                .and_then(|value| (self.join)(&key, value, row.map(|row| &row.value)));
        };
        if context
            .attempt(|_| (self.lookup)(&key, timestamp, &mut show))?
            .is_none()
        {
            return Ok(());
        }
        match joined {
            Some(value) => (self.next)(
                context,
                Record {
                    key,
                    value,
                    timestamp,
                    headers,
                },
            ),
            None if encode_key(&*self.keys, &key, &mut self.key)?.is_none() => {
                context.drop_record(DropReason::NullKey)
            }
            None => context.drop_record(DropReason::NoMatch),
        }
    }
}

/// Holds each record until the stream's own time is a grace past it.
pub(crate) struct GraceBuffer<K, V> {
    keys: Arc<dyn Codec<K>>,
    grace_ms: i64,
    /// An entry's key is a window of the record's key, whose bounds are a sequence number.
    queue: TimeQueue<Waiting<V>>,
    clock: OperatorClock,
    sequence: CellId,
    key: Vec<u8>,
    next: Inlet<K, V>,
}

impl<K: 'static, V: Data> GraceBuffer<K, V> {
    pub(crate) fn wire(
        wiring: &mut Wiring<'_>,
        keys: Arc<dyn Codec<K>>,
        grace_ms: i64,
        next: Inlet<K, V>,
    ) -> Result<()> {
        let buffer = Self {
            keys,
            grace_ms,
            queue: TimeQueue::new(wiring.store(wiring.id(), 0)?),
            clock: OperatorClock::new(wiring, "grace"),
            sequence: wiring.cell("sequence"),
            key: Vec::new(),
            next,
        };
        wiring.accept_with_hooks(buffer, Self::process);
        Ok(())
    }

    fn process(&mut self, context: &mut Context, record: Record<K, V>) -> Result<()> {
        // No row can come for these, so they neither wait nor move time.
        if record.value.is_null() || encode_key(&*self.keys, &record.key, &mut self.key)?.is_none()
        {
            return (self.next)(context, record);
        }
        let timestamp = record.timestamp;
        let due = self
            .clock
            .observe_joined(context, timestamp)
            .saturating_sub(self.grace_ms);
        if timestamp <= due && !self.queue.is_due(timestamp) {
            (self.next)(context, record)?;
        } else {
            context.cells[self.sequence] += 1;
            let (start, end) = (context.cells[self.sequence], 0);
            WindowOrder::Start.encode_key(&mut self.key, 0, Window { start, end });
            let Record { value, headers, .. } = record;
            let waiting = Waiting { value, headers };
            self.queue.set(timestamp, &self.key, Some(waiting))?;
        }
        self.on_time(context)
    }
}

impl<K: 'static, V: Data> Hooks for GraceBuffer<K, V> {
    fn on_time(&mut self, context: &mut Context) -> Result<()> {
        let due = self
            .clock
            .observe_joined(context, i64::MIN)
            .saturating_sub(self.grace_ms);
        if !self.queue.is_due(due) {
            return Ok(());
        }
        for (stored, row) in self.queue.take_until(due, BURST_ENTRIES)? {
            let record = Record {
                key: decode_key(&*self.keys, &WindowOrder::Start.decode_key(&stored)?.0)?,
                value: row.value.value,
                timestamp: row.timestamp,
                headers: row.value.headers,
            };
            context.releasing(|context| (self.next)(context, record))?;
        }
        if self.queue.is_due(due) {
            context.resume_later();
        }
        Ok(())
    }

    fn held_timestamp(&self) -> Option<i64> {
        self.queue.least_time()
    }

    fn closing_time(&mut self) -> Result<Option<i64>> {
        let last = self.queue.greatest_time()?;
        Ok(last.map(|last| last.saturating_add(self.grace_ms)))
    }
}
