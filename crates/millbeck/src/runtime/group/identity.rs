//! What an instance tells its group about itself.

use std::hash::{BuildHasher, RandomState};

use millbeck_state::Disk;

use super::messages::{Profile, Subtopology};
use crate::Result;
use crate::runtime::Deployment;

const NOTE: &str = "process-id";

/// It is kept with the stores. So a process that restarts fences its own last transaction at once, and
/// does not wait for its last session to time out.
pub(in crate::runtime) fn process_id(disk: &dyn Disk) -> Result<u128> {
    if let Some(Ok(bytes)) = disk.note(NOTE)?.map(<[u8; 16]>::try_from) {
        return Ok(u128::from_be_bytes(bytes));
    }
    let half = || u128::from(RandomState::new().hash_one(std::time::SystemTime::now()));
    let id = half() << 64 | half();
    disk.set_note(NOTE, Some(&id.to_be_bytes()))?;
    Ok(id)
}

pub(super) fn profile(deployment: &Deployment, process_id: u128, threads: usize) -> Profile {
    let (graph, settings) = (&deployment.topology.0, &deployment.settings.group);
    let describe = |nodes: &[usize]| Subtopology {
        inputs: (nodes.iter())
            .filter(|&&node| graph.nodes[node].reads_topic())
            .flat_map(|&node| deployment.topics_of(node))
            .map(|topic| (topic.name.to_string(), topic.partitions))
            .collect(),
        has_changelog: (deployment.changelogs.keys()).any(|(node, _)| nodes.contains(node)),
    };
    Profile {
        process: format!("{process_id:032x}"),
        threads,
        server: settings.server.clone(),
        tags: settings.tags.clone(),
        subtopologies: ((0..).zip(&graph.subtopologies))
            .filter(|&(number, _)| graph.global_of(number as usize).is_none())
            .map(|(number, nodes)| (number, describe(nodes)))
            .collect(),
    }
}
