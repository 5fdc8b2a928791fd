//! Tasks joining a crew, coming to rest, and leaving it.

use millbeck_log::TaskId;

use super::Crew;
use crate::Result;
use crate::task::Task;

/// A task, and how it stands in its crew.
pub(super) struct Hand {
    pub(super) task: Task,
    pub(super) turns_missed: u32,
    pub(super) rest: Rest,
    pub(super) is_in_flight: bool,
}

/// A task that is to rest gets no turns, and seals once more. What it would commit after that, such as
/// a fresher mark, can be done without.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rest {
    Working,
    Asked,
    Sealed,
}

impl Hand {
    pub(super) fn has_changes(&self) -> bool {
        self.rest != Rest::Sealed && self.task.has_changes()
    }

    fn is_at_rest(&self) -> bool {
        self.rest != Rest::Working && !self.has_changes() && !self.is_in_flight
    }
}

impl Crew {
    pub(in crate::runtime) fn add(&mut self, tasks: Vec<Task>) {
        for task in tasks {
            self.instance
                .note_progress(task.id, task.changelog_progress());
            self.hands.push(Hand {
                task,
                turns_missed: 0,
                rest: Rest::Working,
                is_in_flight: false,
            });
        }
        self.note_restoring();
    }

    pub(in crate::runtime) fn ids(&self) -> impl Iterator<Item = TaskId> {
        self.tasks().map(|task| task.id)
    }

    /// A task, and whether it is at rest.
    pub(in crate::runtime) fn task(&mut self, id: TaskId) -> Option<(&mut Task, bool)> {
        let hand = self.hands.iter_mut().find(|hand| hand.task.id == id)?;
        let is_at_rest = hand.is_at_rest();
        Some((&mut hand.task, is_at_rest))
    }

    /// Lets the others go on. `is_to_rest` is also told whether a task is restoring.
    pub(in crate::runtime) fn rest_those(&mut self, is_to_rest: impl Fn(TaskId, bool) -> bool) {
        for Hand { task, rest, .. } in &mut self.hands {
            *rest = match (is_to_rest(task.id, task.is_restoring()), *rest) {
                (false, _) => Rest::Working,
                (true, Rest::Working) => Rest::Asked,
                (true, rest) => rest,
            };
        }
    }

    pub(in crate::runtime) fn is_at_rest(&self) -> bool {
        self.hands.iter().all(Hand::is_at_rest)
    }

    /// Removes the tasks that are leaving, once all that they have done is committed.
    pub(in crate::runtime) fn take_rested(
        &mut self,
        is_leaving: impl Fn(TaskId) -> bool,
    ) -> Vec<Task> {
        let is_free = |hand: &mut Hand| hand.is_at_rest() && is_leaving(hand.task.id);
        let free = self.hands.extract_if(.., is_free);
        let tasks: Vec<_> = free.map(|hand| hand.task).collect();
        if !tasks.is_empty() {
            self.note_restoring();
        }
        tasks
    }

    /// Checkpoints, so that the next start replays nothing.
    pub(in crate::runtime) fn close(&mut self) -> Result<()> {
        for hand in &mut self.hands {
            if self.environment.keeps_state && hand.is_at_rest() {
                hand.task.checkpoint()?;
            }
            hand.task.report_stores();
        }
        self.hands.iter_mut().try_for_each(|hand| hand.task.close())
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        for hand in self.hands.drain(..) {
            self.instance.discard(hand.task);
        }
        self.note_restoring();
    }
}
