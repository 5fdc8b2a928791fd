//! The new segments that a pass of compaction writes.

use super::files::Files;
use super::segment::{Segment, SegmentId};
use crate::topic::Settings;
use crate::{Batch, Result};

const WRITE_BYTES: usize = 1 << 20;

/// Dropping it before [`Rewrite::finish`] removes its files.
pub(super) struct Rewrite<'a> {
    files: &'a Files,
    settings: Settings,
    /// The last is being written.
    segments: Vec<Segment>,
    /// The last batch, which waits to be stretched over the gap before the next.
    held: Option<Batch>,
    buffer: Vec<u8>,
    written_bytes: u64,
    created: Vec<SegmentId>,
}

impl<'a> Rewrite<'a> {
    pub(super) fn new(files: &'a Files, settings: Settings) -> Self {
        let (segments, buffer, created) = Default::default();
        Self {
            files,
            settings,
            segments,
            held: None,
            buffer,
            written_bytes: 0,
            created,
        }
    }

    /// Adds what is left of a batch of `input`.
    pub(super) fn push(&mut self, batch: Batch, input: &Segment) -> Result<()> {
        let base = batch.base_offset();
        let held = self.held.take();
        match (held, self.segments.last_mut()) {
            (Some(held), Some(last))
                if held.can_stretch_to(base) && has_room(&self.settings, last, &batch, input) =>
            {
                last.offsets.end = base;
                self.write(&held.stretched_to(base))?;
            }
            (held, _) => {
                self.end_segment(held)?;
                self.segments
                    .push(Segment::new(self.files.new_id(), base, input.created_ms));
            }
        }
        if let Some(last) = self.segments.last_mut() {
            last.grow(
                batch.next_offset(),
                batch.len_bytes() as u64,
                input.appended_ms,
            );
        }
        self.held = Some(batch);
        Ok(())
    }

    /// Returns the segments, synced.
    pub(super) fn finish(mut self) -> Result<Vec<Segment>> {
        let held = self.held.take();
        self.end_segment(held)?;
        self.created.clear();
        Ok(std::mem::take(&mut self.segments))
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.buffer.extend_from_slice(batch.as_bytes());
        if self.buffer.len() >= WRITE_BYTES {
            self.flush(false)
        } else {
            Ok(())
        }
    }

    fn end_segment(&mut self, held: Option<Batch>) -> Result<()> {
        let Some(last_batch) = held else {
            return Ok(());
        };
        self.write(&last_batch)?;
        self.flush(true)?;
        self.written_bytes = 0;
        Ok(())
    }

    fn flush(&mut self, sync: bool) -> Result<()> {
        let Some(segment) = self.segments.last() else {
            return Ok(());
        };
        let is_new = self.written_bytes == 0;
        let file = self.files.open(segment.id, is_new)?;
        self.created.extend(is_new.then_some(segment.id));
        file.write(&self.buffer, self.written_bytes)?;
        self.written_bytes += self.buffer.len() as u64;
        self.buffer.clear();
        if sync { file.sync() } else { Ok(()) }
    }
}

fn has_room(settings: &Settings, output: &Segment, batch: &Batch, input: &Segment) -> bool {
    // A segment expires with its newest record, so merging without limit would keep old ones for ever.
    let is_close_in_age = settings.retention_ms().is_none_or(|retention_ms| {
        input.created_ms.saturating_sub(output.created_ms)
            <= retention_ms.min(settings.segment_ms) / 2
    });
    is_close_in_age && output.len_bytes + batch.len_bytes() as u64 <= settings.segment_bytes
}

impl Drop for Rewrite<'_> {
    fn drop(&mut self) {
        self.files.remove(self.created.drain(..));
    }
}
