//! All that opening some tasks needs to ask the log. It is asked beforehand, away from the worker.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use millbeck_log::{Log, Offset, Position, TaskId, TopicPartition};

use super::group::Duty;
use super::{Deployment, FoundTopic};
use crate::Result;
use crate::task::Aside;
use crate::time::marks_topic;
use crate::topology::NodeId;

/// The ends of some partitions.
pub(crate) type Ends = BTreeMap<TopicPartition, Offset>;

#[derive(Default)]
pub(crate) struct Survey {
    /// What each task that is to run reads, with the node that reads it.
    pub(crate) inputs: BTreeMap<TaskId, Vec<(NodeId, TopicPartition)>>,
    /// The group's.
    pub(crate) positions: BTreeMap<TopicPartition, Position>,
    /// Where reading begins in the inputs that have no position.
    pub(crate) first_positions: BTreeMap<TopicPartition, Position>,
    offsets: BTreeMap<TopicPartition, Range<Offset>>,
}

impl Survey {
    pub(super) fn take(
        log: &dyn Log,
        deployment: &Deployment,
        tasks: &BTreeMap<TaskId, Duty>,
        now_ms: i64,
    ) -> Result<Self> {
        let stores = (tasks.keys()).flat_map(|&task| deployment.logged_stores_of(task));
        for place in stores.collect::<BTreeSet<_>>() {
            deployment.changelogs[&place].refuse_if_replaced(log)?;
        }
        let (mut inputs, mut held, mut others) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut survey = Self::default();
        for (&task, &duty) in tasks {
            others.extend(deployment.changelogs_of(task));
            if duty == Duty::Run {
                let read: Vec<_> = deployment.inputs_of(task).collect();
                inputs.extend_from_slice(&read);
                survey.inputs.insert(task, read);
                held.extend(deployment.changelogs_of(task));
                others.extend(deployment.marks_read_by(task));
                others.extend(deployment.marked_by(task));
            }
        }
        held.extend(inputs.iter().map(|(_, partition)| partition.clone()));
        // These come first: once they are stable, the ends cover the last owner's last commit.
        if !held.is_empty() {
            survey.positions = log.positions_in(&deployment.settings.application_id, &held)?;
        }
        for (node, partition) in inputs {
            // A position stays aside if this topology joins instances that do not read the partition.
            let first = match survey.positions.get(&partition).map(Aside::of) {
                _ if deployment.is_global_node(node) => None,
                Some(None) => None,
                Some(Some(Aside::Parked(offset))) => {
                    Some(Position::at(deployment.unpark(log, &partition, offset)?))
                }
                _ => Some(deployment.first_position(log, node, &partition, now_ms)?),
            };
            if let Some(first) = first {
                survey.positions.remove(&partition);
                survey.first_positions.insert(partition.clone(), first);
            }
            others.insert(partition);
        }
        for partition in others {
            let offsets = log.offsets(&partition)?;
            survey.offsets.insert(partition, offsets);
        }
        Ok(survey)
    }

    /// Those of a partition that one of the tasks reads, or leaves marks for.
    pub(crate) fn offsets(&self, partition: &TopicPartition) -> Range<Offset> {
        self.offsets[partition].clone()
    }
}

impl Deployment {
    fn nodes_of(&self, task: TaskId) -> impl Iterator<Item = NodeId> {
        let nodes = &self.topology.0.subtopologies[task.subtopology as usize];
        nodes.iter().copied()
    }

    fn is_global_node(&self, node: NodeId) -> bool {
        let graph = &self.topology.0;
        graph.global_of(graph.subtopology_of[node]).is_some()
    }

    /// The partitions that a task reads, each with its node. A task may have a higher number than one
    /// of its topics has partitions.
    pub(crate) fn inputs_of(&self, task: TaskId) -> impl Iterator<Item = (NodeId, TopicPartition)> {
        let readers = self.nodes_of(task);
        let readers = readers.filter(|&node| self.topology.0.nodes[node].reads_topic());
        let is_global = self.is_global(task);
        readers.flat_map(move |node| {
            let late = self.late_topics.read_by(node);
            let all = self.topics_of(node).iter().chain(&late);
            let all: Vec<_> = all.flat_map(FoundTopic::all_partitions).collect();
            all.into_iter()
                .filter(move |input| is_global || input.partition == task.partition)
                .map(move |input| (node, input))
        })
    }

    /// The places of a task's stores that have changelogs.
    pub(super) fn logged_stores_of(&self, task: TaskId) -> impl Iterator<Item = (NodeId, usize)> {
        let subtopology_of = &self.topology.0.subtopology_of;
        let places = self.changelogs.keys().copied();
        places.filter(move |&(node, _)| subtopology_of[node] == task.subtopology as usize)
    }

    pub(super) fn changelogs_of(&self, task: TaskId) -> impl Iterator<Item = TopicPartition> {
        let topics = self
            .logged_stores_of(task)
            .map(|place| &self.changelogs[&place]);
        topics.map(move |topic| TopicPartition::new(topic.name.clone(), task.partition))
    }

    pub(super) fn marks_read_by(&self, task: TaskId) -> impl Iterator<Item = TopicPartition> {
        self.inputs_of(task)
            .filter(|&(node, _)| !self.followed_writers(node).is_empty())
            .map(|(_, data)| TopicPartition::new(marks_topic(&data.topic), data.partition))
    }

    /// The partitions for which a task leaves marks.
    fn marked_by(&self, task: TaskId) -> impl Iterator<Item = TopicPartition> {
        let writers = self.nodes_of(task).filter(|&node| self.marks_time(node));
        writers.flat_map(|node| self.topics[&node].all_partitions())
    }
}
