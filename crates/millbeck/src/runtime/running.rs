//! Starting applications, waiting for them, and stopping them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use millbeck_log::{Log, Offset, Position};

use super::group::Duty;
use super::{Application, Command, Ends, Event, Instance, Runtime, Shared, refuse_if_running};
use crate::{Result, Settings, Topology};

/// How often the log is asked how far other instances have come.
pub(super) const SETTLE_POLL: Duration = Duration::from_millis(20);
/// How often a wait considers whether to go on.
const PATIENCE: Duration = Duration::from_millis(250);

impl Shared {
    /// Sends each worker a command about an application, and waits for them.
    pub(super) fn ask(
        &self,
        instance: &Arc<Instance>,
        command: fn(Arc<Instance>, Sender<()>) -> Command,
    ) {
        self.pool.ask_all(|reply| command(instance.clone(), reply));
    }

    pub(super) fn stop(&self, instance: &Arc<Instance>) {
        instance.lifecycle.note(Event::Closing);
        instance.roster.close();
        self.ask(instance, Command::Commit);
        // Its successors need not wait for the checkpoints.
        instance.leave();
        self.ask(instance, Command::Close);
        instance.roster.retire();
        self.running().retain(|other| !Arc::ptr_eq(other, instance));
        instance.lifecycle.note(Event::Closed);
    }
}

impl Runtime {
    /// Starts a topology, from where its application last committed. Stores are restored as it runs.
    ///
    /// On a log that other processes share, this one joins those that run the same id, and is given its
    /// part of the tasks a little later. Until then it is [starting](crate::State::Starting).
    ///
    /// # Errors
    ///
    /// If a source or sink topic is missing, joined topics have unequal partition counts, the id is
    /// already running here, or the topology would abandon or misread the state of the one that ran before.
    pub fn start(&self, topology: &Topology, settings: impl Into<Settings>) -> Result<Application> {
        self.0.pool.refuse_worker()?;
        let settings = settings.into();
        let instance = {
            let mut running = self.0.running();
            refuse_if_running(&running, &settings.application_id)?;
            let instance = Instance::join(&self.0.environment, topology.clone(), settings)?;
            running.push(instance.clone());
            instance
        };
        self.0.ask(&instance, Command::Start);
        let application = Application::new(self.0.clone(), instance);
        application.check().map(|()| application)
    }

    /// Waits until every application has processed and committed all that there is to read, one
    /// another's output included, and its standbys have caught up. While producers keep writing, or a
    /// punctuation falls due more often than a commit can land, that may be never. Paused applications
    /// leave their input unread.
    ///
    /// It also waits for the applications' other instances to commit all their input. They may yet
    /// close windows that were [waiting for time](Settings::idle_writer_delay) alone.
    ///
    /// # Errors
    ///
    /// If an application has stopped.
    pub fn settle(&self) -> Result<()> {
        self.settle_unless(|| Ok(false)).map(drop)
    }

    /// Returns whether it has settled. It asks now and then whether that `is_hopeless`.
    pub(super) fn settle_unless(&self, is_hopeless: impl Fn() -> Result<bool>) -> Result<bool> {
        self.0.pool.refuse_worker()?;
        let mut asked = Instant::now();
        let (commits, mut ends) = (&self.0.environment.commits, Arc::new(Ends::new()));
        loop {
            let before = commits.load(SeqCst);
            let replies = (self.0.pool).tell_all(|reply| Command::Settle(ends.clone(), reply));
            let mut patience = PATIENCE.saturating_sub(asked.elapsed());
            while patience.is_zero()
                || replies.recv_timeout(patience) != Err(RecvTimeoutError::Disconnected)
            {
                let verdict = is_hopeless();
                if !matches!(verdict, Ok(false)) {
                    (self.0.pool).ask_all(|_| Command::Unsettle(ends.clone()));
                    return verdict.map(|_| false);
                }
                (asked, patience) = (Instant::now(), PATIENCE);
            }
            let (mut ends_now, mut all_is_read) = (Ends::new(), true);
            let running = self.0.running().clone();
            for instance in running {
                instance.check()?;
                all_is_read &= instance.is_read_up(&**self.log(), &mut ends_now)?;
            }
            // A commit on one worker may have given work to another that had already replied.
            let is_still = commits.load(SeqCst) == before && ends_now == *ends;
            match (is_still, all_is_read) {
                (true, true) => return Ok(true),
                (true, false) => std::thread::sleep(SETTLE_POLL),
                (false, _) => ends = Arc::new(ends_now),
            }
        }
    }

    /// Ends finite input: [settles](Self::settle), and then has every application give out its final
    /// results, unmatched records and suppressed updates, those upstream first.
    ///
    /// Each operator's clock moves just far enough for that, and for good: a later record for one of
    /// those windows is late. Only the tasks of this process are closed. Give the applications an
    /// [idle timeout](Settings::idle_timeout), if only `Duration::MAX`, where a window is below another.
    ///
    /// # Errors
    ///
    /// If an application has stopped.
    pub fn close_windows(&self) -> Result<()> {
        self.settle()?;
        self.0.environment.closings.fetch_add(1, SeqCst);
        let settled = self.settle();
        self.0.environment.closings.fetch_sub(1, SeqCst);
        settled
    }
}

/// Whether a group with this position, or with none, is past all the offsets that are `kept`.
pub(super) fn has_committed(position: Option<&Position>, kept: &Range<Offset>) -> bool {
    position.map_or(kept.start, |it| it.offset) >= kept.end
}

impl Instance {
    /// Whether the tasks of other instances have committed all their input. It adds the ends of all that
    /// is read, which tasks here must be told: on a remote log their last fetch may be out of date.
    fn is_read_up(&self, log: &dyn Log, ends: &mut Ends) -> Result<bool> {
        if self.lifecycle.is_paused() || !log.is_remote() && self.roster.is_alone() {
            return Ok(true);
        }
        let (deployment, own) = (&self.deployment, self.roster.tasks(Duty::Run));
        // Before the ends, or an upstream commit between the two would go unseen.
        let positions = log.positions(self.id())?;
        let mut is_read_up = true;
        for task in deployment.tasks() {
            for (_, input) in deployment.inputs_of(task) {
                let kept = log.offsets(&input)?;
                is_read_up &= own.contains(&task) || has_committed(positions.get(&input), &kept);
                ends.insert(input, kept.end);
            }
        }
        let marks = own.iter().flat_map(|&task| deployment.marks_read_by(task));
        let standbys = self.roster.tasks(Duty::Follow).into_iter();
        for partition in marks.chain(standbys.flat_map(|task| deployment.changelogs_of(task))) {
            let end = log.offsets(&partition)?.end;
            ends.insert(partition, end);
        }
        Ok(is_read_up)
    }
}
