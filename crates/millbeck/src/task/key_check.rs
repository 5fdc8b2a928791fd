//! Looking out for keys that a join will not find, because their producer partitions in another way.

use std::sync::Arc;

use millbeck_log::partition_for_key;

use crate::Warning;
use crate::cursor::Cursor;
use crate::metrics::Monitor;
use crate::runtime::Deployment;
use crate::topology::{NodeId, PartitioningBytes, Role};

/// Another partitioner agrees with murmur2 on half of the keys at most, so a few are enough.
const RECORDS_PER_FETCH: usize = 8;

pub(super) struct KeyCheck {
    partitions: u32,
    partitioning_bytes: Arc<PartitioningBytes>,
    monitor: Arc<Monitor>,
}

impl KeyCheck {
    /// A check for a source, if it feeds a join and its topic has several partitions.
    pub(super) fn new(deployment: &Deployment, node: NodeId) -> Option<Self> {
        let (graph, partitions) = (&deployment.topology.0, deployment.topics[&node].partitions);
        let Role::Source(source) = &graph.nodes[node].role else {
            return None;
        };
        let is_joined = || {
            graph
                .placed_by_murmur2()
                .iter()
                .any(|join| join.len() > 1 && join.contains(&node))
        };
        (partitions > 1 && is_joined()).then(|| Self {
            partitions,
            partitioning_bytes: source.partitioning_bytes.clone(),
            monitor: deployment.monitor.clone(),
        })
    }

    /// Looks at the first records of a fetch, and returns whether it has warned.
    pub(super) fn warns(&self, cursor: &Cursor) -> bool {
        let warning = self.first_misplaced(cursor);
        warning.map(|warning| self.monitor.warn(warning)).is_some()
    }

    fn first_misplaced(&self, cursor: &Cursor) -> Option<Warning> {
        let mut records = cursor.peek()?.clone().into_cursor();
        for _ in 0..RECORDS_PER_FETCH {
            // A damaged record is reported when its turn comes.
            let record = records.next_record().ok()??;
            let Some(key) = record.key else { continue };
            let expected = partition_for_key((self.partitioning_bytes)(key), self.partitions);
            if expected != cursor.partition.partition {
                let (partition, offset) = (cursor.partition.clone(), record.offset);
                return Some(Warning::MisplacedKey {
                    partition,
                    offset,
                    expected,
                });
            }
        }
        None
    }
}
