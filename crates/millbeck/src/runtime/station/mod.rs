//! All that one worker has of one application: its tasks, its standbys, and those who wait for them.

mod moves;
mod running;
mod search;
mod visits;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::task::Waker;

use millbeck_log::TaskId;
pub(crate) use visits::{Job, Needs};

use self::moves::Opening;
use self::running::Suspicion;
use self::search::Search;
use super::crew::Crew;
use super::group::{Duty, GlobalWriter};
use super::{Ends, Environment, Instance};
use crate::Result;
use crate::task::Standby;

pub(super) struct Station {
    environment: Arc<Environment>,
    pub(super) instance: Arc<Instance>,
    worker: usize,
    /// The roster's count of changes when these duties were read.
    changes_seen: u64,
    duties: BTreeMap<TaskId, Duty>,
    is_closing: bool,
    cleanup_ms: Option<i64>,
    search: Option<Search>,
    /// The tasks that lack a late topic, and are to be reopened.
    outdated: BTreeSet<TaskId>,
    opening: Option<Opening>,
    globals: Crew,
    /// The group's tasks, with the number of the tenure under which they commit.
    tenure: Option<(u64, Crew)>,
    suspicion: Option<Suspicion>,
    standbys: BTreeMap<TaskId, Standby>,
    standby_turns: u64,
    visits: Vec<(TaskId, Job)>,
    /// Each is dropped once all that was processed is committed.
    awaiting_rest: Vec<Sender<()>>,
}

impl Station {
    pub(super) fn new(
        environment: &Arc<Environment>,
        instance: Arc<Instance>,
        worker: usize,
    ) -> Self {
        Self {
            environment: environment.clone(),
            globals: Self::no_globals(environment, &instance),
            search: (worker == 0 && instance.deployment.has_patterns())
                .then(|| Search::after(environment.clock.now_ms())),
            outdated: BTreeSet::new(),
            instance,
            worker,
            changes_seen: 0,
            duties: BTreeMap::new(),
            is_closing: false,
            cleanup_ms: None,
            opening: None,
            tenure: None,
            suspicion: None,
            standbys: BTreeMap::new(),
            standby_turns: 0,
            visits: Vec::new(),
            awaiting_rest: Vec::new(),
        }
    }

    fn no_globals(environment: &Arc<Environment>, instance: &Arc<Instance>) -> Crew {
        let writer = GlobalWriter(instance.roster.clone());
        Crew::new(environment, instance, Arc::new(writer))
    }

    fn crews(&self) -> impl Iterator<Item = &Crew> {
        std::iter::once(&self.globals).chain(self.tenure.iter().map(|(_, crew)| crew))
    }

    fn crews_mut(&mut self) -> impl Iterator<Item = &mut Crew> {
        std::iter::once(&mut self.globals).chain(self.tenure.iter_mut().map(|(_, crew)| crew))
    }

    /// Does a bounded amount of work, and returns whether there was any. With `hurry`, somebody is
    /// waiting for all to be committed.
    pub(super) fn step(&mut self, now_ms: i64, hurry: bool, waker: &Waker) -> Result<bool> {
        self.search_if_due(now_ms);
        let mut worked = self.do_duties(now_ms, waker)?;
        worked |= match self.globals.step(now_ms, hurry, waker) {
            // Only while closing. What it could not commit, its next start reads again.
            Err(cause) if cause.is_lost_tenure() => {
                self.globals = Self::no_globals(&self.environment, &self.instance);
                true
            }
            outcome => outcome?,
        };
        worked |= self.run_tasks(now_ms, hurry, waker)?;
        worked |= self.follow(now_ms)?;
        Ok(self.answer() || worked)
    }

    /// Gives a turn to the standby that has waited longest for one.
    fn follow(&mut self, now_ms: i64) -> Result<bool> {
        let runnable = self
            .standbys
            .values_mut()
            .filter(|it| it.is_runnable(now_ms));
        let Some(standby) = runnable.min_by_key(|standby| standby.last_turn) else {
            return Ok(false);
        };
        self.standby_turns += 1;
        standby.last_turn = self.standby_turns;
        standby.run(now_ms, self.tenure.is_some())?;
        self.instance.note_standby(standby);
        if self.environment.budget.is_exceeded() {
            self.environment.wake_workers();
        }
        Ok(true)
    }

    /// When to step again, if nothing wakes the worker before.
    pub(super) fn deadline_ms(&self) -> Option<i64> {
        let crews = self.crews().filter_map(Crew::deadline_ms);
        let standbys = self.standbys.values().map(Standby::deadline_ms);
        (crews.chain(self.cleanup_ms))
            .chain(self.search.as_ref().map(|search| search.due_ms))
            .chain(standbys)
            .min()
    }

    pub(super) fn nudge(&self) {
        self.crews().for_each(Crew::nudge);
    }

    /// Whether it has the tasks that it should, and each has done all there is, up to `ends` at least.
    pub(super) fn is_quiet(&self, ends: &Ends) -> bool {
        self.changes_seen == self.instance.roster.changes()
            && self.tenure.is_some()
            && self.opening.is_none()
            && self.suspicion.is_none()
            && self.outdated.is_empty()
            && self.crews().all(|crew| crew.is_quiet(ends))
            && self.standbys.values().all(|it| it.is_quiet(ends))
    }

    /// Drops `reply` once all that has been processed is committed.
    pub(super) fn rest(&mut self, reply: Sender<()>) {
        self.awaiting_rest.push(reply);
    }

    /// Halts each task that is leaving, or whose committed state somebody is waiting for.
    fn set_rests(&mut self) {
        let rests_all = self.is_closing || !self.awaiting_rest.is_empty();
        let (duties, visits) = (&self.duties, &self.visits);
        let is_awaited = |task| {
            visits
                .iter()
                .any(|(id, job)| *id == task && job.needs == Needs::TaskAtRest)
        };
        let tenure = self.tenure.iter_mut().map(|(_, crew)| crew);
        for crew in tenure.chain([&mut self.globals]) {
            crew.rest_those(|task, is_restoring| {
                rests_all
                    || duties.get(&task) != Some(&Duty::Run)
                    || self.outdated.contains(&task)
                    || !is_restoring && is_awaited(task)
            });
        }
    }

    /// Checkpoints what is at rest, so that the next start replays nothing.
    pub(super) fn close(&mut self) -> Result<()> {
        self.crews_mut().try_for_each(Crew::close)?;
        let keeps_state = self.environment.keeps_state;
        let mut standbys = self.standbys.values_mut().filter(|_| keeps_state);
        standbys.try_for_each(Standby::checkpoint)
    }
}

impl Drop for Station {
    fn drop(&mut self) {
        let standbys = std::mem::take(&mut self.standbys).into_values();
        standbys.for_each(|standby| self.instance.discard(standby));
    }
}
