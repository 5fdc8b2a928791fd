//! Inputs that go before all others, whatever their timestamps.
//!
//! Nothing of this is stored. Behind a shuffle an input can be dry while its writers have rows to come.
//! So a task that is still loading gives the least time of all as its frontier, and its readers count
//! as loading until each writer's marks say otherwise.

use super::Task;
use super::inputs::{Input, Inputs};
use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preload {
    No,
    /// It has not been read to its end since the task began.
    Loading,
    /// It has, but tables made from it may have coalesced updates that wait for the seal.
    Read,
    Loaded,
}

impl Preload {
    pub(super) fn new(is_preloaded: bool) -> Self {
        if is_preloaded {
            Self::Loading
        } else {
            Self::No
        }
    }
}

impl Input {
    /// Whether no other input has a turn: this one's record is next, or is waited for.
    #[inline]
    pub(super) fn goes_first(&self) -> bool {
        match self.preload {
            Preload::No => false,
            Preload::Loading | Preload::Read => true,
            Preload::Loaded => !self.is_dry(),
        }
    }

    fn is_dry(&self) -> bool {
        self.staged.is_none() && self.cursor.is_caught_up()
    }
}

impl Inputs {
    pub(super) fn is_loading(&self) -> bool {
        let mut states = self.0.iter().map(|input| input.preload);
        states.any(|state| matches!(state, Preload::Loading | Preload::Read))
    }

    /// Learns that the task has sealed. Returns whether an input was waiting for that.
    pub(super) fn finish_loading(&mut self) -> bool {
        let mut has_finished = false;
        for input in self.0.iter_mut().filter(|it| it.preload == Preload::Read) {
            (input.preload, has_finished) = (Preload::Loaded, true);
        }
        has_finished
    }
}

impl Task {
    /// Notes which inputs have been read to their ends.
    pub(super) fn note_loaded(&mut self) -> Result<()> {
        // Rows may be waiting for their calls, or for the rest of a burst.
        if !self.inputs.is_loading() || self.callers.held().is_some() || self.context.unfinished {
            return Ok(());
        }
        let will_seal = self.inputs.has_moved() || self.stores.iter().any(|it| it.has_changes());
        for input in &mut self.inputs.0 {
            if input.preload == Preload::Loading
                && input.is_dry()
                && (self.holdback).has_loaded(&*self.environment.log, input.index)?
            {
                input.preload = Preload::Read;
                self.context.commit_requested |= will_seal;
            }
        }
        if !will_seal {
            self.inputs.finish_loading();
        }
        Ok(())
    }
}
