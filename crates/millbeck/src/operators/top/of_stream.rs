//! The top of a stream. A group's ranks are filled from 1 without gaps, so they can be searched.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Ranks, TopRules};
use crate::operators::{Context, Hooks};
use crate::topology::Wiring;
use crate::{Codec, Data, DropReason, Record, Result};

pub(crate) struct StreamTop<K, V, R> {
    ranks: Ranks<K, V, R>,
    /// The order of the present record, and that of the ranked row which was last looked at.
    arriving: Vec<u8>,
    ranked: Vec<u8>,
}

impl<K, V: Data, R: Clone + 'static> StreamTop<K, V, R> {
    pub(crate) fn new(
        wiring: &mut Wiring<'_>,
        rules: Arc<TopRules<K, V, R>>,
        keys: Arc<dyn Codec<R>>,
    ) -> Result<Self> {
        Ok(Self {
            ranks: Ranks::new(wiring, rules, keys)?,
            arriving: Vec::new(),
            ranked: Vec::new(),
        })
    }

    pub(crate) fn process(&mut self, context: &mut Context, record: Record<K, V>) -> Result<()> {
        let (group, count) = (&record.key, self.ranks.rules.count);
        if record.value.is_null() {
            return context.drop_record(DropReason::NullValue);
        }
        if !self.ranks.locate(group, count)? {
            return context.drop_record(DropReason::NullKey);
        }
        self.arriving.clear();
        let order = || {
            (self.ranks.rules.order)(&record.value, &mut self.arriving);
            Some(())
        };
        if context.compute(order)?.is_none() {
            return Ok(());
        }
        let Some((first, last)) = self.place(group)? else {
            return Ok(());
        };
        // Each row moves down by one. Those that end up past the last rank are deleted.
        let (cause, mut moving) = ((record.timestamp, &record.headers), Some(record.value));
        for rank in first..=last {
            moving = self.ranks.replace(context, (group, rank), cause, moving)?;
            if moving.is_none() {
                return Ok(());
            }
        }
        let mut rank = last + 1;
        while self.ranks.rules.keeps_ties && self.compare(group, rank)?.is_some() {
            self.ranks.replace(context, (group, rank), cause, None)?;
            rank += 1;
        }
        Ok(())
    }

    /// The record's rank if it gets one, and the last rank that can then have a row. The key of the
    /// rank `count` must have been located.
    fn place(&mut self, group: &K) -> Result<Option<(u32, u32)>> {
        let (count, keeps_ties) = (self.ranks.rules.count, self.ranks.rules.keeps_ties);
        let to_last = self.compare_located()?;
        let is_tied = keeps_ties && to_last == Some(Ordering::Equal);
        if !is_tied && !self.goes_before(to_last) {
            return Ok(None);
        }
        // Ties stay unless a better row comes to stand at the last rank.
        let has_tail = is_tied || keeps_ties && to_last.is_some() && self.last_two_tie(group)?;
        let (mut low, mut high) = (1, count);
        while is_tied && !self.compare(group, high).map(|to| self.goes_before(to))? {
            (low, high) = (high + 1, high.saturating_mul(2));
        }
        while low < high {
            let middle = low.midpoint(high);
            match self.compare(group, middle).map(|to| self.goes_before(to))? {
                true => high = middle,
                false => low = middle + 1,
            }
        }
        Ok(Some((low, if has_tail { u32::MAX } else { count })))
    }

    /// Whether the row at the last rank, whose order is in `ranked`, equals the one before it.
    fn last_two_tie(&mut self, group: &K) -> Result<bool> {
        let (last, before) = (self.ranked.clone(), self.ranks.rules.count - 1);
        Ok(before > 0 && self.compare(group, before)?.is_some() && self.ranked == last)
    }

    fn goes_before(&self, compared: Option<Ordering>) -> bool {
        compared.is_none_or(|to| to.is_lt() || to.is_eq() && self.ranks.rules.latest_first)
    }

    /// How the record compares with the row at a rank, if there is one.
    fn compare(&mut self, group: &K, rank: u32) -> Result<Option<Ordering>> {
        self.ranks.find(group, rank)?;
        self.compare_located()
    }

    fn compare_located(&mut self) -> Result<Option<Ordering>> {
        let mut store = self.ranks.table.store.borrow_mut();
        Ok(store.get(&self.ranks.stored_key)?.map(|row| {
            self.ranked.clear();
            (self.ranks.rules.order)(&row.value, &mut self.ranked);
            self.arriving.cmp(&self.ranked)
        }))
    }
}

impl<K, V: Data, R: Clone + 'static> Hooks for StreamTop<K, V, R> {
    fn before_commit(&mut self, context: &mut Context) -> Result<()> {
        self.ranks.table.flush(context)
    }
}
