//! Membership of a group, by Kafka's classic protocol.
//!
//! To the broker every member is *static*: one with no instance id uses its process id. So a process
//! that restarts takes its own place at once, and nobody waits out its old session. Of two live
//! processes with one id, the broker fences the earlier.

mod envelope;
#[cfg(test)]
mod fuzz;
mod rebalance;
mod session;
mod successor;
mod tenure;

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use millbeck_log::{GroupSpec, Member, Participant};
use tokio::sync::{oneshot, watch};

use crate::commit::Client;
use crate::io::{Io, lock};

/// After this the group is left to notice by itself.
const LEAVE_LIMIT: Duration = Duration::from_secs(5);

pub(crate) struct KafkaMember {
    rebalances: watch::Sender<()>,
    /// Dropping it stops the membership without a word.
    leave: Mutex<Option<oneshot::Sender<Left>>>,
    _io: Arc<Io>,
}

/// Dropped once the group has been told.
type Left = mpsc::Sender<()>;

impl KafkaMember {
    pub(crate) fn join(
        io: &Arc<Io>,
        client: &Arc<Client>,
        spec: &GroupSpec,
        participant: Arc<dyn Participant>,
    ) -> Self {
        let (rebalances, requests) = watch::channel(());
        let (leave, leaving) = oneshot::channel();
        let session = session::Session::new(&client.cluster, spec, participant, requests);
        let membership = tenure::Membership::new(io.clone(), client.clone(), session);
        io.spawn(membership.run(leaving));
        Self {
            rebalances,
            leave: Mutex::new(Some(leave)),
            _io: io.clone(),
        }
    }
}

impl Member for KafkaMember {
    fn request_rebalance(&self) {
        self.rebalances.send_replace(());
    }

    fn leave(&self) {
        let (left, has_left) = mpsc::channel();
        let leave = lock(&self.leave).take();
        if leave.is_some_and(|leave| leave.send(left).is_ok())
            && has_left.recv_timeout(LEAVE_LIMIT) == Err(mpsc::RecvTimeoutError::Timeout)
        {
            tracing::warn!("the group's coordinator did not answer a member that is leaving");
        }
    }
}
