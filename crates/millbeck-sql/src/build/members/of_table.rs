//! `DISTINCT`, `MIN` and `MAX` over a table, whose values come and go.
//!
//! A value's row says how many of the group's rows have it. For `MIN` and `MAX` it has the value too,
//! the best one sorts first, and a row under the bare prefix says which that is. So the store is
//! scanned only when the best value leaves, and only from there.

use std::ops::Bound;
use std::sync::Arc;

use millbeck::{BoxError, Change, FixedKey, KeyValueStore, Processor, ProcessorContext, Record};
use millbeck_formats::{Row, Value};

use super::{begin_key, calls, end_key, set_flag, value_of};
use crate::build::data::{RecordKey, Values};
use crate::plan::steps::{AggregateCall, Aggregation, Members};

pub(super) struct Tallies {
    step: Arc<Aggregation>,
    tallies: KeyValueStore<Vec<u8>, Values>,
    /// What the keys of the present group and call begin with.
    prefix: Vec<u8>,
}

/// A value, and its key in the store.
type Member = (Vec<u8>, Value);

impl Tallies {
    pub(super) fn new(step: &Arc<Aggregation>, tallies: KeyValueStore<Vec<u8>, Values>) -> Self {
        Self {
            step: Arc::clone(step),
            tallies,
            prefix: Vec::new(),
        }
    }

    fn member(&self, value: &Value, is_descending: bool) -> Member {
        let mut key = self.prefix.clone();
        end_key(&mut key, value, is_descending);
        (key, value.clone())
    }

    /// Adds to a value's count, and says whether it has come or gone by that.
    fn count(&self, key: &Vec<u8>, kept: Option<&Value>, by: i64) -> millbeck::Result<bool> {
        self.tallies.update(key, |row| {
            let before = match row.as_ref().and_then(|Values(row)| row.first()) {
                Some(Value::BigInt(count)) => *count,
                _ => 0,
            };
            let columns = [Value::BigInt(before + by)]
                .into_iter()
                .chain(kept.cloned());
            *row = (before + by > 0).then(|| Values(columns.collect()));
            (before > 0) != row.is_some()
        })
    }

    /// Takes in a change of values. Returns the best of them, if that is no longer the same.
    fn best_after(
        &self,
        old: Option<Member>,
        new: Option<Member>,
        is_descending: bool,
    ) -> millbeck::Result<Option<Value>> {
        let member = |Values(row): Values| row.last().map(|it| self.member(it, is_descending));
        let mut best = self.tallies.value(&self.prefix)?.and_then(member);
        let mut has_changed = false;
        if let Some((key, value)) = old
            && self.count(&key, Some(&value), -1)?
            && best.as_ref().is_some_and(|best| best.0 == key)
        {
            (best, has_changed) = (None, true);
            if new.as_ref().is_none_or(|new| new.0 > key) {
                let beyond = [&self.prefix[..], &[u8::MAX]].concat();
                let rest = (Bound::Excluded(key), Bound::Excluded(beyond));
                let next = self.tallies.range(rest)?.next().transpose()?;
                best = next.and_then(|row| member(row.value));
            }
        }
        if let Some(new) = new {
            self.count(&new.0, Some(&new.1), 1)?;
            if best.as_ref().is_none_or(|best| new.0 < best.0) {
                (best, has_changed) = (Some(new), true);
            }
        }
        let best = best.map(|(_, value)| value);
        if has_changed {
            let row = best.clone().map(|value| Values(Row::from_iter([value])));
            self.tallies.update(&self.prefix, |stored| *stored = row)?;
        }
        Ok(has_changed.then(|| best.unwrap_or_default()))
    }

    fn rewrite(
        &self,
        (call, members): (&AggregateCall, &Members),
        change: &mut Change<Values>,
    ) -> millbeck::Result<()> {
        let is_descending = matches!(members, Members::Extreme(wanted) if wanted.is_gt());
        let is_distinct = matches!(members, Members::Distinct(..));
        let member = |half: &Option<Values>| {
            let value = value_of(call, &half.as_ref()?.0)?;
            (is_distinct || !value.is_null()).then(|| self.member(value, is_descending))
        };
        let (old, new) = (member(&change.old), member(&change.new));
        let mut counts = [false; 2];
        if old.as_ref().map(|old| &old.0) == new.as_ref().map(|new| &new.0) {
            // The update is of other columns.
        } else if is_distinct {
            for (counts, (member, by)) in counts.iter_mut().zip([(old, -1), (new, 1)]) {
                *counts = member.map_or(Ok(false), |(key, _)| self.count(&key, None, by))?;
            }
        } else if let Some(best) = self.best_after(old, new, is_descending)? {
            counts = [true; 2];
            for Values(arguments) in change.old.iter_mut().chain(&mut change.new) {
                arguments[call.arguments.start] = best.clone();
            }
        }
        for (half, counts) in [&mut change.old, &mut change.new].into_iter().zip(counts) {
            if let Some(Values(arguments)) = half {
                set_flag(call, arguments, counts);
            }
        }
        Ok(())
    }
}

impl<K: RecordKey> Processor<FixedKey<K>, Change<Values>> for Tallies {
    type Key = FixedKey<K>;
    type Value = Change<Values>;

    fn process(
        &mut self,
        mut record: Record<Self::Key, Self::Value>,
        context: &mut ProcessorContext<'_, Self::Key, Self::Value>,
    ) -> Result<(), BoxError> {
        for (number, call, members) in calls(&self.step) {
            begin_key(&mut self.prefix, &*record.key, number)?;
            self.rewrite((call, members), &mut record.value)?;
        }
        context.forward(record);
        Ok(())
    }
}
