//! Fitting the group's positions to the topology that is starting.
//!
//! The log cleans nothing at or after a position. So each partition that is read gets one at once, and
//! one that is no longer read has its position *parked*: the offset moves into the metadata. Forgetting
//! it instead would process the topic again if that edit were undone.

use std::collections::BTreeSet;

use millbeck_log::{Log, Offset, Position, TopicPartition};

use super::{Deployment, FoundTopic};
use crate::task::Aside;
use crate::time::marks_topic;
use crate::topology::Role;
use crate::{Result, StartAt, Warning};

/// A topic in which the group has positions.
struct Read<'a> {
    topic: &'a FoundTopic,
    start_at: StartAt,
    is_global: bool,
    is_marked: bool,
}

impl Deployment {
    /// The positions that must be committed before any task is opened.
    pub(super) fn opening_positions(
        &self,
        log: &dyn Log,
        now_ms: i64,
    ) -> Result<Vec<(TopicPartition, Position)>> {
        let mut committed = log.positions(&self.settings.application_id)?;
        let (mut changed, mut marks) = (Vec::new(), BTreeSet::new());
        for read in self.topics_read() {
            marks.extend(read.is_marked.then(|| marks_topic(&read.topic.name)));
            for partition in read.topic.all_partitions() {
                let offset = match committed.remove(&partition).as_ref().map(Aside::of) {
                    // A global store looks after its own, and is rebuilt if that was parked.
                    Some(_) if read.is_global => continue,
                    Some(None) => continue,
                    Some(Some(Aside::Parked(offset))) => self.unpark(log, &partition, offset)?,
                    Some(Some(Aside::Global(_))) | None => {
                        read.start_at.offset_in(log, &partition, now_ms)?
                    }
                };
                let metadata = Vec::new();
                changed.push((partition, Position { offset, metadata }));
            }
        }
        committed.retain(|partition, position| {
            position.offset != Offset::MAX && !marks.contains(&*partition.topic)
        });
        for (partition, position) in committed {
            let aside = Aside::of(&position).unwrap_or(Aside::Parked(position.offset));
            let (offset, metadata) = (Offset::MAX, aside.encode());
            changed.push((partition, Position { offset, metadata }));
        }
        Ok(changed)
    }

    fn unpark(&self, log: &dyn Log, partition: &TopicPartition, offset: Offset) -> Result<Offset> {
        let kept = log.offsets(partition)?;
        if kept.end > offset {
            let partition = partition.clone();
            self.monitor
                .warn(Warning::SourceReturned { partition, offset });
        }
        Ok(offset.max(kept.start))
    }

    fn topics_read(&self) -> Vec<Read<'_>> {
        let graph = &self.topology.0;
        let changelog = |topic| Read {
            topic,
            start_at: StartAt::Earliest,
            is_global: false,
            is_marked: false,
        };
        let mut read: Vec<_> = self.changelogs.values().map(changelog).collect();
        for (id, node) in graph.nodes.iter().enumerate() {
            let start_at = match &node.role {
                Role::Source(source) => source.start_at.unwrap_or(self.settings.start_at),
                Role::ShuffleIn => StartAt::Earliest,
                _ => continue,
            };
            read.extend(self.topics_of(id).iter().map(|topic| Read {
                topic,
                start_at,
                is_global: graph.global_of(graph.subtopology_of[id]).is_some(),
                is_marked: !self.followed_writers(id).is_empty(),
            }));
        }
        read
    }
}
