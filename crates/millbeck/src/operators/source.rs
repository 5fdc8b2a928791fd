//! Where bytes become records.
//!
//! A task takes the record with the least timestamp among its inputs, and a timestamp may come from
//! the value. So a record is decoded first, and waits here for its turn.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use millbeck_log::RecordRef;

use super::{Context, Inlet};
use crate::failure::{catching, detach_original};
use crate::{DropReason, Error, Record, Rejection, Result, TimePolicy};

/// Decodes a record of a partition into the place where it is to wait, since records are costly to move.
pub(crate) type Decode<K, V> = dyn for<'a> Fn(
        u32,
        RecordRef<'_>,
        &'a mut Option<Record<K, V>>,
    ) -> Result<&'a mut Record<K, V>, Rejection>
    + Send
    + Sync;

/// Gives a record its time, knowing that of its partition.
pub(crate) type ExtractTime<K, V> = dyn Fn(&Record<K, V>, Option<i64>) -> i64 + Send + Sync;

pub(crate) enum Staged {
    /// It waits, with this timestamp.
    At(i64),
    Dropped(DropReason),
    /// It is faulty, and the decoding policy decides.
    Rejected(Rejection),
}

pub(crate) trait SourceOperator {
    /// `from` is the partition, and the greatest timestamp taken from it, or a negative one if none has been.
    fn stage(&mut self, context: &Context, raw: RecordRef<'_>, from: (u32, i64)) -> Staged;

    fn forward(&mut self, context: &mut Context) -> Result<()>;

    /// One for each of several partitions, with a waiting place of its own and the same operators below.
    fn share(self: Box<Self>, count: usize) -> Vec<Box<dyn SourceOperator>>;
}

pub(crate) struct Decoding<K, V> {
    pub(crate) decode: Arc<Decode<K, V>>,
    pub(crate) extract_time: Option<Arc<ExtractTime<K, V>>>,
    pub(crate) time_policy: TimePolicy,
    /// How far ahead of the wall clock a record's time may be.
    pub(crate) max_ahead_ms: i64,
    pub(crate) needs_key: bool,
    pub(crate) is_shuffle: bool,
    pub(crate) staged: Option<Record<K, V>>,
    pub(crate) next: Inlet<K, V>,
}

impl<K, V> Decoding<K, V> {
    #[inline]
    fn decode(
        &mut self,
        context: &Context,
        raw: RecordRef<'_>,
        (partition, partition_time): (u32, i64),
    ) -> Staged {
        let record = match (self.decode)(partition, raw, &mut self.staged) {
            Ok(record) => record,
            Err(rejection) => return Staged::Rejected(rejection),
        };
        let partition_time = Some(partition_time).filter(|&time| time >= 0);
        if let Some(extract) = &self.extract_time {
            record.timestamp = extract(record, partition_time);
        }
        record.timestamp = match (self.time_policy, partition_time) {
            (TimePolicy::WallClock, _) => context.wall_clock_ms(),
            _ if record.timestamp >= 0 => record.timestamp,
            (TimePolicy::Skip, _) => return Staged::Dropped(DropReason::BadTimestamp),
            (TimePolicy::PartitionTime, Some(time)) => time,
            (TimePolicy::PartitionTime | TimePolicy::Fail, _) => {
                let cause = format_args!("{} is before 1970", record.timestamp);
                return Staged::Rejected(Rejection::bad_timestamp(cause));
            }
        };
        // The turn's own time is at hand, and the wall clock is no earlier.
        if record.timestamp > context.now_ms.saturating_add(self.max_ahead_ms)
            && let Some(rejection) =
                too_far_ahead(record.timestamp, context.wall_clock_ms(), self.max_ahead_ms)
        {
            return Staged::Rejected(rejection);
        }
        if self.is_shuffle {
            detach_original(&mut record.headers);
        }
        Staged::At(record.timestamp)
    }
}

#[cold]
fn too_far_ahead(timestamp: i64, now_ms: i64, limit_ms: i64) -> Option<Rejection> {
    let ahead_ms = timestamp.saturating_sub(now_ms);
    (ahead_ms > limit_ms).then(|| {
        Rejection::bad_timestamp(format_args!(
            "{timestamp} is {ahead_ms} ms ahead of the wall clock, and the limit is {limit_ms} ms"
        ))
    })
}

impl<K: 'static, V: 'static> SourceOperator for Decoding<K, V> {
    fn stage(&mut self, context: &Context, raw: RecordRef<'_>, from: (u32, i64)) -> Staged {
        if self.needs_key && raw.key.is_none() {
            return Staged::Dropped(DropReason::NullKey);
        }
        catching(|| Ok(self.decode(context, raw, from)))
            .unwrap_or_else(|panic: Error| Staged::Rejected(Rejection::because(panic)))
    }

    fn forward(&mut self, context: &mut Context) -> Result<()> {
        (self.next)(context, self.staged.take().expect("a record was staged"))
    }

    fn share(self: Box<Self>, count: usize) -> Vec<Box<dyn SourceOperator>> {
        if count == 1 {
            return vec![self];
        }
        let next = Rc::new(RefCell::new(self.next));
        let for_one = |_| -> Box<dyn SourceOperator> {
            let next = next.clone();
            Box::new(Self {
                decode: self.decode.clone(),
                extract_time: self.extract_time.clone(),
                time_policy: self.time_policy,
                max_ahead_ms: self.max_ahead_ms,
                needs_key: self.needs_key,
                is_shuffle: self.is_shuffle,
                staged: None,
                next: Box::new(move |context, record| next.borrow_mut()(context, record)),
            })
        };
        (0..count).map(for_one).collect()
    }
}
