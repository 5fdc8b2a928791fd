//! Topics that come to match a source's pattern while its application runs.
//!
//! One is not read until the group's leader has heard of it, in case another version of the topology
//! reads it too. The tasks that are to read it are then reopened.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use millbeck_log::Log;

use super::{Deployment, FoundTopic};
use crate::committer::lock;
use crate::stores::Backing;
use crate::subscription::Subscription;
use crate::topology::NodeId;
use crate::{Result, Warning};

/// How often the log is searched.
pub(super) const SEARCH_INTERVAL_MS: i64 = 10_000;

#[derive(Clone)]
pub(super) struct LateTopic {
    pub(super) source: NodeId,
    pub(super) subtopology: u32,
    pub(super) topic: FoundTopic,
}

#[derive(Default)]
pub(super) struct LateTopics(Mutex<Stages>);

#[derive(Default)]
struct Stages {
    found: Vec<LateTopic>,
    /// How many of those were in the last report, and how many are read.
    reported: usize,
    read: usize,
    /// Those that cannot be read, which have been warned of.
    refused: BTreeSet<Arc<str>>,
}

impl LateTopics {
    pub(super) fn report(&self) -> Vec<LateTopic> {
        let mut stages = lock(&self.0);
        stages.reported = stages.found.len();
        stages.found.clone()
    }

    /// The leader has answered the last report.
    pub(super) fn grant(&self) {
        let mut stages = lock(&self.0);
        stages.read = stages.reported;
    }

    pub(super) fn read_by(&self, source: NodeId) -> Vec<FoundTopic> {
        let stages = lock(&self.0);
        let read = stages.found[..stages.read].iter();
        let own = read.filter(|late| late.source == source);
        own.map(|late| late.topic.clone()).collect()
    }

    pub(super) fn has_news(&self) -> bool {
        let stages = lock(&self.0);
        stages.found.len() > stages.reported
    }

    fn knows(&self, name: &str) -> bool {
        let stages = lock(&self.0);
        stages.refused.contains(name) || stages.found.iter().any(|it| *it.topic.name == *name)
    }
}

impl Deployment {
    pub(super) fn has_patterns(&self) -> bool {
        let mut sources = self.topology.0.sources();
        sources.any(|(_, source)| matches!(source.subscription, Subscription::Patterns(_)))
    }

    pub(super) fn search_for_topics(&self, log: &dyn Log) -> Result<()> {
        let graph = &self.topology.0;
        let mut names = log.topic_names()?;
        names.retain(|name| {
            let mut read = self.source_topics.values().flatten();
            !read.any(|topic| *topic.name == **name)
                && !self.late_topics.knows(name)
                && !graph.hides(name, &self.settings)
        });
        let mut matches = BTreeMap::<_, Vec<_>>::new();
        for (node, source) in graph.sources() {
            for name in source.subscription.matches(&names)? {
                matches.entry(name).or_default().push(node);
            }
        }
        for (name, sources) in matches {
            let Some(topic) = FoundTopic::find(log, name)? else {
                continue;
            };
            if let Some(reason) = self.objection(&sources, &topic) {
                lock(&self.late_topics.0).refused.insert(topic.name);
                let topic = name.to_owned();
                self.monitor.warn(Warning::TopicNotRead { topic, reason });
                continue;
            }
            tracing::info!(
                application = &*self.settings.application_id,
                name,
                "found a new topic"
            );
            lock(&self.late_topics.0).found.push(LateTopic {
                source: sources[0],
                subtopology: graph.subtopology_of[sources[0]] as u32,
                topic,
            });
        }
        Ok(())
    }

    fn objection(&self, sources: &[NodeId], topic: &FoundTopic) -> Option<&'static str> {
        let &[source] = sources else {
            return Some("two sources match it, which the next start will refuse");
        };
        let graph = &self.topology.0;
        let subtopology = graph.subtopology_of[source];
        let is_rebuilt_from_it = graph.nodes.iter().any(|node| {
            matches!(
                node.store_settings.backing,
                Backing::Source | Backing::Global
            ) && node.parents.contains(&source)
        });
        if is_rebuilt_from_it || !self.followed_writers(source).is_empty() {
            Some("its source takes its topics only at a start")
        } else if graph.is_keyed(subtopology) && topic.partitions != self.topics[&source].partitions
        {
            Some("its partition count is not that of the others, which the next start will refuse")
        } else if topic.partitions > self.task_counts[subtopology] {
            Some("it has more partitions than there are tasks, which only a start can add")
        } else {
            None
        }
    }
}
