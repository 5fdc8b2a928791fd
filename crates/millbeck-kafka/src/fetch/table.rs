//! All readers, and what to ask each broker for next. There is no I/O here.
//!
//! A broker holds a fetch until it has data, and takes nothing else on that connection meanwhile.
//! So each broker has two lanes. The main one carries all readers whenever it can. While the broker
//! is holding it, readers that are new or have made room go on the spare one, in brief fetches,
//! until the main one is free to take them in.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use millbeck_log::{Error, Offset, TopicPartition};
use tokio::sync::Notify;

use super::session::{Answer, Ask, Plan, Wanted};
use super::slot::{Route, Slot, Taken};
use crate::config::FetchConfig;
use crate::fault::Fault;
use crate::net::Address;

/// The longest that a reader waits behind a fetch for others.
const BRIEF_WAIT: Duration = Duration::from_millis(10);
const DEFAULT_LIMIT_BYTES: usize = 64 << 20;
const LEAST_SHARE_BYTES: usize = 4 << 10;
/// Well within the largest frame that a connection takes.
const MAX_ANSWER_BYTES: usize = 128 << 20;

/// A partition, and a number that tells its readers apart.
pub(super) type Key = (TopicPartition, u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Main,
    Spare,
}

pub(super) struct Table {
    config: FetchConfig,
    pub(super) limit_bytes: usize,
    held_bytes: usize,
    slots: BTreeMap<Key, Slot>,
    brokers: HashMap<Address, Lanes>,
    /// Numbers readers and requests.
    count: u64,
    /// To be woken once the lock is released.
    pub(super) woken: Vec<Waker>,
}

#[derive(Default)]
struct Lanes {
    bells: [Arc<Notify>; 2],
    /// The main lane's fetch may be held for long.
    is_held: bool,
    is_spare_busy: bool,
}

impl Lanes {
    fn ring(&self) {
        let lane = if self.is_held {
            Lane::Spare
        } else {
            Lane::Main
        };
        self.bells[lane as usize].notify_one();
    }
}

impl Table {
    pub(super) fn new(config: FetchConfig) -> Self {
        Self {
            config,
            limit_bytes: DEFAULT_LIMIT_BYTES,
            held_bytes: 0,
            slots: BTreeMap::new(),
            brokers: HashMap::new(),
            count: 0,
            woken: Vec::new(),
        }
    }

    pub(super) fn open(&mut self, partition: &TopicPartition, from: Offset) -> Key {
        self.count += 1;
        let key = (partition.clone(), self.count);
        self.slots.insert(key.clone(), Slot::at(from));
        key
    }

    pub(super) fn close(&mut self, key: &Key) -> Option<Slot> {
        let slot = self.slots.remove(key)?;
        self.held_bytes -= slot.held_bytes();
        Some(slot)
    }

    /// For the reader itself, whose slot lives as long as it does.
    pub(super) fn slot(&self, key: &Key) -> &Slot {
        &self.slots[key]
    }

    pub(super) fn find(&self, key: &Key) -> Option<&Slot> {
        self.slots.get(key)
    }

    pub(super) fn take(&mut self, key: &Key, waker: Option<&Waker>) -> Taken {
        let share_bytes = self.share_bytes();
        let slot = self.slots.get_mut(key).expect("the reader is open");
        self.held_bytes -= slot.held_bytes();
        let taken = slot.take(waker);
        self.held_bytes += slot.held_bytes();
        if let Some(leader) = slot.ready(share_bytes, self.held_bytes >= self.limit_bytes) {
            self.brokers[&leader.broker].ring();
        }
        taken
    }

    pub(super) fn expect(&mut self, partition: &TopicPartition, end: Offset) {
        for (_, slot) in self.slots.range_mut(readers_of(partition)) {
            slot.end = slot.end.max(end);
        }
    }

    /// Returns the bells of the broker's lanes if it is new, and they have to be started.
    pub(super) fn route(&mut self, key: &Key, route: Route) -> Option<[Arc<Notify>; 2]> {
        let broker = route.leader.broker.clone();
        self.slots.get_mut(key)?.route = Some(route);
        let is_new = !self.brokers.contains_key(&broker);
        let lanes = self.brokers.entry(broker).or_default();
        lanes.ring();
        is_new.then(|| lanes.bells.clone())
    }

    pub(super) fn fail(&mut self, key: &Key, error: Error) {
        if let Some(slot) = self.slots.get_mut(key) {
            slot.failure = Some(error);
            self.woken.extend(slot.waker.take());
        }
    }

