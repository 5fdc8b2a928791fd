//! Where records are added up before their shuffle, and whether anyone could tell.

use super::{Analysis, COMBINER, Node, NodeId, PROCESSOR, Role};
use crate::Emission;

impl Analysis {
    /// Whether a node writes or reads the shuffle below a combiner.
    pub(crate) fn shuffles_parts(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        match node.role {
            Role::ShuffleIn => self.shuffles_parts(node.parents[0]),
            Role::ShuffleOut { .. } => self.nodes[node.parents[0]].kind == COMBINER,
            _ => false,
        }
    }

    /// `emission` is the application's.
    pub(super) fn hides_combining(&self, combiner: NodeId, emission: Emission) -> bool {
        let owner = self.nodes.iter().find_map(|node| match node.role {
            Role::ShuffleOut { owner, .. } if node.parents == [combiner] => Some(owner),
            _ => None,
        });
        let owner = owner.expect("a combiner feeds a shuffle");
        let (aggregate, members) = (&self.nodes[owner], self.subtopology_of[owner]);
        let members = || {
            self.subtopologies[members]
                .iter()
                .map(|&id| &self.nodes[id])
        };
        // A part moves the task's time in one step, where its records would have taken many.
        let minds_time =
            |node: &Node| node.kind == PROCESSOR || node.store_settings.time_to_live_ms.is_some();
        let is_final = aggregate.windows.is_some_and(|it| it.emits.is_final());
        (is_final || aggregate.store_settings.emission.unwrap_or(emission) == Emission::Coalesced)
            && aggregate.store_settings.max_rows.is_none()
            && members().filter(|node| node.reads_topic()).count() == 1
            && !members().any(minds_time)
    }
}
