//! What members and their leader tell each other, as JSON.
//!
//! Two releases share a group during an upgrade. So a later one may add fields, which an earlier one
//! ignores, and raises `version` to say that it has them. It raises `readable_by` only if ignoring
//! them would do harm, and an earlier release then refuses the message.

use std::collections::{BTreeMap, BTreeSet};

use millbeck_log::TaskId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// A member's report. Its tasks are numbered by its own topology, which may not be the leader's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Petition {
    pub(super) profile: Profile,
    /// Of the profile that it started with.
    pub(super) digest: u64,
    /// The tasks of which it has anything to say.
    pub(super) tasks: Vec<Holding>,
}

/// What does not change while an instance runs, but for topics that come to match a pattern.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Profile {
    pub(super) process: String,
    pub(super) threads: usize,
    pub(super) server: Option<String>,
    pub(super) tags: BTreeMap<String, String>,
    pub(super) subtopologies: BTreeMap<u32, Subtopology>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Subtopology {
    /// The topics that it reads, each with its count of partitions.
    pub(super) inputs: BTreeMap<String, u32>,
    pub(super) has_changelog: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Holding {
    pub(super) task: Task,
    pub(super) owns: bool,
    pub(super) follows: bool,
    pub(super) awaits: bool,
    /// The sum of the changelog offsets that its stores have reached.
    pub(super) offset: u64,
    /// How far that is from the changelogs' ends, if it is reading or writing them.
    pub(super) lag: Option<u64>,
}

/// A sub-topology and a partition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Task(pub(super) u32, pub(super) u32);

/// A member's assignment, in the numbers of its own topology.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Orders {
    /// That of the petition which this answers. A static member may come back with another.
    pub(super) digest: u64,
    /// Why the member cannot be in the group.
    pub(super) refusal: Option<String>,
    pub(super) active: BTreeSet<Task>,
    pub(super) standby: BTreeSet<Task>,
    /// The tasks that are to be its own later.
    pub(super) incoming: BTreeSet<Task>,
    /// It is to ask for a rebalance as soon as one of these standbys is within `acceptable_lag`.
    pub(super) warmups: BTreeSet<Task>,
    pub(super) acceptable_lag: u64,
    /// It is to ask for a rebalance once it has given up the tasks that are not in `active`.
    pub(super) hands_over: bool,
    /// Each member's `application.server`.
    pub(super) servers: Vec<Option<String>>,
    /// The other members' copies.
    pub(super) elsewhere: Vec<Whereabouts>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Whereabouts {
    pub(super) task: Task,
    /// A place in [`Orders::servers`].
    pub(super) member: usize,
    pub(super) is_active: bool,
    pub(super) lag: u64,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    readable_by: u32,
    body: T,
}

pub(super) fn encode(body: &impl Serialize) -> Vec<u8> {
    let envelope = Envelope {
        version: VERSION,
        readable_by: VERSION,
        body,
    };
    serde_json::to_vec(&envelope).expect("the keys of its maps are strings or numbers")
}

/// Returns why the message cannot be read, if it cannot.
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let foreign = |cause| format!("it is not Millbeck's: {cause}");
    let envelope: Envelope<serde_json::Value> = serde_json::from_slice(bytes).map_err(foreign)?;
    if envelope.readable_by > VERSION {
        return Err(format!(
            "it has version {}, which version {VERSION} cannot read",
            envelope.version
        ));
    }
    serde_json::from_value(envelope.body).map_err(foreign)
}

impl Petition {
    /// The leader makes a list of the tasks that a few digits claim.
    pub(super) fn checked(self) -> Result<Self, String> {
        const MAX_TASKS: u64 = 1_000_000;
        let counts = self
            .profile
            .subtopologies
            .values()
            .map(Subtopology::task_count);
        if counts.map(u64::from).sum::<u64>() > MAX_TASKS {
            return Err(format!("it has more than {MAX_TASKS} tasks"));
        }
        Ok(self)
    }
}

impl Profile {
    pub(super) fn digest(&self) -> u64 {
        crate::stable_hash::stable_hash(&String::from_utf8_lossy(&encode(self)))
    }
}

impl Subtopology {
    pub(super) fn task_count(&self) -> u32 {
        self.inputs.values().copied().max().unwrap_or(0)
    }
}

impl From<TaskId> for Task {
    fn from(id: TaskId) -> Self {
        Self(id.subtopology, id.partition)
    }
}

impl From<Task> for TaskId {
    fn from(Task(subtopology, partition): Task) -> Self {
        Self {
            subtopology,
            partition,
        }
    }
}
