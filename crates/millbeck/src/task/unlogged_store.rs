//! Stores with no changelog of their own: those that have none at all, and those that are rebuilt from
//! their source topic.
//!
//! Neither can replay a tail, so a checkpoint counts only if it is that of the task's last commit.

use std::task::Waker;

use millbeck_log::{Log, Offset, Receipt, Transaction};

use super::inputs::Inputs;
use super::kept::{Kept, KeptStore};
use crate::Result;
use crate::cursor::Cursor;
use crate::metrics::RestoreStage;
use crate::operators::{CellId, Context, SourceOperator, Staged};
use crate::runtime::Survey;

/// In place of an offset it has a count of the commits that changed it, which is kept in a cell.
pub(super) struct UnloggedStore {
    kept: Kept,
    commits: CellId,
    sealed_commits: i64,
}

impl UnloggedStore {
    pub(super) fn is_stale(kept: &Kept, context: &Context, commits: CellId) -> bool {
        kept.store.borrow().checkpoint_offset() != context.cells[commits].max(0)
    }

    pub(super) fn open(kept: Kept, context: &Context, commits: CellId, wipe: bool) -> Result<Self> {
        let sealed_commits = context.cells[commits].max(0);
        if wipe {
            let mut store = kept.store.borrow_mut();
            store.wipe()?;
            store.commit(sealed_commits)?;
        }
        Ok(Self {
            kept,
            commits,
            sealed_commits,
        })
    }
}

impl KeptStore for UnloggedStore {
    fn kept(&self) -> &Kept {
        &self.kept
    }

    fn seal(&mut self, context: &mut Context, _: &Inputs, _: &mut Transaction) -> Result<()> {
        if self.has_changes() {
            self.sealed_commits += 1;
            context.cells[self.commits] = self.sealed_commits;
        }
        Ok(self.kept.store.borrow_mut().seal(&mut |_| {})?)
    }

    fn committed(&mut self, _: &Receipt, _: bool) -> Result<()> {
        self.kept.store.borrow_mut().commit(self.sealed_commits)?;
        Ok(())
    }
}

/// Its offset is its task's position in the source.
///
/// An older checkpoint is of no use, because the log may have cleaned away tombstones since.
pub(super) struct SourceStore {
    kept: Kept,
    /// Its place among the task's inputs.
    input: usize,
    sealed_position: Offset,
    restoring: Option<Replay>,
}

struct Replay {
    cursor: Cursor,
    /// Decodes as the source does, and writes straight to the store.
    source: Box<dyn SourceOperator>,
    partition_time: i64,
}

impl SourceStore {
    pub(super) fn open(
        log: &dyn Log,
        survey: &Survey,
        mut kept: Kept,
        (inputs, input): (&Inputs, usize),
        source: Box<dyn SourceOperator>,
    ) -> Result<Self> {
        let cursor = &inputs.0[input].cursor;
        let (partition, position) = (cursor.partition.clone(), cursor.position());
        let mut from = position;
        if kept.store.borrow().checkpoint_offset() != position {
            kept.store.borrow_mut().wipe()?;
            from = survey.offsets(&partition).start;
        }
        kept.meter.restoring(RestoreStage::Start, 0, from..position);
        let restoring = Some(Replay {
            cursor: Cursor::open(log, partition, from)?,
            source,
            partition_time: i64::MIN,
        });
        Ok(Self {
            kept,
            input,
            sealed_position: position,
            restoring,
        })
    }
}

impl KeptStore for SourceStore {
    fn kept(&self) -> &Kept {
        &self.kept
    }

    fn is_restoring(&self) -> bool {
        self.restoring.is_some()
    }

    fn restore_some(
        &mut self,
        context: &mut Context,
        max_bytes: usize,
        waker: &Waker,
    ) -> Result<Option<u64>> {
        let (Some(replay), end) = (&mut self.restoring, self.sealed_position) else {
            return Ok(None);
        };
        let (fetched, mut count) = (replay.cursor.fetch(max_bytes, waker)?, 0);
        while let Some(Some(staged)) = replay.cursor.next(|raw| {
            (raw.offset < end).then(|| {
                replay
                    .source
                    .stage(context, raw, (context.partition, replay.partition_time))
            })
        })? {
            // The task has been past these records, so a faulty one was skipped and counted then.
            if let Staged::At(timestamp) = staged {
                replay.partition_time = replay.partition_time.max(timestamp);
                replay.source.forward(context)?;
            }
            count += 1;
        }
        let (position, mut store) = (replay.cursor.position(), self.kept.store.borrow_mut());
        store.seal(&mut |_| {})?;
        store.commit(position.min(end))?;
        let finished = self.restoring.take_if(|_| position >= end).is_some();
        let meter = &mut self.kept.meter;
        meter.replayed(
            &mut *store,
            fetched.then_some(count),
            position.min(end)..end,
            finished,
        );
        Ok((fetched || finished).then_some(count))
    }

    fn seal(&mut self, _: &mut Context, inputs: &Inputs, _: &mut Transaction) -> Result<()> {
        self.sealed_position = inputs.0[self.input].position();
        Ok(self.kept.store.borrow_mut().seal(&mut |_| {})?)
    }

    fn committed(&mut self, _: &Receipt, _: bool) -> Result<()> {
        self.kept.store.borrow_mut().commit(self.sealed_position)?;
        Ok(())
    }
}
