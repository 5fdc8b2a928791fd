//! Reading a segment's batches in order, with every check.

use bytes::{Bytes, BytesMut};

use super::disk::File;
use super::files::Files;
use super::segment::{Segment, SegmentId};
use crate::{Batch, Offset, Result};

/// How much is read at a time by whoever goes through a whole segment.
pub(super) const READ_BYTES: usize = 1 << 20;
/// From this size, a batch is worth a read of its length, so that no read ends within it.
const LARGE_BATCH_BYTES: u64 = 32 << 10;

pub(super) struct Scan {
    pub(super) segment: SegmentId,
    /// The base offset of the batch at `position`.
    offset: Offset,
    position: u64,
    /// The last buffer. If its batches have been dropped, the next read needs no zeroed memory.
    spare: Bytes,
}

impl Scan {
    /// Starts at or shortly before `offset`.
    pub(super) fn new(segment: &Segment, offset: Offset) -> Self {
        let (offset, position) = segment.seek(offset);
        Self {
            segment: segment.id,
            offset,
            position,
            spare: Bytes::new(),
        }
    }

    pub(super) fn release_buffer(&mut self) {
        self.spare = Bytes::new();
    }

    /// Reads about `max_bytes` of batches, and at least one unless it has reached `end_position`.
    /// Damage is reported once the batches before it have been returned.
    pub(super) fn read(
        &mut self,
        files: &Files,
        end_position: u64,
        max_bytes: usize,
    ) -> Result<Vec<Batch>> {
        if self.position >= end_position {
            return Ok(Vec::new());
        }
        self.read_from(&*files.open(self.segment, false)?, end_position, max_bytes)
    }

    /// As [`Scan::read`], from the segment's file. It must not have reached `end_position`.
    pub(super) fn read_from(
        &mut self,
        file: &File,
        end_position: u64,
        max_bytes: usize,
    ) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        let len_bytes = self.choose_len(file, end_position - self.position, max_bytes as u64)?;
        let mut unread = self.fill(file, len_bytes as usize)?;
        while !unread.is_empty() {
            match self.take_batch(file, &mut unread) {
                Ok(batch) => batches.push(batch),
                Err(error) if batches.is_empty() => return Err(error),
                // This batch is cut off by the buffer's end, or damaged. The next read will tell.
                Err(_) => break,
            }
        }
        Ok(batches)
    }

    /// How much to read: never less than the first batch, nor more than `available_bytes`.
    fn choose_len(&self, file: &File, available_bytes: u64, max_bytes: u64) -> Result<u64> {
        let mut len_bytes = 0;
        while available_bytes > max_bytes
            && len_bytes + Batch::PREFIX_BYTES as u64 <= available_bytes
        {
            let mut prefix = [0; Batch::PREFIX_BYTES];
            file.read(&mut prefix, self.position + len_bytes)?;
            let batch_bytes = Batch::stated_len(&prefix).unwrap_or(0) as u64;
            if len_bytes > 0 && len_bytes + batch_bytes > max_bytes {
                return Ok(len_bytes.min(available_bytes));
            }
            len_bytes += batch_bytes;
            if batch_bytes < LARGE_BATCH_BYTES {
                return Ok(len_bytes.max(max_bytes).min(available_bytes));
            }
        }
        Ok(available_bytes)
    }

    fn fill(&mut self, file: &File, len_bytes: usize) -> Result<Bytes> {
        let mut buffer = match std::mem::take(&mut self.spare).try_into_mut() {
            Ok(spare) if (len_bytes..=len_bytes * 4).contains(&spare.len()) => spare,
            _ => BytesMut::zeroed(len_bytes + len_bytes / 16),
        };
        file.read(&mut buffer[..len_bytes], self.position)?;
        self.spare = buffer.freeze();
        Ok(self.spare.slice(..len_bytes))
    }

    fn take_batch(&mut self, file: &File, unread: &mut Bytes) -> Result<Batch> {
        let len_bytes = Batch::stated_len(unread)
            .unwrap_or(usize::MAX)
            .min(unread.len());
        let batch = Batch::parse(unread.split_to(len_bytes));
        let batch = batch.map_err(|error| file.corrupt(self.position, error))?;
        let (found, expected) = (batch.base_offset(), self.offset);
        if found != expected {
            let reason = format!("a batch begins at offset {found}, and should at {expected}");
            return Err(file.corrupt(self.position, reason));
        }
        self.offset = batch.next_offset();
        self.position += len_bytes as u64;
        Ok(batch)
    }
}
