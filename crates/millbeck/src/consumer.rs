//! Reading records from outside a topology.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use millbeck_log::{
    Clock, Log, Offset, Position, RecordRef, SystemClock, TopicPartition, Transaction,
    current_thread_waker,
};

use crate::committer::Committer;
use crate::cursor::Cursor;
use crate::operators::Decode;
use crate::{Error, Record, Result, Source, Wait};

const FETCH_BYTES: usize = 64 << 10;

thread_local! {
    static THREAD_WAKER: Waker = current_thread_waker();
}

/// Reads the committed records of a source's topics, merging their partitions by timestamp.
///
/// It heeds the source's encodings, [timestamps](Source::timestamps) and [start](Source::start_at), but
/// not its policies: a faulty record is an error, and the next read goes on after it.
///
/// ```
/// # use std::time::Duration;
/// # use millbeck::*;
/// # let (runtime, timeout) = (Runtime::temporary(&RuntimeOptions::default())?, Duration::from_secs(60));
/// # runtime.log().create_topic("alerts", &log::TopicSpec::new(1))?;
/// let alerts = Topic::<String, String>::new("alerts");
/// # Sender::new(runtime.log(), "api")?.send(&alerts, &Record::new("a".into(), "b".into(), 0)).wait(timeout)?;
/// let mut consumer = Consumer::named(runtime.log(), "pager", &alerts)?;
/// let alert = consumer.receive().wait(timeout)?;
/// println!("{} at {}: {}", alert.partition, alert.offset, alert.record.value);
/// consumer.commit().wait(timeout)?;
///
/// assert!(Consumer::named(runtime.log(), "pager", &alerts)?.poll()?.is_none());
/// # Ok::<(), millbeck::Error>(())
/// ```
pub struct Consumer<K, V> {
    decode: Arc<Decode<K, V>>,
    partitions: Vec<Reading<K, V>>,
    /// Whether the partitions that were found empty should be asked again.
    ask_again: bool,
    /// Keeps the position of one that has a name.
    committer: Option<Arc<Committer>>,
}

/// A record, and where it stands.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Received<K, V> {
    /// Its topic and partition.
    pub partition: TopicPartition,
    /// Its offset there.
    pub offset: Offset,
    /// The record.
    pub record: Record<K, V>,
}

struct Reading<K, V> {
    cursor: Cursor,
    /// The record that waits for its turn.
    next: Option<(Offset, Record<K, V>)>,
}

impl<K, V> Reading<K, V> {
    fn open(log: &dyn Log, partition: TopicPartition, from: Offset) -> Result<Self> {
        let cursor = Cursor::open(log, partition, from)?;
        Ok(Self { cursor, next: None })
    }

    fn position(&self) -> Offset {
        self.next
            .as_ref()
            .map_or(self.cursor.position(), |(offset, _)| *offset)
    }
}

impl<K: 'static, V: 'static> Consumer<K, V> {
    /// A consumer that stores no position, and so holds back no cleaning.
    pub fn new(log: &Arc<dyn Log>, source: impl Into<Source<K, V>>) -> Result<Self> {
        Self::open(&**log, source.into(), &BTreeMap::new())
    }

    /// A consumer that goes on from the position last [committed](Self::commit) under this name, and
    /// fences any earlier one of that name. The first time, it stores the source's start.
    ///
    /// The log cleans nothing at or after the position until it is [forgotten](Self::forget).
    pub fn named(log: &Arc<dyn Log>, name: &str, source: impl Into<Source<K, V>>) -> Result<Self> {
        // The prefix keeps it from ever taking an application's positions for its own.
        let committer = Committer::join(log, format!("consumer:{name}"))?;
        let consumer = Self {
            committer: Some(committer.clone()),
            ..Self::open(&**log, source.into(), &log.positions(&committer.group)?)?
        };
        consumer.commit().wait(std::time::Duration::MAX)?;
        Ok(consumer)
    }

    fn open(
        log: &dyn Log,
        source: Source<K, V>,
        stored: &BTreeMap<TopicPartition, Position>,
    ) -> Result<Self> {
        let Source { spec, decode, .. } = source;
        let (mut partitions, now_ms) = (Vec::new(), SystemClock.now_ms());
        for topic in spec.subscription.find(log, |_| false)? {
            for partition in topic.all_partitions() {
                let from = match stored.get(&partition) {
                    Some(position) => position.offset,
                    None => spec
                        .start_at
                        .unwrap_or_default()
                        .offset_in(log, &partition, now_ms)?,
                };
                partitions.push(Reading::open(log, partition, from)?);
            }
        }
        Ok(Self {
            decode,
            partitions,
            ask_again: true,
            committer: None,
        })
    }

