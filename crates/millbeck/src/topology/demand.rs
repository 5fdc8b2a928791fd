//! Which tables need a store, and which send old values. Both depend on what lies below them.

use super::{Demand, Node, TableKind};

/// Takes away the stores that nothing needs, and returns which nodes send old values.
pub(super) fn settle(nodes: &mut [Node]) -> Vec<bool> {
    let at_hand = old_values_at_hand(nodes);
    let mut old_values = vec![Demand::No; nodes.len()];
    let mut looked_up = vec![false; nodes.len()];
    let mut wanted_of_its_store = vec![false; nodes.len()];
    let mut sends_old = vec![false; nodes.len()];
    for (id, node) in nodes.iter_mut().enumerate().rev() {
        node.lookups
            .iter()
            .for_each(|&table| looked_up[table] = true);
        let is_view = node.table == Some(TableKind::View);
        let passed_on = if is_view { old_values[id] } else { Demand::No };
        let is_asked = old_values[id] != Demand::No;
        for (port, &parent) in node.parents.iter().enumerate() {
            if is_asked || wanted_of_its_store[id] || !node.spared_ports.contains(&port) {
                old_values[parent] = old_values[parent].max(node.old_values).max(passed_on);
            }
            wanted_of_its_store[parent] |= is_asked && node.table == Some(TableKind::Stored);
            looked_up[parent] |= is_view && looked_up[id];
        }
        if node.table == Some(TableKind::StoredOnDemand) {
            if looked_up[id] || old_values[id] == Demand::Yes {
                node.table = Some(TableKind::Stored);
            } else {
                node.stores.remove(0);
            }
        }
        let is_wanted = [old_values[id], node.old_values].contains(&Demand::IfStored);
        sends_old[id] = old_values[id] == Demand::Yes || is_wanted && at_hand[id];
    }
    sends_old
}

/// Which tables have old values whatever else uses them. A store that was made for another branch's
/// sake does not count, so adding a join there never changes what a filter here emits.
fn old_values_at_hand(nodes: &[Node]) -> Vec<bool> {
    let mut at_hand: Vec<bool> = Vec::with_capacity(nodes.len());
    for node in nodes {
        at_hand.push(match node.table {
            Some(TableKind::Stored) => true,
            Some(TableKind::View) => {
                node.old_values == Demand::Yes || node.parents.iter().all(|&parent| at_hand[parent])
            }
            Some(TableKind::StoredOnDemand) | None => false,
        });
    }
    at_hand
}
