//! Queries, which are answered between two records.

use millbeck_log::TaskId;

use super::Station;
use crate::runtime::crew::Crew;
use crate::runtime::group::Duty;
use crate::task::Replica;

/// Something to do with a task's stores. Dropping it tells the asker that they are not here.
pub(crate) struct Job {
    pub(crate) needs: Needs,
    pub(crate) run: Box<dyn FnOnce(Replica<'_>) + Send>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needs {
    /// A standby will do.
    AnyCopy,
    Task,
    /// The job cannot tell committed state from the rest, so there must be no other.
    TaskAtRest,
}

impl Station {
    pub(in crate::runtime) fn visit(&mut self, task: TaskId, job: Job) {
        self.visits.push((task, job));
        self.answer();
    }

    pub(in crate::runtime) fn is_awaited(&self) -> bool {
        !self.visits.is_empty() || !self.awaiting_rest.is_empty()
    }

    /// Answers those who have waited for a task to be fit to read, or for all to be at rest.
    /// Returns whether there was any such answer, since a task may then go on.
    pub(super) fn answer(&mut self) -> bool {
        if !self.is_awaited() {
            return false;
        }
        let waiting = self.visits.len() + self.awaiting_rest.len();
        self.set_rests();
        for (task, job) in std::mem::take(&mut self.visits) {
            let waiting = self.try_job(task, job);
            self.visits.extend(waiting.map(|job| (task, job)));
        }
        // It has to have heard first, if it is closing, or its tasks would go on afterwards.
        if self.changes_seen == self.instance.roster.changes() && self.crews().all(Crew::is_at_rest)
        {
            self.awaiting_rest.clear();
        }
        self.set_rests();
        self.visits.len() + self.awaiting_rest.len() < waiting
    }

    /// Returns the job if it has to wait.
    fn try_job(&mut self, id: TaskId, job: Job) -> Option<Job> {
        let needs_rest = job.needs == Needs::TaskAtRest;
        let running = self.crews_mut().find_map(|crew| crew.task(id));
        if let Some((task, is_at_rest)) = running {
            if task.is_restoring() || needs_rest && !is_at_rest {
                return Some(job);
            }
            (job.run)(Replica::Active(task));
            task.take_stock();
            // Otherwise only queries would fail, and nothing would have the store rebuilt.
            if let Err(cause) = task.check_stores() {
                self.instance.fail(cause);
            }
            return None;
        }
        if let Some(standby) = self.standbys.get_mut(&id)
            && job.needs == Needs::AnyCopy
            && standby.is_whole()
        {
            (job.run)(Replica::Standby(standby));
            standby.report_memory();
            return None;
        }
        let is_coming = match self.duties.get(&id) {
            _ if self.changes_seen != self.instance.roster.changes() => true,
            Some(duty) => !self.is_closing && (*duty == Duty::Run || job.needs == Needs::AnyCopy),
            None => false,
        };
        is_coming.then_some(job)
    }
}
