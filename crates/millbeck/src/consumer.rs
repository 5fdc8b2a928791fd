//! Reading records from outside a topology.

use std::task::Waker;

use millbeck_log::{Log, Offset, TopicPartition, current_thread_waker};

use crate::cursor::Cursor;
use crate::operators::Decode;
use crate::runtime::FoundTopic;
use crate::{Record, Result, Source, StartAt};

const FETCH_BYTES: usize = 64 << 10;

/// Reads a topic's committed records, merging its partitions by timestamp. It commits no position.
///
/// It stays on the thread that made it, which is unparked when there may be more to read.
pub struct Consumer<K, V> {
    decode: std::sync::Arc<Decode<K, V>>,
    /// Each partition, with its next record.
    partitions: Vec<(Cursor, Option<Record<K, V>>)>,
    /// Whether the partitions that were found empty should be asked again.
    ask_again: bool,
    waker: Waker,
    _on_one_thread: std::marker::PhantomData<*const ()>,
}

impl<K: 'static, V: 'static> Consumer<K, V> {
    /// A consumer of all partitions of a source's topic.
    pub fn new(log: &dyn Log, source: impl Into<Source<K, V>>) -> Result<Self> {
        let Source { spec, decode, .. } = source.into();
        let open = |index| {
            let partition = TopicPartition::new(spec.topic.clone(), index);
            let kept = log.offsets(&partition)?;
            let from: Offset = if spec.start_at == StartAt::Latest {
                kept.end
            } else {
                kept.start
            };
            Ok((Cursor::open(log, partition, from)?, None))
        };
        let partitions = (0..FoundTopic::existing(log, &spec.topic)?.partitions)
            .map(open)
            .collect::<Result<_>>()?;
        Ok(Self {
            decode,
            partitions,
            ask_again: true,
            waker: current_thread_waker(),
            _on_one_thread: std::marker::PhantomData,
        })
    }

    /// The next record, or `None` if there is none just now.
    ///
    /// # Errors
    ///
    /// If a record cannot be decoded. The next call goes on after it.
    pub fn poll(&mut self) -> Result<Option<Record<K, V>>> {
        if let Some(record) = self.take_oldest()? {
            return Ok(Some(record));
        }
        self.ask_again = true;
        self.take_oldest()
    }

    fn take_oldest(&mut self) -> Result<Option<Record<K, V>>> {
        for (cursor, next) in self
            .partitions
            .iter_mut()
            .filter(|(_, next)| next.is_none())
        {
            let mut may_fetch = self.ask_again || !cursor.is_caught_up();
            loop {
                let partition = cursor.partition.partition;
                if let Some((offset, decoded)) =
                    cursor.next(|raw| (raw.offset, (self.decode)(partition, raw)))?
                {
                    *next = Some(
                        decoded
                            .map_err(|rejection| rejection.cause.at(&cursor.partition, offset))?,
                    );
                    break;
                }
                may_fetch = may_fetch && cursor.fetch(FETCH_BYTES, &self.waker)?;
                if !may_fetch {
                    break;
                }
            }
        }
        self.ask_again = false;
        let waiting = self
            .partitions
            .iter_mut()
            .map(|(_, next)| next)
            .filter(|next| next.is_some());
        Ok(waiting
            .min_by_key(|next| next.as_ref().map(|record| record.timestamp))
            .and_then(Option::take))
    }
}
