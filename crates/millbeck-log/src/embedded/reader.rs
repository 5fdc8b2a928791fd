//! A reader holds the ledger's lock only to learn where to read, and no file between fetches.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::Shared;
use super::scan::Scan;
use crate::ledger::Bookmark;
use crate::sync::lock;
use crate::{Fetched, Reader, Result};

pub(super) struct EmbeddedReader {
    shared: Arc<Shared>,
    bookmark: Bookmark,
    scan: Option<Scan>,
}

impl EmbeddedReader {
    pub(super) fn new(shared: Arc<Shared>, bookmark: Bookmark) -> Self {
        Self {
            shared,
            bookmark,
            scan: None,
        }
    }

    /// Reads once. `None` asks for another go: all that was read lies before the bookmark, or
    /// cleaning took the segment away.
    fn try_fetch(&mut self, max_bytes: usize, waker: &Waker) -> Result<Option<Fetched>> {
        let from = self.bookmark.next;
        let mut ledger = lock(&self.shared.ledger);
        self.shared.check_open()?;
        let partition = ledger.resume(&self.bookmark)?;
        let Some(segment) = partition.stored.first_reaching(from) else {
            let caught_up = self.bookmark.catch_up(partition, waker);
            drop(ledger);
            self.scan.iter_mut().for_each(Scan::release_buffer);
            return Ok(Some(caught_up));
        };
        let scan = match &mut self.scan {
            Some(scan) if scan.segment == segment.id => scan,
            other => other.insert(Scan::new(segment, from)),
        };
        let (end_position, end) = (segment.len_bytes, partition.offsets.end);
        drop(ledger);

        let mut batches = match scan.read(&self.shared.files, end_position, max_bytes) {
            Ok(batches) => batches,
            Err(error) => {
                let mut ledger = lock(&self.shared.ledger);
                let current = ledger.resume(&self.bookmark)?.stored.first_reaching(from);
                let is_live = current.is_some_and(|segment| segment.id == scan.segment);
                return if is_live { Err(error) } else { Ok(None) };
            }
        };
        if batches.is_empty() {
            let file = self.shared.files.open(scan.segment, false)?;
            return Err(file.corrupt(end_position, format!("it ends before offset {from}")));
        }
        batches.retain(|batch| batch.next_offset() > from);
        let Some(next) = batches.last().map(crate::Batch::next_offset) else {
            return Ok(None);
        };
        self.bookmark.next = next;
        Ok(Some(Fetched { batches, next, end }))
    }
}

impl Reader for EmbeddedReader {
    fn poll_fetch(&mut self, max_bytes: usize, waker: &Waker) -> Poll<Result<Fetched>> {
        loop {
            if let Some(fetched) = self.try_fetch(max_bytes, waker)? {
                return Poll::Ready(Ok(fetched));
            }
        }
    }
}

impl Drop for EmbeddedReader {
    fn drop(&mut self) {
        let _waker = lock(&self.shared.ledger).close_reader(&self.bookmark);
    }
}
