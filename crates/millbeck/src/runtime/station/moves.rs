//! Tasks coming and going, while those that stay go on.

use std::collections::BTreeMap;
use std::task::Waker;

use millbeck_log::TaskId;

use super::Station;
use crate::Result;
use crate::runtime::crew::Crew;
use crate::runtime::group::{Duty, Presence};
use crate::runtime::{Errand, Event, Survey};
use crate::task::{Standby, Task};

/// Tasks that wait for the log to say where they stand.
pub(super) struct Opening {
    tasks: BTreeMap<TaskId, Duty>,
    survey: Errand<Survey>,
}

impl Station {
    /// Brings what it has nearer to what it should have. Returns whether anything changed.
    pub(in crate::runtime) fn do_duties(&mut self, now_ms: i64, waker: &Waker) -> Result<bool> {
        if self.cleanup_ms.take_if(|due| *due <= now_ms).is_some() {
            self.clean_up(now_ms)?;
        }
        let changes = self.instance.roster.changes();
        let mut moved = std::mem::replace(&mut self.changes_seen, changes) != changes;
        if moved {
            self.read_duties()?;
        }
        moved |= self.release()?;
        moved |= self.open_surveyed()?;
        if moved {
            self.begin_opening(now_ms, waker);
            self.open_surveyed()?;
            self.note_outdated();
            self.set_rests();
            self.tell_roster(&[]);
        }
        Ok(moved)
    }

    fn read_duties(&mut self) -> Result<()> {
        let duties = self.instance.roster.duties(self.worker)?;
        self.is_closing = self.instance.roster.is_closing();
        self.cleanup_ms = duties.cleanup_ms.filter(|_| self.worker == 0);
        self.duties = duties.tasks;
        let known = self.tenure.as_ref().map(|(number, _)| number);
        if known != duties.tenure.as_ref().map(|(number, _)| number) {
            self.drop_tenure()?;
            self.tenure = duties.tenure.map(|(number, writer)| {
                let deployment = &self.instance.deployment;
                let writer = deployment.guarded_writer(&*self.environment.log, writer);
                (number, Crew::new(&self.environment, &self.instance, writer))
            });
        }
        if let Some(opening) = &mut self.opening {
            let is_wanted = |task: &TaskId, duty: &Duty| self.duties.get(task) == Some(duty);
            (opening.tasks).retain(|task, duty| is_wanted(task, duty) && !self.is_closing);
        }
        self.set_rests();
        Ok(())
    }

    /// Drops the group's tasks with all that they have not committed. Their stores are reopened at
    /// their checkpoints, since nothing uncommitted has reached the disk.
    pub(super) fn drop_tenure(&mut self) -> Result<()> {
        // What it has learnt may be out of date by the next tenure.
        (self.opening, self.suspicion) = (None, None);
        let tasks = self.tenure.take().map(|(_, crew)| crew.ids().collect());
        let tasks: Vec<_> = tasks.unwrap_or_default();
        tasks.into_iter().try_for_each(|task| self.note_gone(task))
    }

    /// Lets go of the tasks that are leaving and have come to rest, and of standbys no longer wanted.
    fn release(&mut self) -> Result<bool> {
        let duties = &self.duties;
        let tasks = match &mut self.tenure {
            Some((_, crew)) => crew.take_rested(|task| {
                duties.get(&task) != Some(&Duty::Run) || self.outdated.contains(&task)
            }),
            None => Vec::new(),
        };
        let unwanted = (self.standbys).extract_if(.., |task, _| !duties.contains_key(task));
        let standbys: Vec<_> = unwanted.collect();
        if tasks.is_empty() && standbys.is_empty() {
            return Ok(false);
        }
        let ids = tasks.iter().map(|task| task.id);
        let ids: Vec<_> = ids.chain(standbys.iter().map(|(id, _)| *id)).collect();
        // The successor need not wait for the checkpoints.
        self.tell_roster(&ids);
        for mut task in tasks {
            task.checkpoint()?;
            task.close()?;
        }
        for (_, mut standby) in standbys {
            standby.checkpoint()?;
        }
        ids.into_iter().try_for_each(|task| self.note_gone(task))?;
        Ok(true)
    }

