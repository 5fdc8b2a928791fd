//! Reading one partition a record at a time.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::task::{Poll, Waker};

use millbeck_log::{
    Batch, BatchCursor, Log, Offset, Reader, RecordRef, TopicPartition, current_thread_waker,
};
use millbeck_state::prefetch;

use crate::Result;

/// A place in a partition, and the batches fetched beyond it.
pub(crate) struct Cursor {
    pub(crate) partition: TopicPartition,
    reader: Box<dyn Reader>,
    current: Option<BatchCursor>,
    waiting: VecDeque<Batch>,
    buffered_bytes: usize,
    /// The next offset to hand out.
    position: Offset,
    /// The offset after the batches that have been fetched.
    fetched: Offset,
    /// The partition's end at the last fetch, if there has been one.
    end: Option<Offset>,
}

impl Cursor {
    pub(crate) fn open(log: &dyn Log, partition: TopicPartition, from: Offset) -> Result<Self> {
        Ok(Self {
            reader: log.reader(&partition, from)?,
            partition,
            current: None,
            waiting: VecDeque::new(),
            buffered_bytes: 0,
            position: from,
            fetched: from,
            end: None,
        })
    }

    pub(crate) fn position(&self) -> Offset {
        self.position
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.buffered_bytes
    }

    /// The partition's end, as the last fetch knew it.
    pub(crate) fn end(&self) -> Option<Offset> {
        self.end
    }

    /// The first batch of a fetch, until its records are handed out.
    pub(crate) fn peek(&self) -> Option<&Batch> {
        self.waiting.front()
    }

    /// Whether every record that the last fetch knew of has been handed out.
    #[inline]
    pub(crate) fn is_caught_up(&self) -> bool {
        self.end.is_some_and(|end| self.position >= end)
    }

    /// Fetches, if nothing is left of the last fetch. Returns whether that brought anything.
    pub(crate) fn fetch(&mut self, max_bytes: usize, waker: &Waker) -> Result<bool> {
        if self.position < self.fetched {
            return Ok(false);
        }
        self.release();
        let Poll::Ready(fetched) = self.reader.poll_fetch(max_bytes, waker) else {
            self.end = None;
            return Ok(false);
        };
        let fetched = fetched?;
        self.buffered_bytes = fetched.batches.iter().map(Batch::len_bytes).sum();
        self.waiting.extend(fetched.batches);
        (self.fetched, self.end) = (fetched.next, Some(fetched.end));
        Ok(self.position < self.fetched)
    }

    /// Gives the next fetched record to `take`, if there is one.
    #[inline]
    pub(crate) fn next<T>(&mut self, take: impl FnOnce(RecordRef<'_>) -> T) -> Result<Option<T>> {
        loop {
            if let Some(batch) = &mut self.current {
                prefetch_ahead(batch);
                while let Some(record) = batch.next_record()? {
                    // A batch may begin before the offset that was asked for.
                    if record.offset >= self.position {
                        self.position = record.offset + 1;
                        return Ok(Some(take(record)));
                    }
                }
            }
            let Some(batch) = self.waiting.pop_front() else {
                self.position = self.position.max(self.fetched);
                self.release();
                return Ok(None);
            };
            self.current = Some(batch.into_cursor());
        }
    }

    /// Makes the record that was last handed out the next again.
    pub(crate) fn hand_back(&mut self) {
        if let Some(batch) = &mut self.current {
            batch.restart();
            self.position -= 1;
        }
    }

    /// The batch of the record that was last handed out, until the next is asked for.
    pub(crate) fn last_batch(&self) -> Option<&BatchCursor> {
        self.current.as_ref()
    }

    fn release(&mut self) {
        (self.current, self.buffered_bytes) = (None, 0);
        self.waiting.clear();
    }
}

/// A batch has waited for long enough to leave the processor's cache.
#[inline]
fn prefetch_ahead(batch: &BatchCursor) {
    const DISTANCE_BYTES: usize = 1536;
    const RECORD_BYTES: usize = 192;
    let ahead = batch.unread_bytes().get(DISTANCE_BYTES..);
    let record = ahead.and_then(<[u8]>::first_chunk::<RECORD_BYTES>);
    record.into_iter().for_each(prefetch);
}

/// Gives `visit` each record that a partition has now, until it breaks. This waits for the log.
pub(crate) fn read_through(
    log: &dyn Log,
    partition: &TopicPartition,
    mut visit: impl FnMut(RecordRef<'_>) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    const FETCH_BYTES: usize = 1 << 20;
    let (kept, waker) = (log.offsets(partition)?, current_thread_waker());
    let mut cursor = Cursor::open(log, partition.clone(), kept.start)?;
    while cursor.position() < kept.end {
        match cursor.next(&mut visit)? {
            Some(flow) if flow.is_break() => return Ok(flow),
            None if cursor.position() < kept.end && !cursor.fetch(FETCH_BYTES, &waker)? => {
                std::thread::park();
            }
            _ => {}
        }
    }
    Ok(ControlFlow::Continue(()))
}
