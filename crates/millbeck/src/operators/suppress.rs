//! A buffer that holds each key's latest update until its time has come.

use std::sync::Arc;

use millbeck_state::Stamped;

use super::clock::OperatorClock;
use super::time_queue::{BURST_ENTRIES, TimeQueue};
use super::{CellId, Context, Hooks, Inlet, KeyedUpdate, TableWriter, WindowRules};
use crate::codec::{Held, decode_key, encode_key};
use crate::dsl::TableKeys;
use crate::failure::{Late, encode_value};
use crate::record::Change;
use crate::topology::{SharedStore, Wiring};
use crate::{Codec, Data, DropReason, Error, Record, Result};

#[derive(Clone)]
pub(crate) enum Until<K> {
    TimeLimit {
        limit_ms: i64,
    },
    WindowCloses {
        end_of: fn(&K) -> i64,
        rules: WindowRules,
    },
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Bounds {
    pub(crate) records: Option<u64>,
    pub(crate) bytes: Option<u64>,
    pub(crate) emit_early: bool,
}

/// Where released updates go. They are stored only if something looks the table up.
enum Release<K, V> {
    Stored(KeyedUpdate<K, V>),
    Passed(Inlet<K, Change<V>>),
}

pub(crate) struct Suppression<K, V> {
    until: Until<K>,
    bounds: Bounds,
    keys: Arc<dyn Codec<K>>,
    topic_keys: Arc<dyn Codec<K>>,
    held: SharedStore<Held<V>>,
    due: TimeQueue<()>,
    may_be_torn: bool,
    release: Release<K, V>,
    clock: OperatorClock,
    /// Entries up to this time are released.
    horizon: CellId,
    /// Coalesced updates come in any order, so a window's last may follow one that has closed it. Then
    /// the horizon moves only once the tables above have been flushed.
    waits_for_commit: bool,
    held_records: CellId,
    held_bytes: CellId,
    has_checked_counts: bool,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl<K: Clone + 'static, V: Data> Suppression<K, V> {
    pub(crate) fn new(
        wiring: &mut Wiring<'_>,
        keys: &TableKeys<K>,
        until: Until<K>,
        bounds: Bounds,
    ) -> Result<Self> {
        let (topic_keys, keys) = (keys.on_topics.clone(), keys.in_stores.clone());
        let first_buffer = wiring.node().stores.len() - 2;
        let release = match first_buffer {
            0 => Release::Passed(wiring.next()),
            _ => Release::Stored(KeyedUpdate::new(TableWriter::new(wiring, keys.clone())?)),
        };
        Ok(Self {
            waits_for_commit: matches!(until, Until::WindowCloses { .. })
                && wiring.may_be_fed_coalesced(),
            until,
            bounds,
            keys,
            topic_keys,
            held: wiring.store(wiring.id(), first_buffer)?,
            due: TimeQueue::new(wiring.store(wiring.id(), first_buffer + 1)?),
            may_be_torn: wiring.may_be_torn(),
            release,
            clock: OperatorClock::new(wiring, "suppress"),
            horizon: wiring.cell("horizon"),
            held_records: wiring.cell("records"),
            held_bytes: wiring.cell("bytes"),
            has_checked_counts: false,
            key: Vec::new(),
            value: Vec::new(),
        })
    }

    pub(crate) fn process(
        &mut self,
        context: &mut Context,
        record: Record<K, Change<V>>,
    ) -> Result<()> {
        let Record {
            key,
            value,
            timestamp,
            headers,
        } = record;
        let Some(stored) = encode_key(&*self.keys, &key, &mut self.key)? else {
            return context.drop_record(DropReason::NullKey);
        };
        self.clock.observe(context, timestamp);
        let before = self
            .held
            .borrow_mut()
            .get(stored)?
            .map(|row| (row.value.since, row.value.bytes));
        let since = match (before, &self.until) {
            (Some((since, _)), _) => since,
            (None, Until::TimeLimit { .. }) => timestamp,
            (None, Until::WindowCloses { end_of, .. })
                if end_of(&key) <= context.cells[self.horizon] =>
            {
                // Its final result is out. This update was delayed above, by a join or a suppression.
                let key = encode_key(&*self.topic_keys, &key, &mut self.key)?;
                return context.drop_late(Some(Late {
                    key: key.unwrap_or_default(),
                    value: &|| value.new.as_ref().map_or(Ok(None), encode_value),
                    timestamp,
                    headers: &headers,
                }));
            }
            (None, Until::WindowCloses { end_of, .. }) => end_of(&key).max(0),
        };
        let mut held = Held {
            since,
            bytes: 0,
            value: value.new.filter(|value| !value.is_null()),
            headers,
        };
        if self.bounds.bytes.is_some() {
            let bytes = held
                .measure(&mut self.value)
                .map_err(|cause| Error::encode("a value", cause))?;
            held.bytes = (stored.len() + bytes) as i64;
        }
        let growth = (
            i64::from(before.is_none()),
            held.bytes - before.map_or(0, |(_, bytes)| bytes),
        );
        self.held.borrow_mut().put(
            stored,
            Some(Stamped {
                value: held,
                timestamp,
            }),
        )?;
        if before.is_none() {
            self.due.set(since, stored, Some(()))?;
        } else if self.may_be_torn {
            self.due.ensure(since, stored)?;
        }
        self.grow(context, growth);
        if self.waits_for_commit {
            return Ok(());
        }
        self.move_horizon(context);
        self.release_due(context)
    }