    /// The next record, or `None` if there is none just now. The calling thread is then unparked when
    /// there may be one. On a cluster it waits for records that are known to be on their way.
    pub fn poll(&mut self) -> Result<Option<Record<K, V>>> {
        loop {
            match THREAD_WAKER.with(|waker| self.take(waker))? {
                None if self.awaits_fetch() => std::thread::park(),
                taken => return Ok(taken.map(|(_, (_, record))| record)),
            }
        }
    }

    /// Whether the last read that found no record did so because there is none, and not because a
    /// cluster had yet to answer.
    pub fn is_caught_up(&self) -> bool {
        !self.awaits_fetch()
    }

    /// Whether a partition may have records that are on their way from a remote log.
    fn awaits_fetch(&self) -> bool {
        let mut empty = self
            .partitions
            .iter()
            .filter(|reading| reading.next.is_none());
        empty.any(|reading| !reading.cursor.is_caught_up())
    }

    /// The next record, once there is one. Giving up the wait loses none.
    pub async fn receive(&mut self) -> Result<Received<K, V>> {
        let take = |context: &mut std::task::Context<'_>| {
            self.take(context.waker())
                .transpose()
                .map_or(Poll::Pending, Poll::Ready)
        };
        let (index, (offset, record)) = poll_fn(take).await?;
        Ok(Received {
            partition: self.partitions[index].cursor.partition.clone(),
            offset,
            record,
        })
    }

    /// Goes on from an offset in one of its partitions, which must be kept there or be its end.
    pub fn seek(
        &mut self,
        log: &Arc<dyn Log>,
        partition: &TopicPartition,
        offset: Offset,
    ) -> Result<()> {
        let reading = self
            .partitions
            .iter_mut()
            .find(|reading| reading.cursor.partition == *partition);
        let reading = reading
            .ok_or_else(|| Error::Setup(format!("this consumer does not read {partition}")))?;
        *reading = Reading::open(&**log, partition.clone(), offset)?;
        Ok(())
    }

    /// Stores, durably, the position after all that has been read when this is called.
    ///
    /// # Errors
    ///
    /// If it has no [name](Self::named), or another consumer has taken that.
    pub fn commit(&self) -> impl Future<Output = Result<()>> + Send + use<K, V> {
        let position = |reading: &Reading<K, V>| {
            let (offset, metadata) = (reading.position(), Vec::new());
            (
                reading.cursor.partition.clone(),
                Position { offset, metadata },
            )
        };
        let transaction = Transaction {
            positions: self.partitions.iter().map(position).collect(),
            ..Transaction::default()
        };
        let committer = self.committer();
        async move { committer?.commit(transaction).await.map(drop) }
    }

    /// Deletes the position stored under its [name](Self::named).
    pub fn forget(self) -> Result<()> {
        let committer = self.committer()?;
        Ok(committer.log.delete_group(&committer.group)?)
    }

    fn committer(&self) -> Result<Arc<Committer>> {
        let nameless = || {
            Error::Setup("only a consumer made by `Consumer::named` has a stored position".into())
        };
        self.committer.clone().ok_or_else(nameless)
    }

    /// The oldest record and its partition's index. If there is none, all partitions hold the waker.
    fn take(&mut self, waker: &Waker) -> Result<Option<Taken<K, V>>> {
        if let Some(taken) = self.take_oldest(waker)? {
            return Ok(Some(taken));
        }
        self.ask_again = true;
        self.take_oldest(waker)
    }

    fn take_oldest(&mut self, waker: &Waker) -> Result<Option<Taken<K, V>>> {
        let mut has_fetched = false;
        for Reading { cursor, next } in &mut self.partitions {
            let may_fetch = self.ask_again || !cursor.is_caught_up();
            while next.is_none() {
                let (partition, mut record) = (cursor.partition.partition, None);
                let mut decode =
                    |raw: RecordRef<'_>| (self.decode)(partition, raw, &mut record).map(drop);
                match cursor.next(|raw| (raw.offset, decode(raw)))? {
                    Some((offset, Ok(()))) => *next = record.map(|record| (offset, record)),
                    Some((offset, Err(rejection))) => {
                        if rejection.is_try_again() {
                            cursor.hand_back();
                        }
                        return Err(rejection.cause.at(&cursor.partition, offset));
                    }
                    None if may_fetch && cursor.fetch(FETCH_BYTES, waker)? => has_fetched = true,
                    None => break,
                }
            }
        }
        // So that a partition with a long backlog cannot keep the others from being heard.
        self.ask_again = has_fetched;
        if self.awaits_fetch() {
            return Ok(None);
        }
        let waiting = self.partitions.iter_mut().enumerate();
        let oldest = waiting
            .filter_map(|(index, reading)| {
                Some((reading.next.as_ref()?.1.timestamp, index, reading))
            })
            .min_by_key(|&(timestamp, ..)| timestamp);
        Ok(oldest.and_then(|(_, index, reading)| Some((index, reading.next.take()?))))
    }
}

type Taken<K, V> = (usize, (Offset, Record<K, V>));
