//! The embedded log belongs to one process, so each of its groups has one member.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::{Member, Participant, Writer};

pub(super) struct SoleMember {
    participant: Arc<dyn Participant>,
    writer: Arc<dyn Writer>,
    /// Rebalances asked for and not yet done. Whoever raises it from zero does them all.
    requests: AtomicUsize,
}

impl SoleMember {
    pub(super) fn join(participant: Arc<dyn Participant>, writer: Arc<dyn Writer>) -> Self {
        let member = Self {
            participant,
            writer,
            requests: AtomicUsize::new(0),
        };
        member.request_rebalance();
        member
    }
}

impl Member for SoleMember {
    fn request_rebalance(&self) {
        let mut is_mine = self.requests.fetch_add(1, SeqCst) == 0;
        while is_mine {
            let report = self.participant.report();
            let assignment = self.participant.assign(&[report.data]).pop();
            let data = assignment.unwrap_or_default().data;
            self.participant.assigned(&data, &self.writer);
            is_mine = self.requests.fetch_sub(1, SeqCst) > 1;
        }
    }

    fn leave(&self) {}
}
