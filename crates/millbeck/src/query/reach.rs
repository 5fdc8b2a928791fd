//! Queries when an application has several instances, each with some partitions of a store.

use std::collections::BTreeSet;

use millbeck_log::TaskId;

use super::remote::{subtopology, task_count};
use super::{Host, StoreRef, partition_of};
use crate::topology::NodeId;
use crate::{Error, Location, Result};

/// Which copies and partitions a [query](crate::Application::store_with) reads.
///
/// By default it needs every partition that could hold its answer to be running in this instance.
#[derive(Debug, Clone, Default)]
pub struct Reach {
    pub(super) standbys: bool,
    partitions: Option<BTreeSet<u32>>,
}

impl Reach {
    /// Lets a standby answer for a task that is not running here. It may be behind, but shows no store
    /// part of the way through a commit. A store without a changelog has no standbys.
    pub fn standbys(self) -> Self {
        Self {
            standbys: true,
            ..self
        }
    }

    /// Reads only these partitions, as if the others were empty.
    pub fn partitions(self, partitions: impl IntoIterator<Item = u32>) -> Self {
        Self {
            partitions: Some(partitions.into_iter().collect()),
            ..self
        }
    }

    pub(super) fn leaves_out(&self, partition: u32) -> bool {
        (self.partitions.as_ref()).is_some_and(|partitions| !partitions.contains(&partition))
    }
}

fn location(host: &dyn Host, node: NodeId, partition: u32) -> Result<Location> {
    Ok(host.instance().roster.locate(TaskId {
        subtopology: subtopology(host, node)? as u32,
        partition,
    }))
}

pub(crate) fn locate_all(host: &dyn Host, node: NodeId) -> Result<Vec<Location>> {
    (0..task_count(host, node)?)
        .map(|partition| location(host, node, partition))
        .collect()
}

pub(crate) fn locate<K: 'static, V>(
    host: &dyn Host,
    store: &StoreRef<K, V>,
    key: &K,
) -> Result<Location> {
    let count = task_count(host, store.node)?;
    let partition = partition_of(&store.keys, key, count, &mut Vec::new())?;
    location(host, store.node, partition)
}

/// Why a query got no answer.
pub(super) fn unanswered(host: &dyn Host, node: NodeId, partition: u32) -> Error {
    let instance = host.instance();
    match instance
        .check()
        .and_then(|()| location(host, node, partition))
    {
        Err(error) => error,
        Ok(_) if instance.roster.is_closing() => Error::Closed,
        Ok(location) => Error::Elsewhere {
            store: instance.deployment.topology.0.names[node].clone(),
            location: Box::new(location),
        },
    }
}
