//! The parts of a topology that outlive a run: its stores and its repartition topics.
//!
//! They are kept in the log as JSON, so the names of their fields and facts are a stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use millbeck_state::{Layout, WindowOrder};
use serde::{Deserialize, Serialize};

use super::{Analysis, NodeId, Role};
use crate::stores::Backing;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PartKind {
    Store,
    Repartition,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) kind: PartKind,
    pub(crate) name: String,
    /// Stores of one group make sense only together.
    pub(crate) group: String,
    /// The source topics whose records reach it.
    pub(crate) sources: BTreeSet<String>,
    pub(crate) facts: BTreeMap<String, String>,
}

impl Part {
    /// The name by which users know it. A repartition topic is named after the store that it feeds.
    pub(crate) fn label(&self) -> String {
        match self.kind {
            PartKind::Store => self.name.clone(),
            PartKind::Repartition => format!("{}-repartition", self.name),
        }
    }

    /// Why what was kept as `self` would be misread as `new`. A fact that either lacks is not known to
    /// differ, and a further source does no harm.
    pub(crate) fn conflicts(&self, new: &Self) -> Vec<String> {
        let facts = self.facts.iter().filter_map(|(name, old)| {
            let new = new.facts.get(name).filter(|&new| new != old)?;
            Some(format!("{name}: was {old}, is now {new}"))
        });
        let lost = self.sources.difference(&new.sources);
        facts
            .chain(lost.map(|topic| format!("no longer fed by `{topic}`")))
            .collect()
    }
}

impl fmt::Display for PartKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Store => "store",
            Self::Repartition => "internal topic",
        })
    }
}

impl Analysis {
    /// All parts that have a topic. A store without one is on the disk alone, and named by its facts.
    pub(crate) fn parts(&self) -> Vec<Part> {
        (0..self.nodes.len())
            .filter(|&id| self.nodes[id].store_settings.backing == Backing::Changelog)
            .flat_map(|id| self.parts_of(id))
            .collect()
    }

    /// A store's name with all that decides how it is read, so that one which has changed starts afresh.
    pub(crate) fn store_identity(&self, (node, index): (NodeId, usize)) -> String {
        let Part { name, facts, .. } = &self.parts_of(node)[index];
        format!("{name}/{facts:?}")
    }

    /// The stores that a node keeps, and the repartition topic that it writes.
    pub(super) fn parts_of(&self, id: NodeId) -> Vec<Part> {
        let node = &self.nodes[id];
        let part = |kind, name: String, further: &[(&str, &str)]| {
            let facts = node
                .facts
                .iter()
                .map(|(&name, value)| (name, value.as_str()));
            let facts = facts.chain(further.iter().copied());
            Part {
                kind,
                group: self.names[node.part_of.map_or(id, |(whole, _)| whole)].clone(),
                name,
                sources: self.sources_above(id),
                facts: facts
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
                    .collect(),
            }
        };
        // A shuffle that comes or goes moves the keys, and the clocks are kept with the input's positions.
        let near = self.readers_above(id, false);
        let is_shuffle = |&reader: &NodeId| matches!(self.nodes[reader].role, Role::ShuffleIn);
        let input = match (near.iter().any(is_shuffle), near.iter().all(is_shuffle)) {
            (false, _) => Some("in place"),
            // A declared store may gain or lose a processor of either kind.
            (true, false) if node.parents.is_empty() => None,
            (true, _) => Some("repartitioned"),
        };
        let stores = node.stores.iter().enumerate().map(|(index, store)| {
            let layout = layout_text(store.layout);
            let mut facts = vec![("operator", node.kind), ("layout", &layout)];
            facts.extend(input.map(|input| ("input", input)));
            part(PartKind::Store, self.store_name((id, index)), &facts)
        });
        let topic = match node.role {
            Role::ShuffleOut { owner, .. } => {
                let is_combined = self.shuffles_parts(id);
                let mut facts = vec![("records", if is_combined { "in parts" } else { "whole" })];
                if is_combined {
                    let combiner = self.nodes[node.parents[0]].facts.iter();
                    facts.extend(combiner.map(|(&name, value)| (name, value.as_str())));
                }
                Some(part(
                    PartKind::Repartition,
                    self.names[owner].clone(),
                    &facts,
                ))
            }
            _ => None,
        };
        stores.chain(topic).collect()
    }

    fn sources_above(&self, node: NodeId) -> BTreeSet<String> {
        let entries = |reader: NodeId| match &self.nodes[reader].role {
            Role::Source(source) => source.subscription.entries(),
            _ => &[],
        };
        let readers = self.readers_above(node, true).into_iter();
        readers.flat_map(entries).map(ToString::to_string).collect()
    }

    /// The nodes that read the topics whose records reach this one.
    fn readers_above(&self, node: NodeId, across_shuffles: bool) -> Vec<NodeId> {
        let mut above = self.nodes_above(node, across_shuffles);
        above.retain(|&id| self.nodes[id].reads_topic());
        above
    }

    /// This node, and all whose records reach it.
    pub(crate) fn nodes_above(&self, node: NodeId, across_shuffles: bool) -> Vec<NodeId> {
        let (mut above, mut met) = (BTreeSet::from([node]), Vec::new());
        if self.nodes[node].parents.is_empty() {
            // A declared store is written by the processors that it is connected to.
            above
                .extend((0..self.nodes.len()).filter(|&id| self.nodes[id].lookups.contains(&node)));
        }
        // Parents come first, so no node is met twice.
        while let Some(id) = above.pop_last() {
            let node = &self.nodes[id];
            met.push(id);
            if across_shuffles || !node.reads_topic() {
                above.extend(&node.parents);
            }
        }
        met
    }
}

fn layout_text(layout: Layout) -> String {
    match layout {
        Layout::KeyValue => "key-value".to_owned(),
        Layout::Windowed {
            order,
            retention_ms,
        } => {
            let bound = match order {
                WindowOrder::Start => "start",
                WindowOrder::End => "end",
            };
            format!("windows kept {retention_ms} ms from their {bound}")
        }
    }
}
