//! The top of a table.
//!
//! Every row is kept in a store, under its group and its *entry*: its order, and then its key in the
//! table. A second store lists each group's ranked entries, which are the first of those. So a change
//! below the ranks costs no scan, and one that frees a rank scans only for the next in line.

use std::ops::{Bound, ControlFlow, Range};
use std::sync::Arc;

use millbeck_state::{KeyRange, Layout, MAX_KEY_BYTES, Stamped, Version, Window, WindowOrder};

use super::{Ranks, TopRules};
use crate::codec::Contender;
use crate::failure::catching;
use crate::operators::{Context, Hooks};
use crate::record::Change;
use crate::topology::{SharedStore, Wiring};
use crate::{Codec, Data, DropReason, Error, Record, Result};

const ROWS_STORE: usize = 1;
const LEADERS_STORE: usize = 2;

/// Gives the window of a group that has one.
pub(crate) type WindowOf<K> = fn(&K) -> Option<Window>;

pub(crate) struct TableTop<K, V, R> {
    ranks: Ranks<K, V, R>,
    rows: SharedStore<V>,
    leaders: SharedStore<Vec<Vec<u8>>>,
    layout: Layout,
    window_of: WindowOf<K>,
    /// What the present group's keys begin with, and what they end with if windows expire.
    prefix: Vec<u8>,
    suffix: Vec<u8>,
    /// The time by which the stores file it.
    time: i64,
}

/// A row's place in its group. Its order is the first `order_bytes`.
struct Entry {
    bytes: Vec<u8>,
    order_bytes: usize,
}

