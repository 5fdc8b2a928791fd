//! Joining two tables by their key. The result is a view, with no store.
//!
//! A change on one side is joined to the other side's current row. That is right only if the join has
//! been told of that row, and a coalescing store is ahead of what it has emitted until the commit.
//! Then a row that changed on both sides would give two updates, with old values that never were. So
//! in that case changes are gathered by key, and joined once all tables above have flushed.

use std::collections::HashMap;
use std::sync::Arc;

use millbeck_state::Stamped;

use super::Join;
use crate::codec::encode_key;
use crate::failure::recompute;
use crate::operators::{Context, Hooks, Inlet, Lookup};
use crate::record::Change;
use crate::topology::Wiring;
use crate::{Codec, DropReason, Record, Result};

/// The time at which a lookup finds the current row of any table.
const NOW: i64 = i64::MAX;

/// What has happened to one key, on either side or both.
type Changes<K, L, R> = Record<K, (Option<Change<L>>, Option<Change<R>>)>;

pub(crate) struct TableJoin<K, L, R, W> {
    join: Join<K, L, R, W>,
    keys: Arc<dyn Codec<K>>,
    lookups: (Lookup<K, L>, Lookup<K, R>),
    next: Inlet<K, Change<W>>,
    sends_old: bool,
    gathers: bool,
    /// At most one for each row that the stores above have changed since the last commit.
    gathered: Vec<Changes<K, L, R>>,
    places: HashMap<Vec<u8>, usize>,
    key: Vec<u8>,
}

impl<K: Clone + 'static, L: Clone + 'static, R: Clone + 'static, W: Clone + 'static>
    TableJoin<K, L, R, W>
{
    /// With `shares_input`, one record can change both sides, so either is ahead when the other tells.
    pub(crate) fn wire(
        wiring: &mut Wiring<'_>,
        keys: Arc<dyn Codec<K>>,
        lookups: (Lookup<K, L>, Lookup<K, R>),
        join: Join<K, L, R, W>,
        shares_input: bool,
    ) {
        let sends_old = wiring.sends_old();
        let operator = Self {
            join,
            keys,
            lookups,
            next: wiring.next(),
            sends_old,
            gathers: wiring.may_be_fed_coalesced() || shares_input && sends_old,
            gathered: Vec::new(),
            places: HashMap::new(),
            key: Vec::new(),
        };
        let operator = wiring.add_hooks(operator);
        let shared = operator.clone();
        wiring.accept(1, move |context, record: Record<K, Change<R>>| {
            if !record.value.is_latest {
                return context.drop_record(DropReason::Late);
            }
            let changes = record.map_value(|_, right| (None, Some(right)));
            shared.borrow_mut().take(context, changes)
        });
        wiring.accept(0, move |context, record: Record<K, Change<L>>| {
            if !record.value.is_latest {
                return context.drop_record(DropReason::Late);
            }
            let changes = record.map_value(|_, left| (Some(left), None));
            operator.borrow_mut().take(context, changes)
        });
    }

    fn take(&mut self, context: &mut Context, changes: Changes<K, L, R>) -> Result<()> {
        if !self.gathers {
            return self.emit(context, changes);
        }
        let Some(key) = encode_key(&*self.keys, &changes.key, &mut self.key)? else {
            return context.drop_record(DropReason::NullKey);
        };
        if let Some(&place) = self.places.get(key) {
            let earlier = &mut self.gathered[place];
            follow(&mut earlier.value.0, changes.value.0);
            follow(&mut earlier.value.1, changes.value.1);
            earlier.timestamp = earlier.timestamp.max(changes.timestamp);
            earlier.headers = changes.headers;
        } else {
            self.places.insert(key.to_vec(), self.gathered.len());
            self.gathered.push(changes);
        }
        Ok(())
    }

    fn emit(&mut self, context: &mut Context, changes: Changes<K, L, R>) -> Result<()> {
        let (key, join) = (&changes.key, &self.join);
        let mut result = Ok(None);
        // Without old values, a row that changed on both sides may have had a result.
        let is_in_doubt = !self.sends_old && matches!(changes.value, (Some(_), Some(_)));
        let mut combine = |left: Versions<'_, L>, right: Versions<'_, R>, since: Option<i64>| {
            let new = match context.compute(|| join.apply(key, left.new, right.new)) {
                Ok(new) => new,
                Err(error) => return result = Err(error),
            };
            // A side's deletion is passed on whenever the other has a row, as Kafka Streams does.
            let is_news = new.is_some()
                || join.has_result(left.old.is_some(), right.old.is_some())
                || since.is_some()
                || is_in_doubt;
            let old = || join.apply(key, left.old, right.old);
            let old = self
                .sends_old
                .then(|| recompute(context.failures.may_skip, old));
            result = Ok(is_news.then(|| (Change::between(old.flatten(), new), since)));
        };
        match &changes.value {
            (Some(left), Some(right)) => combine(left.into(), right.into(), None),
            (Some(left), None) => (self.lookups.1)(key, NOW, &mut |row| {
                combine(left.into(), row.into(), row.map(|row| row.timestamp));
            })?,
            (None, Some(right)) => (self.lookups.0)(key, NOW, &mut |row| {
                combine(row.into(), right.into(), row.map(|row| row.timestamp));
            })?,
            (None, None) => {}
        }
        let Some((change, since)) = result? else {
            return Ok(());
        };
        let mut record = changes.map_value(|_, _| change);
        record.timestamp = record.timestamp.max(since.unwrap_or(i64::MIN));
        (self.next)(context, record)
    }
}

