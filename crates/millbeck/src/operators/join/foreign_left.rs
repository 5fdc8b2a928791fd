//! The left side of a foreign-key join.
//!
//! A left row *subscribes* to its foreign key, through a topic that is partitioned like the right
//! table. The task there *responds* with the right row, then and whenever it changes. A subscription
//! has a number, new each time a row's foreign key changes, and a response counts only if it has the
//! row's present number. So one that was overtaken is ignored, and the last one is always right.
//!
//! Each side keeps its own copy of its table, as it was told of it. A store above may be ahead of
//! that, with a row that is gone again before it is ever emitted.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use millbeck_log::partition_for_key;
use millbeck_state::Stamped;

use super::Join;
use crate::codec::{Numbered, Request, Subscription, encode_key};
use crate::operators::{CellId, Context, Inlet};
use crate::record::Change;
use crate::topology::{NodeId, SharedStore, Wiring};
use crate::{Codec, Data, DropReason, Error, Record, Result};

type Extract<K, L, F> = dyn Fn(&K, &L) -> Option<F> + Send + Sync;

/// Gives a key's partition, out of so many.
pub(crate) type KeyPartitioner<K> = dyn Fn(&K, u32) -> u32 + Send + Sync;

/// An encoded foreign key, and the partition that has its row.
type Target<'a> = (&'a [u8], u32);

/// How a left row names a right one.
pub(crate) struct ForeignKey<K, L, F> {
    pub(crate) extract: Box<Extract<K, L, F>>,
    pub(crate) left_keys: Arc<dyn Codec<K>>,
    pub(crate) right_keys: Arc<dyn Codec<F>>,
    pub(crate) partitioner: Option<Box<KeyPartitioner<F>>>,
}

impl<K, L, F: 'static> ForeignKey<K, L, F> {
    fn target<'a>(
        &self,
        key: &K,
        row: Option<&L>,
        partitions: u32,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Option<Target<'a>>> {
        let Some(foreign) = row.and_then(|row| (self.extract)(key, row)) else {
            return Ok(None);
        };
        let Some(encoded) = encode_key(&*self.right_keys, &foreign, buffer)? else {
            return Ok(None);
        };
        let partition = match &self.partitioner {
            Some(partitioner) => partitioner(&foreign, partitions),
            None => partition_for_key(self.right_keys.partitioning_bytes(encoded), partitions),
        };
        if partition >= partitions {
            let cause =
                format!("the table has {partitions} partitions, so none is number {partition}");
            return Err(Error::function("partitioned_by")(cause.into()));
        }
        Ok(Some((encoded, partition)))
    }
}

/// Follows the left table. It emits only the results that need no right row.
pub(crate) struct Subscriber<K, L, F, R, W> {
    foreign_key: Arc<ForeignKey<K, L, F>>,
    join: Join<K, L, R, W>,
    rows: SharedStore<Numbered<L>>,
    last_number: CellId,
    writer: usize,
    next: Inlet<K, Option<W>>,
    buffers: [Vec<u8>; 4],
}

