//! A partition whose sealed segments are being rewritten, while commits go on.

use std::ops::ControlFlow;

use super::Shared;
use super::change::Change;
use super::committer::Committer;
use super::rewrite::Rewrite;
use super::scan::{READ_BYTES, Scan};
use super::segment::{Compacted, Segment};
use crate::sync::lock;
use crate::{Batch, Offset, Result, TopicPartition};

pub(super) struct Subject<'a> {
    pub(super) shared: &'a Shared,
    pub(super) name: &'a TopicPartition,
    pub(super) topic_id: u128,
}

impl Subject<'_> {
    pub(super) fn for_each_batch(
        &self,
        input: &Segment,
        from: Offset,
        mut visit: impl FnMut(Batch) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut scan = Scan::new(input, from);
        loop {
            self.shared.check_open()?;
            let batches = match scan.read(&self.shared.files, input.len_bytes, READ_BYTES) {
                Ok(batches) if batches.is_empty() => return Ok(()),
                Ok(batches) => batches,
                // A trim or the topic's deletion took it, so none of its records is wanted.
                Err(_) if !self.is_live(input) => return Ok(()),
                Err(error) => return Err(error),
            };
            for batch in batches {
                if visit(batch)?.is_break() {
                    return Ok(());
                }
            }
        }
    }

    fn is_live(&self, input: &Segment) -> bool {
        let is_input = |segment: &Segment| segment.id == input.id;
        lock(&self.shared.ledger)
            .partition(self.name)
            .is_ok_and(|partition| partition.stored.list.iter().any(is_input))
    }

    /// Puts `rewrite` in place of the segments before `end`, and returns whether it did. It does not
    /// if the topic has gone, or a group has moved back to before `read_past`.
    pub(super) fn replace(
        &self,
        committer: &Committer,
        end: Offset,
        rewrite: Rewrite,
        compacted: Compacted,
        read_past: Offset,
    ) -> Result<bool> {
        // From here a failure leaves the new files, since the journal may have taken the entry.
        let segments = rewrite.finish()?;
        let (partition, topic_id) = (self.name.clone(), self.topic_id);
        let (landed, unused) = committer.run(move |writer| {
            let ledger = lock(&writer.shared.ledger);
            let is_same = ledger
                .topic(&partition.topic)
                .is_ok_and(|topic| topic.info.id == topic_id);
            if !is_same || ledger.least_position(&partition) < read_past {
                return Ok((false, segments.iter().map(|segment| segment.id).collect()));
            }
            drop(ledger);
            let replace = Change::Replace {
                partition,
                end,
                segments,
                compacted,
            };
            Ok((true, writer.record_with_new_files(vec![replace])?))
        })?;
        self.shared.files.remove(unused);
        Ok(landed)
    }
}
