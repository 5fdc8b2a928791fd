//! The memory log's groups, and the faults that a test can bring on them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::group::{Call, Group, Seat};
use super::{Ended, MemoryLog, MemoryWriter};
use crate::membership::Membership;
use crate::sync::lock;
use crate::{GroupSpec, Member, Participant, PendingCommit, Transaction, Writer};

#[derive(Default)]
pub(super) struct Coordinator {
    groups: BTreeMap<String, Group>,
    seats_taken: u64,
    is_held: bool,
    /// Calls on participants come one at a time.
    is_calling: bool,
}

/// Controls for tests. A member is named by its group, and by the number that [`members`](Self::members) gives.
impl MemoryLog {
    /// The processes that are in a group, or will join it again, in the order of their joining.
    pub fn members(&self, group: &str) -> Vec<u128> {
        let coordinator = lock(&self.coordinator);
        let seats = coordinator.groups.get(group).into_iter();
        let seats = seats.flat_map(|group| &group.seats);
        seats.map(|seat| seat.spec.process_id).collect()
    }

    /// Ends a member's session, as a timeout does. Unless it was dropped, it joins again.
    pub fn expire(&self, group: &str, process_id: u128) {
        self.change_group(group, |group| {
            let number = seat_of(group, process_id)?.number;
            group.expel(number, "its session timed out")
        });
    }

    /// Keeps all news of the group from a member, or lets it through again. Rebalances wait for a
    /// frozen member until it is [expired](Self::expire), and it is then a zombie.
    pub fn freeze(&self, group: &str, process_id: u128, is_frozen: bool) {
        self.change_group(group, |group| {
            seat_of(group, process_id).map(|seat| seat.is_frozen = is_frozen)
        });
    }

    /// Makes a member's next commit fail with an unknown result, having landed or not.
    pub fn doubt_next_commit(&self, group: &str, process_id: u128, lands: bool) {
        self.change_group(group, |group| {
            seat_of(group, process_id).map(|seat| seat.doubt = Some(lands))
        });
    }

    /// While they are held, groups move only by [`MemoryLog::step_groups`]. Otherwise a rebalance
    /// is done by whoever causes it.
    #[doc(hidden)]
    pub fn hold_groups(&self, is_held: bool) {
        lock(&self.coordinator).is_held = is_held;
        self.run_groups();
    }

    /// Makes the next call on a participant that is due, and returns whether there was one.
    #[doc(hidden)]
    pub fn step_groups(&self) -> bool {
        let mut coordinator = lock(&self.coordinator);
        if coordinator.is_calling {
            return false;
        }
        let mut groups = coordinator.groups.iter_mut();
        let next = groups.find_map(|(name, group)| {
            let call = group.next_call(|seat| self.begin_tenure(seat))?;
            Some((name.clone(), call))
        });
        let Some((name, (participant, call))) = next else {
            return false;
        };
        coordinator.is_calling = true;
        drop(coordinator);
        match call {
            Call::Report(number) => {
                let data = participant.report().data;
                self.with_group(&name, |group| group.reported(number, data));
            }
            Call::Assign(numbers, reports) => {
                let assignments = participant.assign(&reports);
                self.with_group(&name, |group| group.assigned(&numbers, assignments));
            }
            Call::Assigned(data, writer) => participant.assigned(&data, &writer),
            Call::Lost(cause) => participant.lost(cause),
            Call::Failed(cause) => participant.failed(cause),
        }
        lock(&self.coordinator).is_calling = false;
        true
    }

    pub(super) fn groups_with_members(&self) -> BTreeSet<String> {
        let coordinator = lock(&self.coordinator);
        let groups = coordinator.groups.iter();
        let seated = groups.filter(|(_, group)| !group.seats.is_empty());
        seated.map(|(name, _)| name.clone()).collect()
    }

    fn run_groups(&self) {
        while !self.groups_are_held() && self.step_groups() {}
    }

    fn groups_are_held(&self) -> bool {
        lock(&self.coordinator).is_held
    }

    fn with_group<T>(&self, name: &str, change: impl FnOnce(&mut Group) -> T) -> T {
        let mut coordinator = lock(&self.coordinator);
        // Commits hold this too, so none is half done when its writer is fenced.
        let _ledger = lock(&self.ledger);
        change(coordinator.groups.entry(name.to_owned()).or_default())
    }

    pub(super) fn change_group<T>(&self, name: &str, change: impl FnOnce(&mut Group) -> T) -> T {
        let outcome = self.with_group(name, change);
        self.run_groups();
        outcome
    }

    fn begin_tenure(&self, seat: &Seat) -> (Arc<Membership>, Arc<dyn Writer>) {
        let membership = Arc::new(Membership::new(&seat.spec.group));
        let writer = TenureWriter {
            log: self.clone(),
            number: seat.number,
            writer: MemoryWriter {
                ledger: self.ledger.clone(),
                membership: membership.clone(),
            },
        };
        (membership, Arc::new(writer))
    }

    pub(super) fn seat(&self, spec: &GroupSpec, participant: Arc<dyn Participant>) -> MemoryMember {
        let number = {
            let mut coordinator = lock(&self.coordinator);
            coordinator.seats_taken += 1;
            coordinator.seats_taken
        };
        self.change_group(&spec.group, |group| group.join(number, spec, participant));
        MemoryMember {
            log: self.clone(),
            group: spec.group.clone(),
            number,
        }
    }
}

fn seat_of(group: &mut Group, process_id: u128) -> Option<&mut Seat> {
    let mut seats = group.seats.iter_mut();
    seats.find(|seat| seat.spec.process_id == process_id)
}

pub(super) struct MemoryMember {
    log: MemoryLog,
    group: String,
    number: u64,
}

impl Member for MemoryMember {
    fn request_rebalance(&self) {
        self.log.change_group(&self.group, Group::request_rebalance);
    }

    fn leave(&self) {
        self.log
            .change_group(&self.group, |group| group.leave(self.number));
    }
}

impl Drop for MemoryMember {
    fn drop(&mut self) {
        self.log
            .with_group(&self.group, |group| group.abandon(self.number));
    }
}

struct TenureWriter {
    log: MemoryLog,
    number: u64,
    writer: MemoryWriter,
}

impl Writer for TenureWriter {
    fn commit(&self, transaction: Transaction) -> Box<dyn PendingCommit> {
        let (log, name) = (&self.log, &self.writer.membership.group);
        let doubt = log.with_group(name, |group| {
            let seat = group.seat(self.number)?;
            seat.doubt.take_if(|_| self.writer.membership.is_live())
        });
        let Some(lands) = doubt else {
            return self.writer.commit(transaction);
        };
        if lands {
            self.writer.commit(transaction);
        }
        let reason = "the result of a commit is not known";
        let cause = log.change_group(name, |group| group.expel(self.number, reason));
        Box::new(Ended(Err(cause.unwrap_or(crate::Error::Closed))))
    }
}