    fn grow(&self, context: &mut Context, (records, bytes): (i64, i64)) {
        for (cell, growth) in [(self.held_records, records), (self.held_bytes, bytes)] {
            context.cells[cell] = context.cells[cell].max(0) + growth;
        }
    }

    /// The counts outlive a buffer that is discarded, or lost for want of a changelog.
    fn check_counts(&mut self, context: &mut Context) -> Result<()> {
        if !std::mem::replace(&mut self.has_checked_counts, true) && self.due.is_empty()? {
            self.clear_counts(context);
        }
        Ok(())
    }

    fn clear_counts(&self, context: &mut Context) {
        for cell in [self.held_records, self.held_bytes] {
            context.cells[cell] = context.cells[cell].min(0);
        }
    }

    fn wait_ms(&self) -> i64 {
        match &self.until {
            Until::TimeLimit { limit_ms } => *limit_ms,
            Until::WindowCloses { rules, .. } => rules.closes_after_ms,
        }
    }

    fn move_horizon(&self, context: &mut Context) {
        context.cells[self.horizon] = self.clock.now(context).saturating_sub(self.wait_ms());
    }

    /// Releases what is due, and then whatever the bounds have no room for.
    fn release_due(&mut self, context: &mut Context) -> Result<()> {
        let horizon = context.cells[self.horizon];
        if self.due.is_due(horizon) {
            self.release_until(context, horizon, BURST_ENTRIES)?;
        }
        if self.due.is_due(horizon) {
            context.resume_later();
            return Ok(());
        }
        for _ in 0..BURST_ENTRIES {
            match self.check_bounds(context) {
                Err(_) if self.bounds.emit_early => self.release_until(context, i64::MAX, 1)?,
                outcome => return outcome,
            }
        }
        context.resume_later();
        Ok(())
    }

    fn check_bounds(&self, context: &Context) -> Result<()> {
        let bounds = [
            ("records", self.held_records, self.bounds.records),
            ("bytes", self.held_bytes, self.bounds.bytes),
        ];
        for (unit, cell, limit) in bounds {
            let held = context.cells[cell].max(0).unsigned_abs();
            if let Some(limit) = limit.filter(|&limit| held > limit) {
                return Err(Error::BufferFull { held, limit, unit });
            }
        }
        Ok(())
    }

    fn release_until(&mut self, context: &mut Context, time: i64, limit: usize) -> Result<()> {
        for (stored, _) in self.due.take_until(time, limit)? {
            let row = self.held.borrow_mut().put(&stored, None)?;
            let Some(Stamped {
                value: held,
                timestamp,
            }) = row
            else {
                // Only part of a commit has landed. The update is out already, or will be replayed.
                continue;
            };
            self.grow(context, (-1, -held.bytes));
            if held.value.is_none() && matches!(self.until, Until::WindowCloses { .. }) {
                continue;
            }
            let record = Record {
                key: decode_key(&*self.keys, &stored)?,
                value: Change::between(None, held.value),
                timestamp,
                headers: held.headers,
            };
            context.releasing(|context| match &mut self.release {
                Release::Stored(table) => table.upsert(context, record),
                Release::Passed(next) => next(context, record),
            })?;
        }
        // The counts are committed with the positions, which a crash can leave behind the buffer.
        if self.may_be_torn && self.due.least_time().is_none() {
            self.clear_counts(context);
        }
        Ok(())
    }
}

impl<K: Clone + 'static, V: Data> Hooks for Suppression<K, V> {
    fn on_time(&mut self, context: &mut Context) -> Result<()> {
        self.check_counts(context)?;
        if !self.waits_for_commit {
            self.move_horizon(context);
            return self.release_due(context);
        }
        // A clock that moves is a change to commit, and that commit moves the horizon.
        self.clock.now(context);
        if self.due.is_due(context.cells[self.horizon]) {
            self.release_until(context, context.cells[self.horizon], BURST_ENTRIES)?;
            context.resume_later();
        }
        Ok(())
    }

    fn before_commit(&mut self, context: &mut Context) -> Result<()> {
        if self.waits_for_commit {
            self.move_horizon(context);
            self.release_due(context)?;
        }
        match &mut self.release {
            Release::Stored(table) => table.before_commit(context),
            Release::Passed(_) => Ok(()),
        }
    }

    fn held_timestamp(&self) -> Option<i64> {
        let since = self.due.least_time()?;
        Some(match &self.until {
            Until::TimeLimit { .. } => since,
            Until::WindowCloses { rules, .. } => since.saturating_sub(rules.span_ms),
        })
    }

    fn closing_time(&mut self) -> Result<Option<i64>> {
        let last = self.due.greatest_time()?;
        Ok(last.map(|since| since.saturating_add(self.wait_ms())))
    }
}
