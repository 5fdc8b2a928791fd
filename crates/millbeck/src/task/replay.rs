//! Reading a changelog into its store: for ever as a standby, or up to an end before its task runs.

use std::ops::Range;
use std::task::Waker;

use millbeck_log::Offset;
use millbeck_state::ChangelogRecord;

use super::freshness::Freshness;
use super::kept::KeptStore;
use super::logged_store::LoggedStore;
use crate::Result;
use crate::cursor::Cursor;
use crate::metrics::RestoreStage;
use crate::runtime::Ends;

pub(super) struct Replay {
    cursor: Cursor,
    /// The furthest end that is known. What a fetch knows can be less, since another writer's open
    /// transaction hides the committed records behind it.
    end: Offset,
    began_ms: i64,
    /// It has applied nothing since it was at a fetch's end, which lies between two transactions.
    is_whole: bool,
}

/// The sum of the changelog offsets that stores have reached, and of those that are left.
pub(super) fn sum_progress<'a>(stores: impl Iterator<Item = &'a dyn KeptStore>) -> (u64, u64) {
    let count = |offsets: Offset| offsets.max(0).unsigned_abs();
    let all = stores.map(KeptStore::unapplied);
    all.fold((0, 0), |(reached, left), unapplied| {
        (
            reached + count(unapplied.start),
            left + count(unapplied.end - unapplied.start),
        )
    })
}

impl LoggedStore {
    /// Starts from the checkpoint, if the changelog can bring that up to date, and else from nothing.
    pub(super) fn begin_replay(
        &mut self,
        offsets: Range<Offset>,
        must_rebuild: bool,
    ) -> Result<()> {
        let mut store = self.kept.store.borrow_mut();
        let checkpoint = store.checkpoint_offset();
        let least = offsets.start.max(self.held.unwrap_or(0));
        let is_stale = |freshness: &Freshness| freshness.is_stale(offsets.end);
        let is_useless = !(least..=offsets.end).contains(&checkpoint)
            || self.freshness.as_ref().is_some_and(is_stale);
        if must_rebuild || checkpoint > 0 && is_useless {
            tracing::info!(changelog = %self.changelog, checkpoint, "rebuilding a store that its changelog cannot bring up to date");
            store.wipe()?;
        }
        if store.checkpoint_offset() == 0 {
            (self.freshness.iter_mut()).try_for_each(Freshness::start_over)?;
        }
        let from = store.checkpoint_offset().max(offsets.start);
        self.replay = Some(Replay {
            cursor: Cursor::open(&*self.environment.log, self.changelog.clone(), from)?,
            end: offsets.end,
            began_ms: self.environment.clock.now_ms(),
            is_whole: from >= offsets.end,
        });
        Ok(())
    }

    /// Its task is about to run. The changelog's last writer has gone, and left it with these offsets.
    pub(super) fn take_over(&mut self, offsets: Range<Offset>) -> Result<()> {
        if self.has_fallen_behind(offsets.end) {
            self.begin_replay(offsets.clone(), true)?;
        }
        if let Some(replay) = &mut self.replay {
            (replay.end, replay.began_ms) = (offsets.end, self.environment.clock.now_ms());
        }
        let unapplied = self.unapplied();
        self.kept.meter.restoring(RestoreStage::Start, 0, unapplied);
        Ok(())
    }

    /// Whether the log may have dropped tombstones that the rows in memory lack.
    fn has_fallen_behind(&self, end: Offset) -> bool {
        (self.freshness.as_ref()).is_some_and(|freshness| freshness.has_lapsed(end))
    }

    /// Applies one fetch. Returns how many records that was, or nothing if it has to wait.
    fn apply_some(&mut self, max_bytes: usize, waker: &Waker) -> Result<Option<u64>> {
        let Some(Replay { cursor, .. }) = &mut self.replay else {
            return Ok(None);
        };
        let fetched = match cursor.fetch(max_bytes, waker) {
            Ok(fetched) => fetched,
            // A trim has overtaken it, perhaps the last owner's, reaching a broker late.
            Err(error) => {
                let (.., kept) = error.as_out_of_range().ok_or_else(|| error.clone())?;
                return self.begin_replay(kept.clone(), true).map(|()| Some(0));
            }
        };
        let (mut store, mut count) = (self.kept.store.borrow_mut(), 0);
        while let Some(applied) = cursor.next(|raw| {
            let record = ChangelogRecord {
                key: raw.key.unwrap_or_default(),
                value: raw.value,
                timestamp: raw.timestamp,
            };
            store
                .restore(raw.offset, record)
                .map_err(|error| crate::Error::from(error).at(&self.changelog, raw.offset))
        })? {
            applied?;
            count += 1;
        }
        Ok(fetched.then_some(count))
    }

    /// A step towards the end that was known when it was taken over.
    pub(super) fn restore(&mut self, max_bytes: usize, waker: &Waker) -> Result<Option<u64>> {
        let count = match self.unapplied().is_empty() {
            true => None,
            false => self.apply_some(max_bytes, waker)?,
        };
        let (unapplied, Some(replay)) = (self.unapplied(), &self.replay) else {
            return Ok(None);
        };
        let (began_ms, finished) = (replay.began_ms, unapplied.is_empty());
        let mut store = self.kept.store.borrow_mut();
        (self.kept.meter).replayed(&mut *store, count, unapplied.clone(), finished);
        let restored_to = store.committed_offset();
        drop(store);
        if finished {
            (self.replay, self.settled) = (None, restored_to);
            self.note_complete(began_ms, unapplied.start);
        }
        Ok(count.or(finished.then_some(0)))
    }

    /// A standby's step. Returns whether there was anything to do.
    pub(super) fn follow(
        &mut self,
        max_bytes: usize,
        waker: &Waker,
        is_in_touch: bool,
    ) -> Result<bool> {
        let count = self.apply_some(max_bytes, waker)?;
        let Some(replay) = &mut self.replay else {
            return Ok(false);
        };
        let (position, is_caught_up) = (replay.cursor.position(), replay.cursor.is_caught_up());
        replay.end = replay.end.max(replay.cursor.end().unwrap_or(0));
        replay.is_whole = is_caught_up || replay.is_whole && count.unwrap_or(0) == 0;
        let end = replay.end;
        if self.has_fallen_behind(end) {
            // The first fetch then says where the changelog starts.
            return self.begin_replay(0..end, true).map(|()| true);
        }
        // A process that wakes from a long stop seems caught up until it has fetched again.
        if is_caught_up && is_in_touch && !self.has_fallen_behind(Offset::MAX) {
            self.note_complete(self.environment.clock.now_ms(), position);
        }
        Ok(count.is_some())
    }

    pub(super) fn replay_remaining(&self) -> Option<Range<Offset>> {
        let Replay { cursor, end, .. } = self.replay.as_ref()?;
        Some(cursor.position()..cursor.position().max(*end))
    }

    pub(super) fn is_whole(&self) -> bool {
        self.replay.as_ref().is_none_or(|replay| replay.is_whole)
    }

    pub(super) fn has_reached(&self, ends: &Ends) -> bool {
        let unapplied = self.unapplied();
        unapplied.is_empty()
            && (ends.get(&self.changelog)).is_none_or(|&end| unapplied.start >= end)
    }
}
