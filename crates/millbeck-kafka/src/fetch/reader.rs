use std::sync::Arc;
use std::task::{Poll, Waker};

use millbeck_log::{Batch, Error, Fetched, Offset, Reader, Result};

use super::Fetcher;
use super::chunk::Chunk;
use super::slot::Taken;
use super::table::Key;
use crate::io::{Io, lock};

pub(super) struct KafkaReader {
    _io: Arc<Io>,
    fetcher: Fetcher,
    key: Key,
    /// The offset after what has been unpacked or passed over.
    position: Offset,
    current: Option<Chunk>,
    /// Unpacked, but too large for the last poll.
    held_back: Option<Batch>,
    /// Kept until the batches before it have been handed out, and for ever after.
    failure: Option<Error>,
}

impl KafkaReader {
    pub(super) fn new(io: Arc<Io>, fetcher: Fetcher, key: Key, from: Offset) -> Self {
        Self {
            _io: io,
            fetcher,
            key,
            position: from,
            current: None,
            held_back: None,
            failure: None,
        }
    }

    fn unpack(&mut self) -> Option<Batch> {
        let max_bytes = self.fetcher.cluster.config.fetch.max_decompressed_bytes;
        let batch = self
            .current
            .as_mut()?
            .next_batch(&mut self.position, max_bytes);
        self.current
            .take_if(|chunk| chunk.is_done() || batch.is_err());
        batch.unwrap_or_else(|reason| {
            let (partition, offset) = (self.key.0.clone(), self.position);
            self.failure = Some(Error::Unreadable {
                partition,
                offset,
                reason,
            });
            None
        })
    }
}

impl Reader for KafkaReader {
    fn poll_fetch(&mut self, max_bytes: usize, waker: &Waker) -> Poll<Result<Fetched>> {
        let (mut batches, mut total_bytes) = (Vec::new(), 0);
        let end = loop {
            while let Some(batch) = self.held_back.take().or_else(|| self.unpack()) {
                total_bytes += batch.len_bytes();
                if total_bytes > max_bytes && !batches.is_empty() {
                    self.held_back = Some(batch);
                    break;
                }
                batches.push(batch);
            }
            let (mut table, is_empty) = (lock(&self.fetcher.table), batches.is_empty());
            match &self.failure {
                Some(error) if is_empty => return Poll::Ready(Err(error.clone())),
                // There is no catching up with what cannot be read.
                Some(_) => break table.slot(&self.key).end.max(self.position + 1),
                None if self.held_back.is_some() => break table.slot(&self.key).end,
                None => {}
            }
            match table.take(&self.key, is_empty.then_some(waker)) {
                Taken::Chunk(chunk) => self.current = Some(chunk),
                Taken::Failure(error) => self.failure = Some(error),
                Taken::Nothing {
                    is_caught_up: false,
                } if is_empty => return Poll::Pending,
                Taken::Nothing { .. } => break table.slot(&self.key).end,
            }
        };
        let next = self
            .held_back
            .as_ref()
            .map_or(self.position, Batch::base_offset);
        let end = end.max(self.position);
        Poll::Ready(Ok(Fetched { batches, next, end }))
    }
}

impl Drop for KafkaReader {
    fn drop(&mut self) {
        // It holds a waker, which may run anything as it is dropped.
        let _slot = lock(&self.fetcher.table).close(&self.key);
    }
}