    fn note_outdated(&mut self) {
        let deployment = &self.instance.deployment;
        let tasks = self.tenure.iter().flat_map(|(_, crew)| crew.tasks());
        let outdated =
            tasks.filter(|task| task.input_count() < deployment.inputs_of(task.id).count());
        self.outdated = outdated.map(|task| task.id).collect();
    }

    fn note_gone(&self, task: TaskId) -> Result<()> {
        let deployment = &self.instance.deployment;
        deployment.monitor.forget_task(deployment, task);
        let offset = deployment.checkpointed(&*self.environment.disk, task)?;
        self.instance.note_progress(task, (offset, None));
        Ok(())
    }

    fn begin_opening(&mut self, now_ms: i64, waker: &Waker) {
        self.opening.take_if(|opening| opening.tasks.is_empty());
        if self.opening.is_some() || self.is_closing {
            return;
        }
        let (open, deployment) = (self.presence(), &self.instance.deployment);
        let mut tasks = self.duties.clone();
        tasks.retain(|task, duty| match (open.get(task), duty) {
            (None, Duty::Follow) => true,
            (None | Some(Presence::Open(Duty::Follow)), Duty::Run) => {
                self.tenure.is_some() || deployment.is_global(*task)
            }
            _ => false,
        });
        if tasks.is_empty() {
            return;
        }
        let (log, instance) = (self.environment.log.clone(), self.instance.clone());
        let surveyed = tasks.clone();
        let survey = self.environment.errand(waker, move || {
            Survey::take(&*log, &instance.deployment, &surveyed, now_ms)
        });
        self.opening = Some(Opening { tasks, survey });
    }

    fn open_surveyed(&mut self) -> Result<bool> {
        let Some(survey) = self.opening.as_ref().and_then(|it| it.survey.poll()) else {
            return Ok(false);
        };
        let tasks = self.opening.take().into_iter().flat_map(|it| it.tasks);
        let survey = match survey {
            // The log has spent its own time limit on this, so asking again at once is no busy loop.
            Err(cause) if cause.is_outage() => {
                tracing::warn!(application = self.instance.id(), %cause, "cannot open tasks yet");
                return Ok(true);
            }
            survey => survey?,
        };
        let (environment, deployment) = (&self.environment, &self.instance.deployment);
        let (mut globals, mut running) = (Vec::new(), Vec::new());
        for (id, duty) in tasks {
            if duty == Duty::Follow {
                let standby = Standby::open(environment, deployment, id, &survey)?;
                self.instance.note_standby(&standby);
                self.standbys.insert(id, standby);
                continue;
            }
            deployment.monitor.set_standby_lag(id, None);
            let task = Task::open(
                environment,
                deployment,
                id,
                &survey,
                self.standbys.remove(&id),
            )?;
            match deployment.is_global(id) {
                true => globals.push(task),
                false => running.push(task),
            }
        }
        self.globals.add(globals);
        if let Some((_, crew)) = &mut self.tenure {
            crew.add(running);
        }
        Ok(true)
    }

    fn presence(&self) -> BTreeMap<TaskId, Presence> {
        let following = self.standbys.keys();
        let following = following.map(|&task| (task, Presence::Open(Duty::Follow)));
        let opening = self.opening.iter().flat_map(|opening| &opening.tasks);
        let running = self.crews().flat_map(Crew::ids);
        following
            .chain(opening.map(|(&task, &duty)| (task, Presence::Opening(duty))))
            .chain(running.map(|task| (task, Presence::Open(Duty::Run))))
            .collect()
    }

    fn tell_roster(&self, closing: &[TaskId]) {
        let mut presence = self.presence();
        presence.extend(closing.iter().map(|&task| (task, Presence::Closing)));
        if self.instance.roster.note_presence(self.worker, &presence) {
            self.instance.request_rebalance();
        }
        self.instance.lifecycle.note(Event::TasksMoved);
    }

    fn clean_up(&self, now_ms: i64) -> Result<()> {
        let (deployment, disk) = (&self.instance.deployment, &*self.environment.disk);
        let mut stale = self
            .instance
            .roster
            .take_stale(self.worker, now_ms)
            .into_iter();
        stale.try_for_each(|task| deployment.delete_stores_of(disk, task))
    }
}
