//! Opening a log, however it was left.
//!
//! Until the new journal is in place, each step can be repeated and destroys nothing committed, so
//! a crash during recovery is like any other.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::change::{self, Change, Effects, Ledger};
use super::disk::Directory;
use super::files::{Files, segment_id, segment_name};
use super::journal::{self, Journal};
use super::segment::{Segment, SegmentId};
use crate::Result;

/// A segment's bytes that are durable only in the journal, with their positions, in order.
pub(super) type Carried = Vec<(u64, Bytes)>;

/// What a journal says is committed.
#[derive(Default)]
pub(super) struct Committed {
    pub(super) ledger: Ledger,
    pub(super) carried: BTreeMap<SegmentId, Carried>,
    /// What it has of a commit that is unfinished.
    pub(super) unfinished_bytes: u64,
}

impl Committed {
    /// Changes nothing on the disk.
    pub(super) fn read(directory: &Directory) -> Result<Self> {
        let mut committed = Self::default();
        committed.unfinished_bytes = journal::replay(directory, |it| committed.apply(it))?;
        Ok(committed)
    }

    fn apply(&mut self, change: Change) -> Result<()> {
        let Change::Carry {
            segment,
            position,
            bytes,
        } = change
        else {
            return change.apply(&mut self.ledger, &mut Effects::default());
        };
        let carried = self.carried.entry(segment).or_default();
        carried.push((position, bytes));
        Ok(())
    }
}

pub(super) fn recover(directory: Directory) -> Result<(Ledger, Files, Journal)> {
    let names = directory.list()?;
    let mut unclaimed: BTreeSet<SegmentId> =
        names.iter().filter_map(|name| segment_id(name)).collect();
    let Committed {
        ledger,
        mut carried,
        unfinished_bytes,
    } = match names.iter().any(|name| name == journal::NAME) {
        true => Committed::read(&directory)?,
        false if unclaimed.is_empty() => Committed::default(),
        false => return Err(directory.missing(journal::NAME)),
    };
    if unfinished_bytes > 0 {
        tracing::info!(
            unfinished_bytes,
            "dropped a commit that a crash had left unfinished"
        );
    }

    let mut greatest_id = unclaimed.last().copied().unwrap_or(0);
    for segment in ledger
        .written_partitions()
        .flat_map(|(_, _, partition)| &partition.stored.list)
    {
        let writes = carried.remove(&segment.id).unwrap_or_default();
        let is_carried_from_start = matches!(writes[..], [(0, _), ..]);
        if !unclaimed.remove(&segment.id) && !is_carried_from_start {
            return Err(directory.missing(&segment_name(segment.id)));
        }
        repair(&directory, segment, &writes)?;
        greatest_id = greatest_id.max(segment.id);
    }
    directory.sync()?;

    // After a kill, the entries just read may not have reached the disk. A new journal makes them
    // durable before anyone sees them, and before the files that they gave up are removed.
    let journal = Journal::create(&directory, &change::snapshot(&ledger))?;
    let files = Files::new(directory, greatest_id.saturating_add(1));
    files.remove(unclaimed);
    Ok((ledger, files, journal))
}

/// Writes again what only the journal held durably, and cuts off what was never committed.
fn repair(directory: &Directory, segment: &Segment, carried: &[(u64, Bytes)]) -> Result<()> {
    let file = directory.open(&segment_name(segment.id), true)?;
    let mut len_bytes = file.len()?;
    for (position, bytes) in carried {
        if len_bytes < *position {
            return Err(file.cut_short(len_bytes));
        }
        file.write(bytes, *position)?;
        len_bytes = len_bytes.max(position + bytes.len() as u64);
    }
    if len_bytes < segment.len_bytes {
        return Err(file.cut_short(len_bytes));
    }
    if len_bytes > segment.len_bytes {
        file.truncate(segment.len_bytes)?;
    }
    if carried.is_empty() {
        Ok(())
    } else {
        file.sync()
    }
}
