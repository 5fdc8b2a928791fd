//! Cutting the graph at its topics.

use std::collections::BTreeSet;

use super::{Analysis, Node, NodeId, Role};
use crate::stores::Backing;

/// The nodes of each sub-topology, and the sub-topology of each node.
pub(super) fn subtopologies(nodes: &[Node]) -> (Vec<Vec<NodeId>>, Vec<usize>) {
    // Each node is labelled with the first node that it is connected to.
    let mut labels: Vec<NodeId> = (0..nodes.len()).collect();
    for (id, node) in nodes.iter().enumerate() {
        for neighbour in node.neighbours() {
            let (keep, merge) = (
                labels[id].min(labels[neighbour]),
                labels[id].max(labels[neighbour]),
            );
            labels
                .iter_mut()
                .filter(|label| **label == merge)
                .for_each(|label| *label = keep);
        }
    }
    let mut members: Vec<Vec<NodeId>> = Vec::new();
    let mut subtopology_of = vec![0; nodes.len()];
    for (id, &label) in labels.iter().enumerate() {
        if label == id {
            subtopology_of[id] = members.len();
            members.push(Vec::new());
        }
        subtopology_of[id] = subtopology_of[label];
        members[subtopology_of[id]].push(id);
    }
    (members, subtopology_of)
}

impl Analysis {
    /// The node of the global store that a sub-topology keeps, if that is what it does.
    pub(crate) fn global_of(&self, subtopology: usize) -> Option<NodeId> {
        let mut members = self.subtopologies[subtopology].iter().copied();
        members.find(|&id| self.nodes[id].store_settings.backing == Backing::Global)
    }

    /// For each join, the nodes that read the topics which must have equally many partitions.
    pub(crate) fn copartitioned(&self) -> Vec<BTreeSet<NodeId>> {
        self.readers_of_joins(|_| true)
    }

    /// The same, for the joins that count on murmur2 having placed their keys.
    pub(crate) fn placed_by_murmur2(&self) -> Vec<BTreeSet<NodeId>> {
        self.readers_of_joins(|node| !node.follows_placement)
    }

    fn readers_of_joins(&self, is_wanted: fn(&super::Node) -> bool) -> Vec<BTreeSet<NodeId>> {
        let mut read_from: Vec<BTreeSet<NodeId>> = Vec::new();
        for (id, node) in self.nodes.iter().enumerate() {
            let mut readers: BTreeSet<_> = node
                .neighbours()
                .flat_map(|other| read_from[other].clone())
                .collect();
            readers.extend(node.reads_topic().then_some(id));
            read_from.push(readers);
        }
        let joins = self
            .nodes
            .iter()
            .zip(read_from)
            .filter(|(node, _)| node.copartitions && is_wanted(node));
        joins.map(|(_, readers)| readers).collect()
    }

    /// Whether all that a node reads comes from sources that are preloaded.
    pub(crate) fn is_preloaded(&self, reader: NodeId) -> bool {
        let mut above = self.nodes_above(reader, true).into_iter();
        above.all(|id| !matches!(&self.nodes[id].role, Role::Source(it) if !it.is_preloaded))
    }

    /// Whether the tasks that read a shuffle also feed it. They could never wait for its writers.
    pub(crate) fn is_cyclic(&self, shuffle_in: NodeId) -> bool {
        let ends = |reader: NodeId| {
            (
                self.subtopology_of[self.nodes[reader].parents[0]],
                self.subtopology_of[reader],
            )
        };
        let readers =
            (0..self.nodes.len()).filter(|&id| matches!(self.nodes[id].role, Role::ShuffleIn));
        let edges: Vec<(usize, usize)> = readers.map(ends).collect();
        let (writer, reader) = ends(shuffle_in);
        let mut reached = BTreeSet::from([reader]);
        while let Some(&(_, to)) = edges
            .iter()
            .find(|(from, to)| reached.contains(from) && !reached.contains(to))
        {
            reached.insert(to);
        }
        reached.contains(&writer)
    }
}