impl<K: Clone + 'static, L: Clone + 'static, R: Clone + 'static, W: Clone + 'static> Hooks
    for TableJoin<K, L, R, W>
{
    fn before_commit(&mut self, context: &mut Context) -> Result<()> {
        self.places = HashMap::new();
        let mut gathered = std::mem::take(&mut self.gathered).into_iter();
        gathered.try_for_each(|changes| self.emit(context, changes))
    }
}

/// Makes two changes of a row into one.
fn follow<V>(earlier: &mut Option<Change<V>>, later: Option<Change<V>>) {
    match (earlier, later) {
        (Some(earlier), Some(later)) => earlier.new = later.new,
        (earlier @ None, later) => *earlier = later,
        (Some(_), None) => {}
    }
}

/// One side's row before and after.
struct Versions<'a, V> {
    old: Option<&'a V>,
    new: Option<&'a V>,
}

impl<'a, V> From<&'a Change<V>> for Versions<'a, V> {
    fn from(change: &'a Change<V>) -> Self {
        Self {
            old: change.old.as_ref(),
            new: change.new.as_ref(),
        }
    }
}

impl<'a, V> From<Option<&'a Stamped<V>>> for Versions<'a, V> {
    fn from(unchanged: Option<&'a Stamped<V>>) -> Self {
        let value = unchanged.map(|row| &row.value);
        Self {
            old: value,
            new: value,
        }
    }
}

/// Computes a joined row from the current rows of both sides. It has the later of their timestamps.
pub(crate) fn joined_lookup<K: 'static, L: Clone + 'static, R: 'static, W: 'static>(
    (mut left_rows, mut right_rows): (Lookup<K, L>, Lookup<K, R>),
    join: Join<K, L, R, W>,
    may_skip: bool,
) -> Lookup<K, W> {
    Box::new(move |key, _, show| {
        // Cloned, since both sides may be in one store, which cannot be borrowed twice.
        let mut left = None;
        left_rows(key, NOW, &mut |row| left = row.cloned())?;
        let left = left.as_ref();
        right_rows(key, NOW, &mut |right| {
            let times = left.map(|row| row.timestamp);
            let times = times.max(right.map(|row| row.timestamp));
            let value = recompute(may_skip, || {
                join.apply(key, left.map(|row| &row.value), right.map(|row| &row.value))
            });
            let row = value.zip(times);
            show(
                row.map(|(value, timestamp)| Stamped { value, timestamp })
                    .as_ref(),
            );
        })
    })
}