impl<K: Clone + 'static, L: Data, F: 'static, R: 'static, W: Data> Subscriber<K, L, F, R, W> {
    pub(crate) fn wire(
        wiring: &mut Wiring<'_>,
        foreign_key: Arc<ForeignKey<K, L, F>>,
        join: Join<K, L, R, W>,
    ) -> Result<()> {
        let mut subscriber = Self {
            foreign_key,
            join,
            rows: wiring.store(wiring.id(), 0)?,
            last_number: wiring.cell("subscription"),
            writer: wiring.writer(),
            next: wiring.next(),
            buffers: Default::default(),
        };
        wiring.accept(0, move |context, record| {
            subscriber.process(context, record)
        });
        Ok(())
    }

    fn process(&mut self, context: &mut Context, record: Record<K, Change<L>>) -> Result<()> {
        if !record.value.is_latest {
            return context.drop_record(DropReason::Late);
        }
        let ([key, old_target, new_target, message], foreign) =
            (&mut self.buffers, &*self.foreign_key);
        let Some(key) = encode_key(&*foreign.left_keys, &record.key, key)? else {
            return context.drop_record(DropReason::NullKey);
        };
        let mut record = record.map_value(|_, change| change.new.filter(|row| !row.is_null()));
        let mut rows = self.rows.borrow_mut();
        let old = rows.get(key)?.map(|row| &row.value);
        let old_row = old.and_then(|old| old.value.as_ref());
        let partitions = context.writers[self.writer].partitions();
        let old_target = foreign.target(&record.key, old_row, partitions, old_target)?;
        let row = record.value.as_ref();
        let new_target =
            context.attempt(|_| foreign.target(&record.key, row, partitions, new_target))?;
        // A row whose foreign key cannot be had is absent from the join.
        record.value.take_if(|_| new_target.is_none());
        let new_target = new_target.flatten();

        let kept_number = old.map(|old| old.number);
        let kept_number = kept_number.filter(|_| old_target == new_target);
        let number = kept_number.unwrap_or_else(|| {
            context.cells[self.last_number] += 1;
            context.cells[self.last_number]
        });
        let (had_row, timestamp) = (old.is_some(), record.timestamp);
        let mut send = |(target, partition): Target<'_>, request| {
            let subscription = Subscription {
                request,
                partition: context.partition,
                number,
                key,
            };
            subscription.encode(message);
            let writer = &mut context.writers[self.writer];
            writer.write_raw(partition, timestamp, target, Some(message))
        };
        if let Some(old_target) = old_target.filter(|_| kept_number.is_none()) {
            send(old_target, Request::Cancel)?;
        }
        let mut alone = None;
        match new_target {
            // The result that the old foreign key gave must be deleted if the new one gives none.
            Some(target) if self.join.kind.keeps_left() || had_row && kept_number.is_none() => {
                send(target, Request::RowOrNone)?;
            }
            Some(target) => send(target, Request::Row)?,
            None => {
                alone =
                    context.compute(|| self.join.apply(&record.key, record.value.as_ref(), None))?
            }
        }

        let is_kept = new_target.is_some() || alone.is_some();
        let value = record.value.take();
        let value = Numbered { number, value };
        rows.put(key, is_kept.then_some(Stamped { value, timestamp }))?;
        drop(rows);
        if new_target.is_none() && (had_row || alone.is_some()) {
            (self.next)(context, record.map_value(|_, _| alone))?;
        }
        Ok(())
    }
}

/// Joins responses to the left rows that asked for them.
pub(crate) struct Resolver<K, L, R, W> {
    keys: Arc<dyn Codec<K>>,
    join: Join<K, L, R, W>,
    rows: SharedStore<Numbered<L>>,
    key: Vec<u8>,
}

impl<K: Clone + 'static, L: Data, R: Data, W: Data> Resolver<K, L, R, W> {
    /// Its parents are the responses and then the subscriber, whose results it passes on.
    pub(crate) fn wire(
        wiring: &mut Wiring<'_>,
        subscriber: NodeId,
        keys: Arc<dyn Codec<K>>,
        join: Join<K, L, R, W>,
    ) -> Result<()> {
        let mut resolver = Self {
            keys,
            join,
            rows: wiring.store(subscriber, 0)?,
            key: Vec::new(),
        };
        let next = Rc::new(RefCell::new(wiring.next::<K, Option<W>>()));
        let shared = next.clone();
        wiring.accept(1, move |context, result| {
            shared.borrow_mut()(context, result)
        });
        wiring.accept(0, move |context, response| {
            let result = resolver.resolve(context, response)?;
            result.map_or(Ok(()), |result| next.borrow_mut()(context, result))
        });
        Ok(())
    }

    fn resolve(
        &mut self,
        context: &mut Context,
        response: Record<K, Numbered<R>>,
    ) -> Result<Option<Record<K, Option<W>>>> {
        let key = encode_key(&*self.keys, &response.key, &mut self.key)?.unwrap_or_default();
        let mut rows = self.rows.borrow_mut();
        let left = rows.get(key)?.map(|row| &row.value);
        let left = left.filter(|left| left.number == response.value.number);
        let Some(left) = left else { return Ok(None) };
        let (left, right) = (left.value.as_ref(), response.value.value.as_ref());
        let joined = context.compute(|| self.join.apply(&response.key, left, right))?;
        Ok(Some(response.map_value(|_, _| joined)))
    }
}
