//! How many partitions each repartition topic needs, and so how many tasks there are.

use std::collections::BTreeMap;

use crate::topology::{Analysis, NodeId, Role};
use crate::{Error, Result};

/// Adds the shuffles' counts to those of the source topics, both by the node that reads the topic.
pub(super) fn resolve(
    graph: &Analysis,
    mut counts: BTreeMap<NodeId, u32>,
) -> Result<BTreeMap<NodeId, u32>> {
    let mut free = Vec::new();
    for (id, node) in graph
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, node)| matches!(node.role, Role::ShuffleIn))
    {
        match graph.nodes[node.parents[0]].role {
            Role::ShuffleOut {
                partitions: Some(partitions),
                ..
            } => counts.extend([(id, partitions)]),
            _ => free.push(id),
        }
    }

    // A shuffle that is joined to a topic with a count of its own takes that count.
    let joins = graph.copartitioned();
    while let Some((id, count)) = joins.iter().find_map(|join| {
        Some((
            *join.iter().find(|id| !counts.contains_key(id))?,
            *join.iter().find_map(|id| counts.get(id))?,
        ))
    }) {
        counts.insert(id, count);
    }
    free.retain(|id| !counts.contains_key(id));

    // The rest have one for each writing task. Counts only grow, so this ends even in a cycle.
    counts.extend(free.iter().map(|&id| (id, 1)));
    while let Some((id, count)) = free.iter().find_map(|&id| {
        let writers = task_count(
            graph,
            graph.subtopology_of[graph.nodes[id].parents[0]],
            &counts,
        );
        let partners = joins.iter().filter(|join| join.contains(&id)).flatten();
        let wanted = partners
            .map(|partner| counts[partner])
            .fold(writers, u32::max);
        (wanted > counts[&id]).then_some((id, wanted))
    }) {
        counts.insert(id, count);
    }

    for join in &joins {
        if let Some((left, right)) = join
            .iter()
            .zip(join.iter().skip(1))
            .find(|(left, right)| counts[left] != counts[right])
        {
            return Err(Error::Setup(format!(
                "a join or aggregation needs equally many partitions on both sides, but the topic `{}` has {} and the \
                 topic `{}` has {}; give them one count, or call `repartition(Some({1}))` on the stream \
                 of `{2}` first",
                graph.topics_at(*left).0.join("`, `"),
                counts[left],
                graph.topics_at(*right).0.join("`, `"),
                counts[right]
            )));
        }
    }
    Ok(counts)
}

pub(super) fn task_count(
    graph: &Analysis,
    subtopology: usize,
    counts: &BTreeMap<NodeId, u32>,
) -> u32 {
    if graph.global_of(subtopology).is_some() {
        return 1;
    }
    graph.subtopologies[subtopology]
        .iter()
        .filter_map(|id| counts.get(id))
        .copied()
        .max()
        .unwrap_or(0)
}
