//! All that outlasts a process: the log, the wall clock, and whatever is on its way over the network.
//!
//! Time here is counted in *ticks*, which order events and have nothing to do with the wall clock.

use std::collections::BTreeMap;
use std::fmt::Arguments;
use std::sync::Arc;

use fastrand::Rng;
use millbeck_log::{
    Clock, ManualClock, Member, MemoryLog, Offset, Position, TopicInfo, TopicPartition, TopicSpec,
};

use super::partition::{Partition, Spared};
use super::trace::Trace;

pub(super) const GROUP: &str = "app";
/// For how long a cluster keeps a tombstone, which is Kafka's default.
pub(super) const DELETE_RETENTION_MS: i64 = 24 * 60 * 60 * 1000;

/// A promise that the simulated log or disk breaks, to show that the simulation can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Sabotage {
    /// A commit's positions land when it begins, and stay if it is aborted.
    PositionsFirst,
    /// The runtime is told that a commit has landed before that is decided.
    EarlyAcknowledgement,
    /// A tenure that has ended can still commit.
    NoFencing,
    /// A checkpoint's offset is written down as two more than it is.
    CheckpointAhead,
}

/// What is to end a process, after some more calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Doom {
    CrashInCall,
    CrashInDiskWrite,
    DiskFailure,
}

/// How one process fares, from its start to its end.
#[derive(Default)]
pub(super) struct Life {
    pub(super) process_id: u128,
    pub(super) doom: Option<(Doom, u32)>,
    /// Nothing that it does from now on has any effect.
    pub(super) is_dead: bool,
    pub(super) has_failed_disk: bool,
    /// Its calls block, so the log must answer them.
    pub(super) is_starting: bool,
    pub(super) is_cut_off: bool,
    /// Whether its next commit lands, if that is to be left in doubt.
    pub(super) doubt: Option<bool>,
}

pub(super) struct Topic {
    pub(super) info: TopicInfo,
    pub(super) partitions: Vec<Partition>,
}

type Event = Box<dyn FnOnce(&mut World) + Send>;

pub(super) struct World {
    pub(super) random: Rng,
    pub(super) trace: Trace,
    pub(super) sabotage: Option<Sabotage>,
    /// Whether the log behaves as a Kafka cluster does, or as the embedded log.
    pub(super) is_remote: bool,
    /// While it is calm, calls neither fail nor interleave.
    pub(super) is_calm: bool,
    pub(super) clock: ManualClock,
    pub(super) topics: BTreeMap<Arc<str>, Topic>,
    pub(super) positions: BTreeMap<TopicPartition, Position>,
    /// It holds no records. It runs the rebalances, and knows whose tenure has ended.
    pub(super) groups: MemoryLog,
    /// By process. A session outlives a crash, and so can the commits that were under way.
    pub(super) sessions: BTreeMap<u128, Box<dyn Member>>,
    pub(super) lives: Vec<Life>,
    /// Of the commits that have landed, those with records that say more than that time has passed.
    pub(super) fruitful_commits: u64,
    pub(super) tick: u64,
    /// The ticks that most messages take at most.
    latency: u64,
    numbers_taken: u64,
    events: BTreeMap<(u64, u64), Event>,
}

impl World {
    pub(super) fn new(mut random: Rng, sabotage: Option<Sabotage>, trace: Trace) -> Self {
        let groups = MemoryLog::new();
        groups.hold_groups(true);
        Self {
            is_remote: random.u32(0..5) > 0,
            latency: random.u64(1..5),
            random,
            trace,
            sabotage,
            is_calm: false,
            clock: ManualClock::new(1_800_000_000_000),
            topics: BTreeMap::new(),
            positions: BTreeMap::new(),
            groups,
            sessions: BTreeMap::new(),
            lives: Vec::new(),
            fruitful_commits: 0,
            tick: 0,
            numbers_taken: 0,
            events: BTreeMap::new(),
        }
    }

    pub(super) fn note(&mut self, kind: &'static str, detail: Arguments<'_>) {
        self.trace.note(self.tick, kind, detail);
    }

