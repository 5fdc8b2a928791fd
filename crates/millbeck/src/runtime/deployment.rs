//! A topology fitted to the topics of a log.

use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck_log::{Position, TaskId, TopicPartition};

use super::internal_topics::{self, FoundTopic};
use super::late_topics::LateTopics;
use super::partition_counts::{self, task_count};
use super::{Environment, Files, local_stores, sources};
use crate::metrics::Monitor;
use crate::stores::{Backing, Globals};
use crate::topology::{NodeId, Role};
use crate::{Result, Settings, Topology, Warning};

pub(crate) struct Deployment {
    pub(crate) topology: Topology,
    pub(crate) settings: Settings,
    pub(crate) files: Files,
    pub(crate) monitor: Arc<Monitor>,
    /// The topic of each node that reads or writes one. Of several, it is one with the most partitions.
    pub(crate) topics: BTreeMap<NodeId, FoundTopic>,
    /// All the topics of each source, at the start.
    pub(super) source_topics: BTreeMap<NodeId, Vec<FoundTopic>>,
    pub(super) late_topics: Arc<LateTopics>,
    /// By node, and by place among the node's stores, for those that have one.
    pub(crate) changelogs: BTreeMap<(NodeId, usize), FoundTopic>,
    /// For each sub-topology. That of a global store has one task in each process.
    pub(crate) task_counts: Vec<u32>,
    pub(crate) globals: Arc<Globals>,
    /// Where the inputs begin in which the group had no position at the start, on a remote log.
    pub(super) opening: BTreeMap<TopicPartition, Position>,
}

impl Deployment {
    /// Checks the source and sink topics, and makes the internal ones that are missing.
    pub(super) fn new(
        environment: &Environment,
        topology: Topology,
        settings: Settings,
    ) -> Result<Self> {
        let log = &*environment.log;
        let graph = &*topology.0;
        internal_topics::check_config(settings.topic_config.keys())?;
        let source_topics = sources::find(log, graph, &settings)?;
        let (mut topics, mut counts) = (BTreeMap::new(), BTreeMap::new());
        for (id, node) in graph.nodes.iter().enumerate() {
            let topic = match &node.role {
                Role::Source(_) => sources::widest(&source_topics[&id]),
                Role::Sink { topic, .. } => FoundTopic::existing(log, topic)?,
                _ => continue,
            };
            counts.extend(node.reads_topic().then_some((id, topic.partitions)));
            topics.insert(id, topic);
        }
        let counts = partition_counts::resolve(graph, counts)?;
        let task_counts: Vec<u32> = (0..graph.subtopologies.len())
            .map(|index| task_count(graph, index, &counts))
            .collect();

        let mut changelogs = BTreeMap::new();
        for (id, node) in graph.nodes.iter().enumerate() {
            if let (Role::ShuffleIn, &[writer]) = (&node.role, &node.parents[..])
                && let Role::ShuffleOut { owner, .. } = graph.nodes[writer].role
            {
                let topic =
                    internal_topics::repartition(log, &settings, &graph.names[owner], counts[&id])?;
                topics.extend([(writer, topic.clone()), (id, topic)]);
            }
            if node.store_settings.backing != Backing::Changelog {
                continue;
            }
            let tasks = task_counts[graph.subtopology_of[id]];
            for (index, store) in node.stores.iter().enumerate() {
                let name = graph.store_name((id, index));
                let store = (store.layout, &node.store_settings);
                let topic = internal_topics::changelog(log, &settings, &name, store, tasks)?;
                changelogs.insert((id, index), topic);
            }
        }

        let globals = (0..task_counts.len()).filter_map(|index| graph.global_of(index));
        let deployment = Self {
            files: environment.files.of(&settings.application_id),
            monitor: Arc::new(Monitor::new(&settings)),
            globals: Arc::new(Globals::new(globals)),
            topology,
            settings,
            topics,
            source_topics,
            late_topics: Arc::default(),
            changelogs,
            task_counts,
            opening: BTreeMap::new(),
        };
        for &node in deployment.topics.keys() {
            if deployment.marks_time(node) || !deployment.followed_writers(node).is_empty() {
                for topic in deployment.topics_of(node) {
                    internal_topics::marks(log, &deployment.settings, topic)?;
                }
            }
            deployment.warn_unless_compacted(node);
        }
        if !log.is_remote() {
            deployment.warn_of_cluster();
        }
        Ok(deployment)
    }