    /// What a lane should fetch now, if anything. It must then call [`Table::settle`].
    pub(super) fn plan(&mut self, broker: &Address, lane: Lane) -> Option<Plan> {
        if lane == Lane::Spare && !self.brokers[broker].is_held {
            return None;
        }
        let (wanted, leaves_some_out) = self.choose(broker);
        let ends = || {
            let keys = wanted.iter().flat_map(Wanted::keys);
            keys.map(|key| (self.slots[&key].offset, self.slots[&key].stable_end))
        };
        let has_newcomer = ends().any(|(_, end)| end.is_none());
        let has_laggard = ends().any(|(offset, end)| Some(offset) < end);
        let lanes = self
            .brokers
            .get_mut(broker)
            .filter(|_| !wanted.is_empty())?;
        let may_hold = lane == Lane::Main && !(lanes.is_spare_busy || has_newcomer || has_laggard);
        match lane {
            Lane::Main => lanes.is_held = may_hold,
            Lane::Spare => lanes.is_spare_busy = true,
        }
        if leaves_some_out {
            lanes.ring();
        }
        let (wait, min_bytes) = match (may_hold, has_newcomer) {
            (true, _) => (self.config.max_wait, self.config.min_bytes),
            (false, true) => (Duration::ZERO, 0),
            (false, false) => (BRIEF_WAIT, 1),
        };
        // Every lane may have an answer on its way, so each takes a part of what is free.
        let free_bytes =
            self.limit_bytes.saturating_sub(self.held_bytes) / (2 * self.brokers.len());
        let max_bytes = free_bytes
            .max(self.share_bytes())
            .min(self.config.max_bytes)
            .min(MAX_ANSWER_BYTES);
        Some(Plan {
            wanted,
            is_held: may_hold,
            wait,
            min_bytes,
            max_bytes,
        })
    }

    /// A request can name a partition only once. Of its readers, the one that has waited longest
    /// decides the offset, and those at the same place go along.
    fn choose(&mut self, broker: &Address) -> (Vec<Wanted>, bool) {
        let (max_bytes, is_short) = (self.share_bytes(), self.held_bytes >= self.limit_bytes);
        let mut ready = Vec::new();
        for (key, slot) in &mut self.slots {
            if let Some(leader) = slot
                .ready(max_bytes, is_short)
                .filter(|it| it.broker == *broker)
            {
                let ask = Ask {
                    topic_id: leader.topic_id,
                    leader_epoch: leader.epoch,
                    offset: slot.offset,
                    last_epoch: slot.last_epoch,
                    max_bytes,
                };
                ready.push((key, ask, slot));
            }
        }
        let (mut wanted, mut leaves_some_out) = (Vec::new(), false);
        for rivals in ready.chunk_by_mut(|left, right| left.0.0 == right.0.0) {
            rivals.sort_by_key(|(_, _, slot)| slot.served);
            let ((partition, _), ask, served) = (rivals[0].0, rivals[0].1, rivals[0].2.served);
            let mut readers = Vec::new();
            for ((_, number), _, slot) in rivals.iter_mut().filter(|rival| rival.1 == ask) {
                slot.is_in_flight = true;
                readers.push(*number);
            }
            leaves_some_out |= readers.len() < rivals.len();
            let partition = partition.clone();
            wanted.push((
                served,
                Wanted {
                    partition,
                    ask,
                    readers,
                },
            ));
        }
        // A broker fills its answer in this order, and only the first batch may exceed a limit.
        wanted.sort_by_key(|(served, _)| *served);
        (
            wanted.into_iter().map(|(_, wanted)| wanted).collect(),
            leaves_some_out,
        )
    }

    /// Takes in the answers to a plan, which are in its order.
    pub(super) fn settle(
        &mut self,
        broker: &Address,
        lane: Lane,
        plan: &Plan,
        answers: Vec<Answer>,
    ) {
        self.count += 1;
        for (wanted, answer) in plan.wanted.iter().zip(answers) {
            self.deliver(wanted, &answer);
        }
        let lanes = self.brokers.get_mut(broker).expect("it was planned for");
        match lane {
            Lane::Main => lanes.is_held = false,
            Lane::Spare => {
                lanes.is_spare_busy = false;
                lanes.ring();
            }
        }
    }

    fn deliver(&mut self, wanted: &Wanted, answer: &Answer) {
        let (Wanted { partition, ask, .. }, share_bytes) = (wanted, self.share_bytes());
        let is_short = self.held_bytes >= self.limit_bytes;
        for ((_, number), slot) in self.slots.range_mut(readers_of(partition)) {
            let has_asked = wanted.readers.contains(number);
            // Readers that are close together would otherwise leapfrog, and each fetch everything.
            let can_join = matches!(answer, Answer::Data(_, Some(chunk))
                if slot.ready(share_bytes, is_short).is_some()
                    && slot.topic_id == Some(ask.topic_id)
                    && slot.last_epoch == Some(chunk.last_epoch)
                    && (ask.offset..chunk.end).contains(&slot.offset));
            if !has_asked && !can_join {
                continue;
            }
            slot.is_in_flight = false;
            match answer {
                Answer::Silent => {}
                Answer::Data(ends, chunk) => {
                    // One that a full answer had no room for keeps its place at the front.
                    if chunk.is_some() || slot.offset >= ends.stable {
                        slot.served = self.count;
                    }
                    self.held_bytes -= slot.held_bytes();
                    self.woken
                        .extend(slot.receive(ask.topic_id, *ends, chunk.as_ref()));
                    self.held_bytes += slot.held_bytes();
                }
                Answer::Failed(fault) => slot.end_route(Fault::clone(fault)),
            }
        }
    }

    /// The most to fetch for a reader at once. It holds up to half of that when the fetch begins,
    /// besides the chunk in hand. A power of two, so that sessions seldom have to be told of it.
    fn share_bytes(&self) -> usize {
        let fair_bytes = self.limit_bytes / 3 / self.slots.len().max(1);
        let rounded_bytes = 1 << fair_bytes.max(LEAST_SHARE_BYTES).ilog2();
        self.config.max_partition_bytes.min(rounded_bytes)
    }
}

fn readers_of(partition: &TopicPartition) -> RangeInclusive<Key> {
    (partition.clone(), 0)..=(partition.clone(), u64::MAX)
}