impl<K: Data, V: Data, R: Clone + 'static> TableTop<K, V, R> {
    pub(crate) fn new(
        wiring: &mut Wiring<'_>,
        rules: Arc<TopRules<K, V, R>>,
        keys: Arc<dyn Codec<R>>,
        window_of: WindowOf<K>,
    ) -> Result<Self> {
        Ok(Self {
            ranks: Ranks::new(wiring, rules, keys)?,
            rows: wiring.store(wiring.id(), ROWS_STORE)?,
            leaders: wiring.store(wiring.id(), LEADERS_STORE)?,
            layout: wiring.node().stores[0].layout,
            window_of,
            prefix: Vec::new(),
            suffix: Vec::new(),
            time: 0,
        })
    }

    pub(crate) fn process<T: Data>(
        &mut self,
        context: &mut Context,
        record: Record<K, Change<Contender<T, V>>>,
    ) -> Result<()> {
        let (group, timestamp) = (&record.key, record.timestamp);
        if !self.ranks.locate(group, 1)? {
            return context.drop_record(DropReason::NullKey);
        }
        let key = self.enter(group)?;
        if !self.admit(&key, context.time_limit)? {
            return context.drop_record(DropReason::Late);
        }
        // A row whose order fails, if that is skipped, is absent: now, and when it comes to be replaced.
        let Change { old, new, .. } = record.value;
        let old = match old {
            Some(old) if context.failures.may_skip => catching(|| self.entry(&old)).ok(),
            old => old.map(|old| self.entry(&old)).transpose()?,
        };
        if let Some(old) = &old {
            self.rows.borrow_mut().put(&self.stored(&old.bytes), None)?;
        }
        let mut entry = None;
        if let Some(new) = new {
            entry = context.attempt(|_| self.entry(&new))?;
            if let (Some(entry), value) = (&entry, new.value) {
                let row = Some(Stamped { value, timestamp });
                self.rows
                    .borrow_mut()
                    .put(&self.stored(&entry.bytes), row)?;
            }
        }
        if !self.reaches_ranks(&key, old.as_ref(), entry.as_ref())? {
            return Ok(());
        }
        let take =
            |row: &mut Option<Stamped<_>>| row.as_mut().map(|row| std::mem::take(&mut row.value));
        let mut leaders = (self.leaders.borrow_mut().update(&key, take)?).unwrap_or_default();
        for index in self
            .reorder(&mut leaders, old, entry)?
            .into_iter()
            .flatten()
        {
            let row = leaders.get(index).map(|entry| self.row(entry));
            let (place, cause) = ((group, index as u32 + 1), (timestamp, &record.headers));
            self.ranks
                .replace(context, place, cause, row.transpose()?.flatten())?;
        }
        let row = (!leaders.is_empty()).then_some(Stamped {
            value: leaders,
            timestamp,
        });
        self.leaders.borrow_mut().put(&key, row)?;
        Ok(())
    }

    /// Makes this the present group, and returns the key of its leaders.
    fn enter(&mut self, group: &K) -> Result<Vec<u8>> {
        self.prefix.clear();
        self.prefix.extend_from_slice(&[0; 4]);
        (group.encode(&mut self.prefix)).map_err(|cause| Error::encode("a key", cause))?;
        let length = self.prefix.len() as u32;
        self.prefix[..4].copy_from_slice(&length.to_be_bytes());
        self.suffix.clear();
        if let (Layout::Windowed { order, .. }, Some(window)) =
            (self.layout, (self.window_of)(group))
        {
            order.encode_key(&mut self.suffix, 0, window);
            self.time = match order {
                WindowOrder::Start => window.start,
                WindowOrder::End => window.end,
            };
        }
        Ok(self.stored(&self.suffix))
    }

    /// Moves all three stores' clocks to the group's window, and says whether that is still kept.
    fn admit(&self, key: &[u8], limit: i64) -> Result<bool> {
        let results = self.ranks.table.store.borrow_mut().admit(key, limit)?;
        let rows = self.rows.borrow_mut().admit(key, limit)?;
        Ok(self.leaders.borrow_mut().admit(key, limit)? && rows && results)
    }

    fn entry<T: Data>(&self, row: &Contender<T, V>) -> Result<Entry> {
        let mut bytes = Vec::new();
        (self.ranks.rules.order)(&row.value, &mut bytes);
        let order_bytes = bytes.len();
        (row.key.encode(&mut bytes)).map_err(|cause| Error::encode("a key", cause))?;
        bytes.extend_from_slice(&self.suffix);
        if self.prefix.len() + bytes.len() > MAX_KEY_BYTES {
            let cause = format!("its group, order and key take more than {MAX_KEY_BYTES} bytes");
            return Err(Error::encode("a row to be ranked", cause));
        }
        Ok(Entry { bytes, order_bytes })
    }

    fn stored(&self, entry: &[u8]) -> Vec<u8> {
        [&self.prefix, entry].concat()
    }

    fn row(&self, entry: &[u8]) -> Result<Option<V>> {
        let mut rows = self.rows.borrow_mut();
        Ok(rows.get(&self.stored(entry))?.map(|row| row.value.clone()))
    }

    /// Whether either entry is, or should be, among the leaders.
    fn reaches_ranks(&self, key: &[u8], old: Option<&Entry>, new: Option<&Entry>) -> Result<bool> {
        let (rules, mut store) = (&self.ranks.rules, self.leaders.borrow_mut());
        let leaders = store.get(key)?.map_or(&[][..], |row| &row.value);
        let last = (leaders.last()).filter(|_| leaders.len() >= rules.count as usize);
        Ok(old.into_iter().chain(new).any(|entry| {
            last.is_none_or(|last| {
                entry.bytes <= *last
                    || rules.keeps_ties && last.starts_with(&entry.bytes[..entry.order_bytes])
            })
        }))
    }

    /// Brings the leaders up to date with a change that the rows already have. Returns the places,
    /// from 0, whose rows are no longer the same.
    fn reorder(
        &self,
        leaders: &mut Vec<Vec<u8>>,
        old: Option<Entry>,
        new: Option<Entry>,
    ) -> Result<[Range<usize>; 2]> {
        let (count, before) = (self.ranks.rules.count as usize, leaders.len());
        // While ranks are free there are no other rows.
        let last = leaders.last().filter(|_| before >= count).cloned();
        let left = old.and_then(|old| leaders.binary_search(&old.bytes).ok());
        if let Some(index) = left {
            leaders.remove(index);
        }
        let new = new.filter(|new| last.as_ref().is_none_or(|last| new.bytes <= *last));
        let entered = new.map(|new| match leaders.binary_search(&new.bytes) {
            Ok(index) => index,
            Err(index) => {
                leaders.insert(index, new.bytes);
                index
            }
        });
        if let Some(last) = last {
            self.promote(leaders, &last)?;
        }
        self.demote(leaders)?;
        let (shorter, longer) = (before.min(leaders.len()), before.max(leaders.len()));
        let moved = match (left, entered) {
            (Some(left), Some(entered)) => left.min(entered)..shorter.min(left.max(entered) + 1),
            (left, entered) => left.or(entered).unwrap_or(shorter)..shorter,
        };
        Ok([moved, shorter..longer])
    }

    /// Adds the rows after the entry `last` for which there is a rank.
    fn promote(&self, leaders: &mut Vec<Vec<u8>>, last: &[u8]) -> Result<()> {
        let (rules, count) = (&self.ranks.rules, self.ranks.rules.count as usize);
        if leaders.len() >= count && !rules.keeps_ties {
            return Ok(());
        }
        // Both bounds are within the group, so the scan crosses no other group's deleted rows.
        let range = KeyRange::to_end_of_prefix(Bound::Excluded(self.stored(last)), &self.prefix);
        let range = range.during(self.time..=self.time);
        let (mut rows, mut order) = (self.rows.borrow_mut(), Vec::new());
        rows.scan(&range, Version::Current, |stored, row| {
            if let Some(last) = leaders.get(count - 1) {
                order.clear();
                (rules.order)(&row.value, &mut order);
                if !rules.keeps_ties || !last.starts_with(&order) {
                    return ControlFlow::Break(());
                }
            }
            leaders.push(stored[self.prefix.len()..].to_vec());
            ControlFlow::Continue(())
        })?;
        Ok(())
    }

    /// Takes away the leaders for which there is no longer a rank.
    fn demote(&self, leaders: &mut Vec<Vec<u8>>) -> Result<()> {
        let (rules, mut kept) = (&self.ranks.rules, self.ranks.rules.count as usize);
        if rules.keeps_ties
            && leaders.len() > kept
            && let Some(last) = self.row(&leaders[kept - 1])?
        {
            let mut order = Vec::new();
            (rules.order)(&last, &mut order);
            kept += leaders[kept..].partition_point(|entry| entry.starts_with(&order));
        }
        leaders.truncate(kept);
        Ok(())
    }
}

impl<K, V: Data, R: Clone + 'static> Hooks for TableTop<K, V, R> {
    fn before_commit(&mut self, context: &mut Context) -> Result<()> {
        self.ranks.table.flush(context)
    }
}
