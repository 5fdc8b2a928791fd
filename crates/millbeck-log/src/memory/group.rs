//! One group of the memory log, as a state machine that says which call to make next.

use std::sync::Arc;

use crate::membership::Membership;
use crate::{Assignment, Error, GroupSpec, Participant, Writer};

/// The right to commit, and the writer that has it.
pub(super) type Tenure = (Arc<Membership>, Arc<dyn Writer>);

pub(super) struct Seat {
    pub(super) number: u64,
    pub(super) spec: GroupSpec,
    /// None once the member has been dropped.
    participant: Option<Arc<dyn Participant>>,
    pub(super) is_frozen: bool,
    /// Whether its next commit lands, if that is to be left in doubt.
    pub(super) doubt: Option<bool>,
    /// Whether rebalances wait for it. An expelled member is back once it has learnt of that.
    is_present: bool,
    tenure: Option<Tenure>,
    /// What it has yet to be told.
    ending: Option<Error>,
    report: Option<Vec<u8>>,
    assignment: Option<Vec<u8>>,
    has_heard_assignment: bool,
}

/// A call on a participant, to be made with no lock held.
pub(super) enum Call {
    Report(u64),
    Assign(Vec<u64>, Vec<Vec<u8>>),
    Assigned(Vec<u8>, Arc<dyn Writer>),
    Lost(Error),
    Failed(Error),
}

#[derive(Default)]
pub(super) struct Group {
    pub(super) seats: Vec<Seat>,
    /// Those that are out for good, and have yet to be told.
    fenced: Vec<Seat>,
    wants_rebalance: bool,
    is_collecting: bool,
}

impl Seat {
    fn listener(&self) -> Option<Arc<dyn Participant>> {
        self.participant.clone().filter(|_| !self.is_frozen)
    }

    fn is_replaced_by(&self, spec: &GroupSpec) -> bool {
        self.spec.process_id == spec.process_id
            || spec.instance_id.is_some() && self.spec.instance_id == spec.instance_id
    }

    fn fence(mut self) -> Self {
        if let Some((membership, _)) = self.tenure.take() {
            membership.fence();
        }
        self
    }
}

impl Group {
    pub(super) fn join(
        &mut self,
        number: u64,
        spec: &GroupSpec,
        participant: Arc<dyn Participant>,
    ) {
        let mut assignment = None;
        for earlier in self.seats.extract_if(.., |seat| seat.is_replaced_by(spec)) {
            let is_static =
                spec.instance_id.is_some() && earlier.spec.instance_id == spec.instance_id;
            if is_static && earlier.is_present && !self.is_collecting {
                assignment.clone_from(&earlier.assignment);
            }
            self.fenced.push(earlier.fence());
        }
        self.wants_rebalance |= assignment.is_none();
        self.seats.push(Seat {
            number,
            spec: spec.clone(),
            participant: Some(participant),
            is_frozen: false,
            doubt: None,
            is_present: true,
            tenure: None,
            ending: None,
            report: None,
            assignment,
            has_heard_assignment: false,
        });
    }

    pub(super) fn seat(&mut self, number: u64) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|seat| seat.number == number)
    }

    pub(super) fn request_rebalance(&mut self) {
        self.wants_rebalance = true;
    }

    pub(super) fn leave(&mut self, number: u64) -> Option<Seat> {
        let seat = self
            .seats
            .extract_if(.., |seat| seat.number == number)
            .next()?;
        self.wants_rebalance = true;
        Some(seat.fence())
    }

    /// Keeps the seat of a member that was dropped. What it held is returned, to be dropped unlocked.
    pub(super) fn abandon(&mut self, number: u64) -> Option<Arc<dyn Participant>> {
        let seat = self.seat(number)?;
        if let Some((membership, _)) = seat.tenure.take() {
            membership.fence();
        }
        seat.participant.take()
    }

    pub(super) fn fence_all(&mut self) {
        self.fenced.extend(self.seats.drain(..).map(Seat::fence));
    }

    /// Ends a member's tenure, and returns the error that its commits now fail with.
    pub(super) fn expel(&mut self, number: u64, reason: &str) -> Option<Error> {
        let seat = self.seat(number)?;
        let cause = Error::Lost {
            group: seat.spec.group.clone(),
            reason: reason.to_owned(),
        };
        if let Some((membership, _)) = seat.tenure.take() {
            membership.end(cause.clone());
        }
        (seat.is_present, seat.report, seat.assignment) = (false, None, None);
        seat.ending = Some(cause.clone());
        self.wants_rebalance = true;
        Some(cause)
    }

    /// The next call that is due. `begin` makes the tenure of a member that has none.
    pub(super) fn next_call(
        &mut self,
        begin: impl FnOnce(&Seat) -> Tenure,
    ) -> Option<(Arc<dyn Participant>, Call)> {
        self.seats
            .retain(|seat| seat.is_present || seat.participant.is_some());
        while let Some(seat) = self.fenced.pop() {
            if let Some(participant) = seat.participant {
                let group = seat.spec.group;
                return Some((participant, Call::Failed(Error::Fenced { group })));
            }
        }
        for seat in &mut self.seats {
            let Some(participant) = seat.listener() else {
                continue;
            };
            if let Some(cause) = seat.ending.take() {
                (seat.is_present, self.wants_rebalance) = (true, true);
                return Some((participant, Call::Lost(cause)));
            }
            if let Some(data) = seat
                .assignment
                .clone()
                .filter(|_| !seat.has_heard_assignment)
            {
                seat.has_heard_assignment = true;
                let tenure = seat.tenure.take().unwrap_or_else(|| begin(seat));
                let writer = seat.tenure.insert(tenure).1.clone();
                return Some((participant, Call::Assigned(data, writer)));
            }
        }
        self.next_of_rebalance()
    }

    fn next_of_rebalance(&mut self) -> Option<(Arc<dyn Participant>, Call)> {
        if std::mem::take(&mut self.wants_rebalance) {
            self.is_collecting = true;
            self.seats.iter_mut().for_each(|seat| seat.report = None);
        }
        let present = || self.seats.iter().filter(|seat| seat.is_present);
        let silent = present().filter(|seat| self.is_collecting && seat.report.is_none());
        if let Some((participant, number)) = silent
            .filter_map(|seat| Some((seat.listener()?, seat.number)))
            .next()
        {
            return Some((participant, Call::Report(number)));
        }
        let reports: Option<_> = present().map(|seat| seat.report.clone()).collect();
        let numbers = present().map(|seat| seat.number).collect();
        let leader = present()
            .find_map(Seat::listener)
            .filter(|_| self.is_collecting)?;
        Some((leader, Call::Assign(numbers, reports?)))
    }

    pub(super) fn reported(&mut self, number: u64, data: Vec<u8>) {
        if let Some(seat) = self.seat(number) {
            seat.report = Some(data);
        }
    }

    pub(super) fn assigned(&mut self, numbers: &[u64], assignments: Vec<Assignment>) {
        // Somebody came or went while the leader was at work, so it starts again.
        if self.wants_rebalance {
            return;
        }
        self.is_collecting = false;
        for (&number, assignment) in numbers.iter().zip(assignments) {
            if let Some(seat) = self.seat(number) {
                (seat.assignment, seat.has_heard_assignment) = (Some(assignment.data), false);
            }
        }
    }
}
