//! Erasing the records that a trim has left in a partition's first segment.
//!
//! A trim frees only whole segments. In a busy partition the next one frees the rest, but in a quiet
//! one those bytes would stay for ever.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::Shared;
use super::committer::Committer;
use super::rewrite::Rewrite;
use super::segment::{Compacted, Segment};
use super::subject::Subject;
use crate::sync::lock;
use crate::topic::Settings;
use crate::{Offset, Result, TopicPartition};

/// By topic id and partition: the start before which it was last erased, and when. A batch keeps its
/// base offset, so the segment itself does not tell.
pub(super) type Rewritten = BTreeMap<(u128, u32), (Offset, i64)>;

/// A first segment that is sealed, overdue and partly trimmed.
struct Remnant {
    name: TopicPartition,
    topic_id: u128,
    settings: Settings,
    segment: Segment,
    start: Offset,
    compacted: Compacted,
}

/// A partition that fails does not keep the others from being erased.
pub(super) fn erase(shared: &Shared, committer: &Committer, done: &mut Rewritten) -> Result<()> {
    let now_ms = shared.options.clock.now_ms();
    let (earlier, mut outcome) = (std::mem::take(done), Ok(()));
    for remnant in remnants(shared, now_ms) {
        let key = (remnant.topic_id, remnant.name.partition);
        let mut last = earlier.get(&key).copied();
        // Once in each lag at most, however often a trim moves on through the segment.
        if last.is_none_or(|(start, at_ms)| {
            start < remnant.start && now_ms.saturating_sub(at_ms) >= remnant.settings.max_lag_ms
        }) {
            match remnant.rewrite(shared, committer) {
                Ok(()) => last = Some((remnant.start, now_ms)),
                failed => outcome = outcome.and(failed),
            }
        }
        done.extend(last.map(|last| (key, last)));
    }
    outcome
}

fn remnants(shared: &Shared, now_ms: i64) -> Vec<Remnant> {
    let ledger = lock(&shared.ledger);
    let partitions = ledger.written_partitions();
    let remnants = partitions.filter_map(|(name, settings, partition)| {
        let (start, first) = (partition.offsets.start, partition.stored.sealed().first());
        let first =
            first.filter(|it| it.offsets.start < start && it.is_overdue(settings, now_ms))?;
        Some(Remnant {
            topic_id: ledger.topic(&name.topic).ok()?.info.id,
            name,
            settings: *settings,
            segment: first.clone(),
            start,
            compacted: partition.stored.compacted.clone(),
        })
    });
    remnants.collect()
}

impl Remnant {
    fn rewrite(&self, shared: &Shared, committer: &Committer) -> Result<()> {
        let subject = Subject {
            shared,
            name: &self.name,
            topic_id: self.topic_id,
        };
        let mut rewrite = Rewrite::new(&shared.files, self.settings);
        subject.for_each_batch(&self.segment, self.start, |batch| {
            if let Some(kept) = batch.retain(|record| record.offset >= self.start)? {
                rewrite.push(kept, &self.segment)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        // No reader can want what is before the start, wherever its group stands.
        let (end, compacted) = (self.segment.offsets.end, self.compacted.clone());
        let replaced = subject.replace(committer, end, rewrite, compacted, Offset::MIN);
        replaced.map(drop)
    }
}
