//! The seam's group half: how the instances of an application share its work.
//!
//! A log runs *rebalances* and fences commits. It does not know what a task is: members tell each
//! other, in bytes that the log only carries. The steps are those of Kafka's classic group protocol:
//!
//! 1. Every member [reports](Participant::report).
//! 2. One of them, the leader, turns all reports into [assignments](Participant::assign).
//! 3. Every member [is given](Participant::assigned) its own.
//!
//! A member's *tenure* lasts from its first assignment until it is [lost](Participant::lost). It has
//! one [`Writer`] for all of it, which goes on committing through rebalances. So two members never
//! commit the same work, provided that the leader gives nobody what another has reported as its own.

use std::sync::Arc;
use std::time::Duration;

use crate::{Error, TopicPartition, Writer};

/// Who is joining which group, and on what terms.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupSpec {
    /// The group, which positions are committed to.
    pub group: String,
    /// Tells this process from the others, and stays the same when it restarts. Joining fences an
    /// earlier member with the same id.
    pub process_id: u128,
    /// Makes the member *static*. One that comes back under this id within the session timeout is
    /// given its last assignment again, with no rebalance, and fences the earlier one.
    pub instance_id: Option<String>,
    /// A member that is not heard from for this long is expelled.
    pub session_timeout: Duration,
    /// How often the member is heard from, and so how soon it learns of a rebalance.
    pub heartbeat_interval: Duration,
    /// Whether a commit must be atomic. If not, a log may land its batches, and then its positions.
    pub exactly_once: bool,
}

impl GroupSpec {
    /// The default of [`GroupSpec::session_timeout`].
    pub const SESSION_TIMEOUT: Duration = Duration::from_secs(10);
    /// The default of [`GroupSpec::heartbeat_interval`]. A hand-over can stall a task for this long.
    pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(300);

    /// A member that is not static, and commits exactly once.
    pub fn new(group: impl Into<String>, process_id: u128) -> Self {
        Self {
            group: group.into(),
            process_id,
            instance_id: None,
            session_timeout: Self::SESSION_TIMEOUT,
            heartbeat_interval: Self::HEARTBEAT_INTERVAL,
            exactly_once: true,
        }
    }
}

/// What a member tells the leader.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    /// The topics in which the group has positions, so that a broker does not let those expire.
    pub topics: Vec<String>,
    /// For the leader's [`Participant::assign`].
    pub data: Vec<u8>,
}

/// What the leader tells a member.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Assignment {
    /// The partitions that the member is to read, for tools that show a group.
    pub partitions: Vec<TopicPartition>,
    /// For the member's [`Participant::assigned`].
    pub data: Vec<u8>,
}

/// The runtime's side of a membership.
///
/// Calls come one at a time, on any thread, perhaps from within [`Log::join`](crate::Log::join) or a
/// call on a [`Member`] or its writer. They are quick, and never call the log.
pub trait Participant: Send + Sync {
    /// Called anew for each attempt to join a rebalance.
    fn report(&self) -> Report;

    /// Called on the leader, with each member's [`Report::data`]. Returns an assignment for each,
    /// in the same order.
    fn assign(&self, reports: &[Vec<u8>]) -> Vec<Assignment>;

    /// Ends a rebalance, with this member's [`Assignment::data`] and its tenure's writer.
    ///
    /// By now every commit of a tenure that has ended, any member's, has landed or never will.
    fn assigned(&self, data: &[u8], writer: &Arc<dyn Writer>);

    /// The tenure is over: the member was expelled, missed a rebalance, or had a commit aborted or
    /// left in doubt. Its writer fails from now on with [`Error::Lost`]. The log joins again by itself.
    fn lost(&self, cause: Error);

    /// The membership is over for good: it was [fenced](Error::Fenced), or the log refuses it.
    fn failed(&self, cause: Error);
}

/// One process's place in a group.
///
/// Dropping it is a crash, as the others see it: they wait out the session timeout.
pub trait Member: Send + Sync {
    /// Asks for a rebalance with a report made after this call. It does not wait.
    fn request_rebalance(&self);

    /// Ends the membership, and has the others rebalance at once. It waits, for a few seconds at
    /// most, until the group has been told.
    fn leave(&self);
}
