//! Reads a topic's records as they are, without ever waiting for the network.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use millbeck::log::{Headers, Log, Offset, RecordRef, TopicPartition, current_thread_waker};
use millbeck::{Consumer, DataCodec, Record, Source, StartAt};

use crate::SqlError;

/// How long a reader sleeps at most, before it looks whether it should go on at all.
pub(super) const PATIENCE: Duration = Duration::from_millis(100);

/// A record, with its own copy of its bytes.
pub(super) struct Copied {
    pub partition: u32,
    offset: Offset,
    timestamp: i64,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Headers,
}

impl Copied {
    pub(super) fn record(&self) -> RecordRef<'_> {
        RecordRef {
            offset: self.offset,
            timestamp: self.timestamp,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: self.headers.as_raw(),
        }
    }
}

pub(super) enum Next {
    Record(Copied),
    /// There are no more just now.
    CaughtUp,
    /// There may be more, which have yet to arrive from a cluster.
    Awaited,
}

/// The partitions are merged by time.
pub(super) struct Tail {
    consumer: Consumer<Option<Vec<u8>>, Copied>,
    /// If it is not to follow: where each partition ended when it was opened, until that is passed.
    ends: Option<Vec<Option<Offset>>>,
}

impl Tail {
    pub(super) fn following(
        log: &Arc<dyn Log>,
        topic: &str,
        start: StartAt,
    ) -> Result<Self, SqlError> {
        let source = Source::decoded_by(topic, DataCodec::default(), |partition, raw| {
            let copied = Copied {
                partition,
                offset: raw.offset,
                timestamp: raw.timestamp,
                key: raw.key.map(<[u8]>::to_vec),
                value: raw.value.map(<[u8]>::to_vec),
                headers: raw.headers.into(),
            };
            Ok(Record::new(None, copied, raw.timestamp))
        });
        let consumer = Consumer::new(log, source.start_at(start)).map_err(SqlError::runtime)?;
        Ok(Self {
            consumer,
            ends: None,
        })
    }

    /// The records that are there now: all, or those of each partition's `newest` offsets.
    pub(super) fn bounded(
        log: &Arc<dyn Log>,
        topic: &str,
        newest: Option<Offset>,
    ) -> Result<Self, SqlError> {
        let mut tail = Self::following(log, topic, StartAt::Earliest)?;
        let partitions = log
            .topic(topic)
            .map_err(SqlError::runtime)?
            .map_or(0, |info| info.partitions);
        let end = |partition| {
            let partition = TopicPartition::new(topic, partition);
            let kept = log.offsets(&partition)?;
            if let Some(newest) = newest {
                tail.consumer
                    .seek(log, &partition, kept.start.max(kept.end - newest))?;
            }
            Ok((!kept.is_empty()).then_some(kept.end))
        };
        let ends: millbeck::Result<_> = (0..partitions).map(end).collect();
        tail.ends = Some(ends.map_err(SqlError::runtime)?);
        Ok(tail)
    }

    /// Reads a topic of one partition afresh, from this offset or else its start.
    pub(super) fn seek(
        &mut self,
        log: &Arc<dyn Log>,
        topic: &str,
        offset: Offset,
    ) -> Result<(), SqlError> {
        let partition = TopicPartition::new(topic, 0);
        let start = log.offsets(&partition).map_err(SqlError::runtime)?.start;
        self.consumer
            .seek(log, &partition, offset.max(start))
            .map_err(SqlError::runtime)
    }

    /// Unless it gives a record, this thread is unparked when there may be one.
    pub(super) fn next(&mut self) -> millbeck::Result<Next> {
        thread_local! {
            static WAKER: Waker = current_thread_waker();
        }
        while self
            .ends
            .as_ref()
            .is_none_or(|ends| ends.iter().any(Option::is_some))
        {
            let polled = WAKER.with(|waker| {
                std::pin::pin!(self.consumer.receive()).poll(&mut Context::from_waker(waker))
            });
            let copied = match polled {
                Poll::Ready(received) => received?.record.value,
                Poll::Pending if self.consumer.is_caught_up() => break,
                Poll::Pending => return Ok(Next::Awaited),
            };
            let Some(ends) = &mut self.ends else {
                return Ok(Next::Record(copied));
            };
            if let Some(end) = ends.get_mut(copied.partition as usize) {
                let is_within = end.is_some_and(|end| copied.offset < end);
                *end = end.filter(|end| copied.offset + 1 < *end);
                if is_within {
                    return Ok(Next::Record(copied));
                }
            }
        }
        Ok(Next::CaughtUp)
    }

    /// The next record, or `None` once it is sure that there is none just now.
    pub(super) fn next_certain(&mut self) -> Result<Option<Copied>, SqlError> {
        const TIMEOUT: Duration = Duration::from_secs(60);
        let start = std::time::Instant::now();
        loop {
            match self.next().map_err(SqlError::runtime)? {
                Next::Record(copied) => return Ok(Some(copied)),
                Next::CaughtUp => return Ok(None),
                Next::Awaited if start.elapsed() < TIMEOUT => std::thread::park_timeout(PATIENCE),
                Next::Awaited => {
                    return Err(SqlError::runtime(
                        "the cluster has sent nothing for a minute",
                    ));
                }
            }
        }
    }
}
