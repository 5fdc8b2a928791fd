//! Dropping records that repeat a recent one.
//!
//! Time is cut into spans as long as the period. Records that pass are at least a period apart, so an
//! identity has at most one in each span, and a record need only look in its own and the two beside
//! it. The spans are windows of a store, and so expire in bulk.

use std::sync::Arc;

use millbeck_state::{Layout, Stamped, Window, WindowOrder};

use super::{Context, Hooks, Inlet, OperatorClock};
use crate::topology::{SharedStore, Wiring};
use crate::{DropReason, Record, Result};

/// Writes the bytes that a record shares with its duplicates, and says whether it has any.
pub(crate) type Identify<K, V> = dyn Fn(&K, &V, &mut Vec<u8>) -> Result<bool> + Send + Sync;

pub(crate) struct Deduplication<K, V> {
    identify: Arc<Identify<K, V>>,
    period_ms: i64,
    /// A row's timestamp is that of the record which passed.
    passed: SharedStore<()>,
    clock: OperatorClock,
    identity: Vec<u8>,
    key: Vec<u8>,
    next: Inlet<K, V>,
}

impl<K: Clone + 'static, V: Clone + 'static> Deduplication<K, V> {
    pub(crate) fn layout(period_ms: i64) -> Layout {
        Layout::Windowed {
            order: WindowOrder::Start,
            retention_ms: period_ms.saturating_mul(2),
        }
    }

    pub(crate) fn new(
        wiring: &mut Wiring<'_>,
        identify: Arc<Identify<K, V>>,
        period_ms: i64,
    ) -> Result<Self> {
        Ok(Self {
            identify,
            period_ms,
            passed: wiring.store(wiring.id(), 0)?,
            clock: OperatorClock::new(wiring, "deduplicate"),
            identity: Vec::new(),
            key: Vec::new(),
            next: wiring.next(),
        })
    }

    pub(crate) fn process(&mut self, context: &mut Context, record: Record<K, V>) -> Result<()> {
        let identify = |_: &mut _| (self.identify)(&record.key, &record.value, &mut self.identity);
        let Some(has_identity) = context.attempt(identify)? else {
            return Ok(());
        };
        if has_identity && !self.is_first(context, record.timestamp.max(0))? {
            return context.drop_record(DropReason::Duplicate);
        }
        (self.next)(context, record)
    }

    /// Whether no record with the identity has passed within a period. If so, this one is remembered.
    fn is_first(&mut self, context: &mut Context, timestamp: i64) -> Result<bool> {
        let (now, period) = (self.clock.observe(context, timestamp), self.period_ms);
        let is_remembered = |time: i64| time.saturating_add(period) > now;
        let own = timestamp - timestamp % period;
        let mut passed = self.passed.borrow_mut();
        // Its own span comes last, and so leaves its key behind.
        for start in [own - period, own.saturating_add(period), own] {
            self.key.clone_from(&self.identity);
            WindowOrder::Start.encode_key(&mut self.key, 0, Window { start, end: start });
            let other = passed.get(&self.key)?.map(|row| row.timestamp);
            if other.is_some_and(|time| is_remembered(time) && (time - timestamp).abs() < period) {
                return Ok(false);
            }
        }
        if is_remembered(timestamp) && passed.admit(&self.key, now)? {
            let value = ();
            passed.put(&self.key, Some(Stamped { value, timestamp }))?;
        }
        Ok(true)
    }
}

impl<K, V> Hooks for Deduplication<K, V> {}