    fn warn_unless_compacted(&self, node: NodeId) {
        let role = &self.topology.0.nodes[node].role;
        if matches!(role, Role::Source(source) if source.is_table) {
            for topic in self
                .topics_of(node)
                .iter()
                .filter(|topic| !topic.keeps_every_key)
            {
                let topic = topic.name.to_string();
                self.monitor.warn(Warning::TableNotCompacted { topic });
            }
        }
    }

    fn warn_of_cluster(&self) {
        if let Some(servers) = self.settings.ignored_servers.clone() {
            self.monitor.warn(Warning::ClusterIgnored { servers });
        }
    }

    pub(crate) fn tasks(&self) -> Vec<TaskId> {
        let tasks = |(subtopology, &count)| {
            (0..count).map(move |partition| TaskId {
                subtopology,
                partition,
            })
        };
        (0..).zip(&self.task_counts).flat_map(tasks).collect()
    }

    /// Whether a task is outside the group, because every process runs it for itself.
    pub(crate) fn is_global(&self, task: TaskId) -> bool {
        self.topology
            .0
            .global_of(task.subtopology as usize)
            .is_some()
    }

    /// The name of a store's partition on the disk.
    pub(crate) fn name_on_disk(&self, place: (NodeId, usize), partition: u32) -> String {
        let graph = &self.topology.0;
        let node = &graph.nodes[place.0];
        let (sources, partition) = match node.store_settings.backing {
            Backing::Changelog => return self.changelogs[&place].store_name(partition),
            Backing::Nothing => (&[][..], partition),
            Backing::Source => (self.topics_of(node.parents[0]), partition),
            Backing::Global => (self.topics_of(node.parents[0]), 0),
        };
        let (application, store) = (&self.settings.application_id, graph.store_identity(place));
        local_stores::unlogged_store_name(
            application,
            (&graph.names[place.0], &store),
            sources,
            partition,
        )
    }

    /// The applications whose marks a node's reader follows.
    pub(crate) fn followed_writers(&self, node: NodeId) -> Vec<Arc<str>> {
        let graph = &self.topology.0;
        match &graph.nodes[node].role {
            Role::Source(source) => source.writers.clone(),
            Role::ShuffleIn if !graph.is_cyclic(node) => vec![self.settings.application_id.clone()],
            _ => Vec::new(),
        }
    }

    pub(super) fn marks_time(&self, node: NodeId) -> bool {
        let graph = &self.topology.0;
        match graph.nodes[node].role {
            Role::Sink { marks_time, .. } => marks_time,
            Role::ShuffleOut { owner, .. } => !graph.is_cyclic(graph.nodes[owner].parents[0]),
            _ => false,
        }
    }

    /// A task's number among those that leave marks for a topic, and how many they are.
    pub(crate) fn place_among_writers(&self, topic: &str, task: TaskId) -> Option<(u32, u32)> {
        let marks = |node: &NodeId| self.marks_time(*node) && *self.topics[node].name == *topic;
        let (mut place, mut count) = (None, 0);
        for (subtopology, nodes) in (0..).zip(&self.topology.0.subtopologies) {
            if nodes.iter().any(marks) {
                place =
                    place.or((subtopology == task.subtopology).then_some(count + task.partition));
                count += self.task_counts[subtopology as usize];
            }
        }
        Some((place?, count))
    }
}
