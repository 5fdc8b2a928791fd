//! Retention, and the round of cleaning that also drives compaction.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use super::Shared;
use super::change::{Change, Ledger};
use super::committer::Committer;
use super::{compaction, trimmed};
use crate::sync::lock;
use crate::{Error, Result};

/// Replacing the journal holds commits up while segments are synced, so it is not done each round.
const JOURNAL_PATIENCE_MS: i64 = 10 * 60 * 1000;

/// Cleans now and then, until the other end of `stop` is dropped.
pub(super) fn serve(shared: &Shared, committer: &Committer, stop: &Receiver<()>) {
    while stop.recv_timeout(shared.options.cleaning_interval) == Err(RecvTimeoutError::Timeout) {
        match clean(shared, committer) {
            Ok(()) | Err(Error::Closed) => {}
            Err(error) => tracing::error!(%error, "could not clean the log; will try again"),
        }
    }
}

/// One round. A partition that fails does not keep the others from being cleaned.
pub(super) fn clean(shared: &Shared, committer: &Committer) -> Result<()> {
    let mut rewritten = lock(&shared.cleaning);
    // Decided on the committer's thread, so that no group's position can move in between.
    let freed = committer.run(|writer| {
        let now_ms = writer.shared.options.clock.now_ms();
        let changes = due_changes(&lock(&writer.shared.ledger), now_ms);
        writer.record(changes)
    })?;
    shared.files.remove(freed);

    let compacted: Vec<_> = lock(&shared.ledger)
        .written_partitions()
        .filter_map(|(name, settings, _)| settings.compact.then_some(name))
        .collect();
    let mut outcome = Ok(());
    for partition in compacted {
        outcome = outcome.and(compaction::compact(shared, committer, &partition));
    }
    outcome = outcome.and(trimmed::erase(shared, committer, &mut rewritten));

    let least_lag = |ledger: &Ledger| {
        let topics = ledger.topics.values();
        topics.map(|topic| topic.settings.max_lag_ms).min()
    };
    let patience_ms =
        least_lag(&lock(&shared.ledger)).map_or(0, |lag| lag.min(JOURNAL_PATIENCE_MS));
    outcome.and(committer.run(move |writer| writer.rotate_journal_if_stale(patience_ms)))
}

/// Seals the active segments that are due, and trims those that have outlived their retention.
fn due_changes(ledger: &Ledger, now_ms: i64) -> Vec<Change> {
    let mut changes = Vec::new();
    for (name, settings, partition) in ledger.written_partitions() {
        let segments = &partition.stored;
        if segments.active().is_some_and(|active| {
            let is_partly_trimmed = active.offsets.start < partition.offsets.start;
            active.is_due_to_roll(settings, 1, now_ms)
                || is_partly_trimmed && active.is_overdue(settings, now_ms)
        }) {
            changes.push(Change::Seal {
                partition: name.clone(),
            });
        }
        let Some(retention_ms) = settings.retention_ms() else {
            continue;
        };
        let mut spared_from = None;
        let last_expired = (segments.list.iter())
            .take_while(|segment| now_ms.saturating_sub(segment.appended_ms) > retention_ms)
            .map(|segment| segment.offsets.end)
            .take_while(|end| {
                end <= spared_from.get_or_insert_with(|| ledger.least_position(&name))
            })
            .last();
        changes.extend(last_expired.map(|start| Change::Trim {
            partition: name,
            start,
        }));
    }
    changes
}
