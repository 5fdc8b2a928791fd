//! The topics that an application's sources read, and their policies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use millbeck_log::Log;

use super::Deployment;
use super::internal_topics::{FoundTopic, is_internal};
use crate::failure::Policies;
use crate::subscription::read_twice;
use crate::topology::{Analysis, NodeId, Role, SourceSpec};
use crate::{Error, Result, Settings};

impl Analysis {
    pub(super) fn sources(&self) -> impl Iterator<Item = (NodeId, &SourceSpec)> {
        self.nodes
            .iter()
            .enumerate()
            .filter_map(|(id, node)| match &node.role {
                Role::Source(source) => Some((id, source)),
                _ => None,
            })
    }

    pub(super) fn policies<'a>(
        &'a self,
        settings: &'a Settings,
    ) -> impl Iterator<Item = &'a Policies> {
        self.sources()
            .map(|(_, source)| &source.policies)
            .chain([&settings.policies])
    }

    /// Whether a topic is one of the application's own, which no pattern matches.
    pub(super) fn hides(&self, topic: &str, settings: &Settings) -> bool {
        let mut dead_letters = self
            .policies(settings)
            .flat_map(Policies::dead_letter_topics);
        is_internal(topic, &settings.application_id) || dead_letters.any(|name| **name == *topic)
    }

    /// Whether all of a key's records must reach the same one of a sub-topology's tasks.
    pub(super) fn is_keyed(&self, subtopology: usize) -> bool {
        let mut nodes = self.subtopologies[subtopology].iter();
        nodes.any(|&id| self.nodes[id].copartitions || !self.nodes[id].stores.is_empty())
    }

    /// The topics that must exist before it starts.
    pub(crate) fn named_topics<'a>(
        &'a self,
        settings: &'a Settings,
    ) -> impl Iterator<Item = &'a Arc<str>> {
        let sinks = self.nodes.iter().filter_map(|node| match &node.role {
            Role::Sink { topic, .. } => Some(topic),
            _ => None,
        });
        let sources = self
            .sources()
            .flat_map(|(_, source)| source.subscription.names());
        sources.chain(sinks).chain(
            self.policies(settings)
                .flat_map(Policies::dead_letter_topics),
        )
    }
}

/// Finds each source's topics, and checks that those for dead letters exist.
pub(super) fn find(
    log: &dyn Log,
    graph: &Analysis,
    settings: &Settings,
) -> Result<BTreeMap<NodeId, Vec<FoundTopic>>> {
    for topic in graph
        .policies(settings)
        .flat_map(Policies::dead_letter_topics)
    {
        FoundTopic::existing(log, topic)?;
    }
    let hidden = |name: &str| graph.hides(name, settings);
    let (mut found, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for (id, source) in graph.sources() {
        let topics = source.subscription.find(log, hidden)?;
        if let Some(topic) = topics
            .iter()
            .find(|topic| !taken.insert(topic.name.clone()))
        {
            return Err(Error::Setup(read_twice(&topic.name)));
        }
        let policies = source.policies.or(&settings.policies);
        let mut letters = policies.dead_letter_topics();
        if let Some(name) = letters.find(|&name| topics.iter().any(|topic| topic.name == *name)) {
            return Err(Error::Setup(format!(
                "`{name}` would get its own dead letters or late records, for ever; send them elsewhere"
            )));
        }
        check_counts(graph, id, &topics)?;
        found.insert(id, topics);
    }
    Ok(found)
}

/// With unequal counts, a key's records would be split between tasks.
fn check_counts(graph: &Analysis, source: NodeId, topics: &[FoundTopic]) -> Result<()> {
    let subtopology = graph.subtopology_of[source];
    if graph.global_of(subtopology).is_some() {
        return Ok(());
    }
    let is_keyed = graph.is_keyed(subtopology);
    match topics
        .windows(2)
        .find(|pair| pair[0].partitions != pair[1].partitions)
    {
        Some([left, right]) if is_keyed => Err(Error::Setup(format!(
            "`{}` has {} partitions and `{}` has {}, but one source reads both into a join or a store; \
             repartition its stream first",
            left.name, left.partitions, right.name, right.partitions
        ))),
        _ => Ok(()),
    }
}

pub(super) fn widest(topics: &[FoundTopic]) -> FoundTopic {
    let widest = topics.iter().max_by_key(|topic| topic.partitions);
    widest.expect("a source has a topic").clone()
}

impl Deployment {
    /// All the topics of a node, which are several only for a source.
    pub(crate) fn topics_of(&self, node: NodeId) -> &[FoundTopic] {
        let several = self.source_topics.get(&node);
        several.map_or(std::slice::from_ref(&self.topics[&node]), Vec::as_slice)
    }

    /// The policies for the records that a node reads.
    pub(crate) fn policies_of(&self, node: NodeId) -> Policies {
        match &self.topology.0.nodes[node].role {
            Role::Source(source) => source.policies.or(&self.settings.policies),
            _ => self.settings.policies.clone(),
        }
    }

    pub(crate) fn may_skip_in_operators(&self) -> bool {
        self.topology
            .0
            .policies(&self.settings)
            .any(Policies::may_skip_in_operators)
    }
}
