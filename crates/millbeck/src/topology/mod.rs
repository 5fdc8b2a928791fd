//! The graph of operators, as the DSL draws it and the runtime reads it.
//!
//! Nodes are untyped. Each has a closure that remembers its types and builds its operator for one
//! task, so types are erased once for each task and never for a record.

mod combining;
mod demand;
mod describe;
mod graph;
mod names;
mod shape;
mod split;
mod wiring;

use std::sync::Arc;

pub use describe::Description;
pub(crate) use graph::{
    COMBINER, Demand, Graph, Node, NodeId, PROCESSOR, PartitioningBytes, Role, SourceSpec,
    StoreSpec, TableKind,
};
pub(crate) use shape::{Part, PartKind};
pub(crate) use wiring::{ErasedStore, Parts, SharedStore, Wiring};

use crate::Result;

/// A finished graph of operators, ready to [start](crate::Runtime::start). Cloning is cheap.
#[derive(Clone)]
pub struct Topology(pub(crate) Arc<Analysis>);

/// A graph, with all that follows from its shape.
pub(crate) struct Analysis {
    /// Each node comes after its parents.
    pub(crate) nodes: Vec<Node>,
    /// The name from which a node's stores and topics take theirs.
    pub(crate) names: Vec<String>,
    /// Whether a table's changes carry old values.
    pub(crate) sends_old: Vec<bool>,
    /// Nodes that share tasks, because records pass between them without a topic.
    pub(crate) subtopologies: Vec<Vec<NodeId>>,
    pub(crate) subtopology_of: Vec<usize>,
}

impl Topology {
    pub(crate) fn new(
        Graph {
            mut nodes,
            mistakes,
        }: Graph,
    ) -> Result<Self> {
        if !mistakes.is_empty() {
            return Err(crate::Error::Topology(mistakes.join("; ")));
        }
        let sends_old = demand::settle(&mut nodes);
        let names = names::derive(&nodes)?;
        let (subtopologies, subtopology_of) = split::subtopologies(&nodes);
        // Only a declared store can be cut off from all topics.
        let is_fed = |members: &&Vec<NodeId>| members.iter().any(|&id| nodes[id].reads_topic());
        if let Some(members) = subtopologies.iter().find(|members| !is_fed(members)) {
            return Err(crate::Error::Topology(format!(
                "no processor uses the store `{}`; give it to `process`, or do not declare it",
                names[members[0]]
            )));
        }
        Ok(Self(Arc::new(Analysis {
            nodes,
            names,
            sends_old,
            subtopologies,
            subtopology_of,
        })))
    }

    /// How many times records are written to an internal topic to change their partition.
    #[doc(hidden)]
    pub fn shuffle_count(&self) -> usize {
        self.0
            .nodes
            .iter()
            .filter(|node| matches!(node.role, Role::ShuffleIn))
            .count()
    }
}
