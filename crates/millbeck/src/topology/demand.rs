//! Which tables need a store, and which send old values. Both depend on what lies below them.

use super::{Demand, Node, TableKind};

/// Takes away the stores that nothing needs, and returns which nodes send old values.
pub(super) fn settle(nodes: &mut [Node]) -> Vec<bool> {
    let mut old_values = vec![Demand::No; nodes.len()];
    let mut looked_up = vec![false; nodes.len()];
    for (id, node) in nodes.iter_mut().enumerate().rev() {
        node.lookups
            .iter()
            .for_each(|&table| looked_up[table] = true);
        let is_view = node.table == Some(TableKind::View);
        let passed_on = if is_view { old_values[id] } else { Demand::No };
        for &parent in &node.parents {
            old_values[parent] = old_values[parent].max(node.old_values).max(passed_on);
            looked_up[parent] |= is_view && looked_up[id];
        }
        if node.table == Some(TableKind::StoredOnDemand) {
            if looked_up[id] || old_values[id] == Demand::Yes {
                node.table = Some(TableKind::Stored);
            } else {
                node.stores.remove(0);
            }
        }
    }

    let mut sends_old = vec![false; nodes.len()];
    for (id, node) in nodes.iter().enumerate() {
        sends_old[id] = match node.table {
            Some(TableKind::Stored) => old_values[id] != Demand::No,
            Some(TableKind::View) => node.parents.iter().all(|&parent| sends_old[parent]),
            Some(TableKind::StoredOnDemand) | None => false,
        };
    }
    sends_old
}
