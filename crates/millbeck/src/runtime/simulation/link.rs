//! The simulated log, as one process sees it.
//!
//! At any call the process may die, and the world may move on, as it would on other threads.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use millbeck_log::{
    Assignment, Error, GroupSpec, Log, Member, Offset, Participant, PendingCommit, Position,
    Reader, Report, Result, TopicChange, TopicInfo, TopicPartition, TopicSpec, Transaction, Writer,
};

use super::commits::{Answer, Queue};
use super::reader::SimulatedReader;
use super::world::{Doom, GROUP, Life, World};
use crate::committer::lock;

#[derive(Clone)]
pub(super) struct Link {
    pub(super) world: Arc<Mutex<World>>,
    /// A place in [`World::lives`].
    pub(super) life: usize,
}

impl Life {
    /// Counts a call towards a doom of this kind, and returns whether that has come.
    pub(super) fn meets(&mut self, doom: Doom) -> bool {
        let Some((_, calls_left)) = self.doom.as_mut().filter(|(it, _)| *it == doom) else {
            return false;
        };
        *calls_left -= 1;
        self.doom.take_if(|(_, left)| *left == 0).is_some()
    }
}

impl Link {
    /// Begins any call on the log or the disk, and fails if the process is dead.
    pub(super) fn call(&self) -> Result<MutexGuard<'_, World>> {
        let mut world = lock(&self.world);
        if world.lives[self.life].meets(Doom::CrashInCall) {
            world.lives[self.life].is_dead = true;
            world.note("died in a call", format_args!("#{}", self.life));
        }
        if world.mishap(16) {
            world.next_tick();
        }
        match world.lives[self.life].is_dead {
            true => Err(Error::Closed),
            false => Ok(world),
        }
    }

    /// Begins a call that waits for the network.
    fn ask(&self) -> Result<MutexGuard<'_, World>> {
        let mut world = self.call()?;
        if world.lives[self.life].is_cut_off && world.mishap(3) {
            world.note("errand unanswered", format_args!("#{}", self.life));
            let (action, reason) = ("ask".to_owned(), "the network is down".to_owned());
            return Err(Error::Unavailable { action, reason });
        }
        Ok(world)
    }
}

fn not_simulated<T>(action: &str) -> Result<T> {
    let (action, reason) = (action.to_owned(), "that is not simulated".to_owned());
    Err(Error::Refused { action, reason })
}

impl Log for Link {
    fn create_topic(&self, name: &str, spec: &TopicSpec) -> Result<TopicInfo> {
        let mut world = self.ask()?;
        match world.topics.contains_key(name) {
            true => Err(Error::TopicExists(name.to_owned())),
            false => Ok(world.create_topic(name, spec)),
        }
    }

    fn alter_topic(&self, _: &str, _: &TopicChange) -> Result<()> {
        not_simulated("alter a topic")
    }

    fn delete_topic(&self, _: &str) -> Result<()> {
        not_simulated("delete a topic")
    }

    fn topic(&self, name: &str) -> Result<Option<TopicInfo>> {
        Ok(self.ask()?.topics.get(name).map(|topic| topic.info.clone()))
    }

    fn topic_names(&self) -> Result<Vec<String>> {
        Ok(self.ask()?.topics.keys().map(ToString::to_string).collect())
    }

    fn offsets(&self, partition: &TopicPartition) -> Result<Range<Offset>> {
        Ok(self.ask()?.partition(partition).offsets.clone())
    }

    fn reader(&self, partition: &TopicPartition, from: Offset) -> Result<Box<dyn Reader>> {
        let reader = SimulatedReader::new(self.clone(), partition.clone(), from);
        Ok(Box::new(reader))
    }

    fn writer(&self, _: Option<&str>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(SetupWriter(self.clone())))
    }

    fn join(&self, spec: &GroupSpec, participant: Arc<dyn Participant>) -> Result<Box<dyn Member>> {
        let go_between = GoBetween {
            link: self.clone(),
            participant,
            writers: Mutex::default(),
        };
        let mut world = self.call()?;
        let session = world.groups.join(spec, Arc::new(go_between))?;
        world.sessions.insert(spec.process_id, session);
        Ok(Box::new(SimulatedMember(self.clone())))
    }

    fn positions(&self, _: &str) -> Result<BTreeMap<TopicPartition, Position>> {
        Ok(self.ask()?.positions.clone())
    }

    fn delete_group(&self, _: &str) -> Result<()> {
        not_simulated("delete a group")
    }

    fn group_names(&self) -> Result<Vec<String>> {
        Ok(vec![GROUP.to_owned()])
    }

    fn member_count(&self, group: &str) -> Result<usize> {
        Ok(self.ask()?.groups.members(group).len())
    }

    fn is_remote(&self) -> bool {
        lock(&self.world).is_remote
    }
}

/// An instance waits for these commits before it joins its group.
struct SetupWriter(Link);

impl Writer for SetupWriter {
    fn commit(&self, transaction: Transaction) -> Box<dyn PendingCommit> {
        let outcome = (self.0.call()).map(|mut world| world.commit_now(transaction));
        Box::new(Answer::ready(outcome))
    }
}

struct TenureWriter(Link, Arc<Queue>);

impl Writer for TenureWriter {
    fn commit(&self, transaction: Transaction) -> Box<dyn PendingCommit> {
        Box::new(match self.0.call() {
            Ok(mut world) => world.submit(&self.1, transaction),
            Err(cause) => Answer::ready(Err(cause)),
        })
    }
}

struct SimulatedMember(Link);

impl Member for SimulatedMember {
    fn request_rebalance(&self) {
        if let Ok(mut world) = self.0.call() {
            let process_id = world.lives[self.0.life].process_id;
            world.later(move |world| world.request_rebalance(process_id));
        }
    }

    fn leave(&self) {
        if let Ok(mut world) = self.0.call() {
            let process_id = world.lives[self.0.life].process_id;
            world.leave(process_id);
        }
    }
}

impl World {
    pub(super) fn request_rebalance(&mut self, process_id: u128) {
        if let Some(session) = self.sessions.get(&process_id) {
            session.request_rebalance();
            self.note("rebalance asked for", format_args!("by {process_id}"));
        }
    }

    pub(super) fn leave(&mut self, process_id: u128) {
        if let Some(session) = self.sessions.remove(&process_id) {
            session.leave();
        }
    }
}

/// Gives a participant writers to the simulated log, in place of those of its group. It is called with
/// the world locked.
struct GoBetween {
    link: Link,
    participant: Arc<dyn Participant>,
    /// The group's last writer, and ours.
    writers: Mutex<Option<[Arc<dyn Writer>; 2]>>,
}

impl Participant for GoBetween {
    fn report(&self) -> Report {
        self.participant.report()
    }

    fn assign(&self, reports: &[Vec<u8>]) -> Vec<Assignment> {
        self.participant.assign(reports)
    }

    fn assigned(&self, data: &[u8], writer: &Arc<dyn Writer>) {
        let mut writers = lock(&self.writers);
        writers.take_if(|[known, _]| !Arc::ptr_eq(known, writer));
        let [_, ours] = writers.get_or_insert_with(|| {
            let queue = Queue::of_tenure(self.link.life, writer.clone());
            let ours: Arc<dyn Writer> = Arc::new(TenureWriter(self.link.clone(), Arc::new(queue)));
            [writer.clone(), ours]
        });
        self.participant.assigned(data, ours);
    }

    fn lost(&self, cause: Error) {
        self.participant.lost(cause);
    }

    fn failed(&self, cause: Error) {
        self.participant.failed(cause);
    }
}