    /// True once in so many times, unless it is calm.
    pub(super) fn mishap(&mut self, odds: u32) -> bool {
        !self.is_calm && self.random.u32(0..odds) == 0
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.numbers_taken += 1;
        self.numbers_taken
    }

    /// When something arrives that is sent now. A few things take very long.
    pub(super) fn arrival(&mut self) -> u64 {
        let longest = match self.random.u32(0..100) {
            0 => 150,
            1..8 => 20,
            _ => self.latency,
        };
        self.tick + self.random.u64(0..=longest)
    }

    /// Those of one tick happen in the order in which they were given.
    pub(super) fn at(&mut self, tick: u64, event: impl FnOnce(&mut Self) + Send + 'static) {
        let number = self.next_number();
        self.events.insert((tick, number), Box::new(event));
    }

    /// Returns the tick at which it will happen.
    pub(super) fn later(&mut self, event: impl FnOnce(&mut Self) + Send + 'static) -> u64 {
        let tick = self.arrival();
        self.at(tick, event);
        tick
    }

    pub(super) fn next_tick(&mut self) {
        self.tick += 1;
        while let Some(due) = (self.events.first_entry()).filter(|it| it.key().0 <= self.tick) {
            due.remove()(self);
        }
        if self.random.bool() {
            self.groups.step_groups();
        }
    }

    /// Lets all that is under way come to its end. Returns whether anything was.
    pub(super) fn finish_events(&mut self) -> bool {
        let mut happened = false;
        while let Some(((tick, _), event)) = self.events.pop_first() {
            (self.tick, happened) = (self.tick.max(tick), true);
            event(self);
        }
        while self.groups.step_groups() {
            happened = true;
        }
        happened
    }

    pub(super) fn create_topic(&mut self, name: &str, spec: &TopicSpec) -> TopicInfo {
        let mut info = TopicInfo::new(spec);
        info.id = self.next_number().into();
        let topic = Topic {
            info: info.clone(),
            partitions: (0..spec.partitions).map(|_| Partition::default()).collect(),
        };
        self.topics.insert(name.into(), topic);
        info
    }

    pub(super) fn partition(&mut self, name: &TopicPartition) -> &mut Partition {
        let topic = self.topics.get_mut(&name.topic);
        &mut topic.expect("no topic is deleted").partitions[name.partition as usize]
    }

    /// Compacts about half of the partitions that ask for it, as eagerly as their log may.
    pub(super) fn clean(&mut self) {
        let is_compacted = |topic: &Topic| {
            (topic.info.setting("cleanup.policy")).is_some_and(|policy| policy.contains("compact"))
        };
        let topics = self.topics.iter().filter(|(_, topic)| is_compacted(topic));
        let names = topics.flat_map(|(name, topic)| {
            (0..topic.info.partitions).map(|index| TopicPartition::new(name.clone(), index))
        });
        for name in names.collect::<Vec<_>>() {
            if self.random.bool() {
                continue;
            }
            let spared = match self.is_remote {
                true => Spared {
                    from: Offset::MAX,
                    tombstones_from: Offset::MAX,
                    tombstones_ms: DELETE_RETENTION_MS,
                },
                false => Spared {
                    from: (self.positions.get(&name)).map_or(Offset::MAX, |held| held.offset),
                    tombstones_from: self.partition(&name).least_reader(),
                    tombstones_ms: 0,
                },
            };
            let now_ms = self.clock.now_ms();
            let (superseded, tombstones) = self.partition(&name).clean(&spared, now_ms);
            if superseded > 0 {
                self.note("records compacted", format_args!("{superseded} in {name}"));
            }
            if tombstones > 0 {
                self.note("tombstones dropped", format_args!("{tombstones} in {name}"));
            }
        }
    }

    /// Lets go of all that refers back to the world, so that it can be freed.
    pub(super) fn end(&mut self) {
        self.sessions.clear();
        self.events.clear();
        while self.groups.step_groups() {}
    }
}
