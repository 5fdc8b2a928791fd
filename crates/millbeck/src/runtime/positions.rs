//! Fitting the group's positions to the topology that is starting.
//!
//! A remote log's positions are those of the inputs alone, so that Kafka's tools show true lag.
//!
//! The embedded log cleans nothing at or after a position. So there each partition that is read gets
//! one at once, changelogs too, and one that is no longer read has its position *parked*: the offset
//! moves into the metadata. Forgetting it instead would process the topic again if that edit were undone.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use millbeck_log::{Log, Offset, Position, TopicPartition};

use super::{Deployment, FoundTopic};
use crate::cursor::read_through;
use crate::task::{Aside, Skips, check_is_known};
use crate::time::marks_topic;
use crate::topology::{NodeId, Role};
use crate::{Error, Guarantee, Result, StartAt, Warning};

/// A topic in which the group has positions.
struct Read<'a> {
    topic: &'a FoundTopic,
    start_at: StartAt,
    is_global: bool,
    is_marked: bool,
}

/// The topics in which some input has no position, if no task's commit is left at all. Beside such a
/// commit, an input without a position is only a new one.
fn lost_positions(
    inputs: &[TopicPartition],
    mut positions: BTreeMap<TopicPartition, Position>,
) -> BTreeSet<&str> {
    // A position that was given by hand has no clocks.
    let is_of_a_task = |position: &mut Position| {
        Skips::take_from(position);
        !position.metadata.is_empty()
    };
    if positions.values_mut().any(is_of_a_task) {
        return BTreeSet::new();
    }
    let lost = inputs.iter().filter(|input| !positions.contains_key(input));
    lost.map(|input| &*input.topic).collect()
}

impl Deployment {
    /// The positions that must change for this topology.
    pub(super) fn opening_positions(
        &self,
        log: &dyn Log,
        now_ms: i64,
    ) -> Result<Vec<(TopicPartition, Position)>> {
        let mut committed = log.positions(&self.settings.application_id)?;
        let (mut changed, mut marks) = (Vec::new(), BTreeSet::new());
        for read in self.topics_read(log) {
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
                changed.push((partition, Position::at(offset)));
            }
        }
        if log.is_remote() {
            return Ok(changed);
        }
        committed.retain(|partition, position| {
            position.offset != Offset::MAX && !marks.contains(&*partition.topic)
        });
        for (partition, position) in committed {
            check_is_known(&position)?;
            let aside = Aside::of(&position).unwrap_or(Aside::Parked(position.offset));
            let (offset, metadata) = (Offset::MAX, aside.encode());
            changed.push((partition, Position { offset, metadata }));
        }
        Ok(changed)
    }

    /// Where a task begins in a partition in which the group has no position.
    pub(super) fn first_position(
        &self,
        log: &dyn Log,
        node: NodeId,
        partition: &TopicPartition,
        now_ms: i64,
    ) -> Result<Position> {
        let is_late = !(self.topics_of(node).iter()).any(|topic| topic.name == partition.topic);
        // All of a topic that was made while the application ran is news to it.
        let start_at = if is_late {
            StartAt::Earliest
        } else {
            self.start_at(node)
        };
        // The start of a partition moves on while its task waits for an owner.
        match (start_at, self.opening.get(partition)) {
            (StartAt::Latest | StartAt::Ago(_), Some(position)) => Ok(position.clone()),
            (start_at, _) => Ok(Position::at(start_at.offset_in(log, partition, now_ms)?)),
        }
    }

    fn start_at(&self, node: NodeId) -> StartAt {
        match &self.topology.0.nodes[node].role {
            Role::Source(source) => source.start_at.unwrap_or(self.settings.start_at),
            _ => StartAt::Earliest,
        }
    }

    /// Kafka forgets the offsets of a group that has been stopped for a week. Starting over on top of
    /// the old state would count the input twice.
    pub(super) fn check_that_state_has_positions(&self, log: &dyn Log) -> Result<()> {
        let id = &self.settings.application_id;
        let is_changelog = |name| self.changelogs.values().any(|topic| topic.name == name);
        let mut read = self.topics_read(log);
        read.retain(|read| !read.is_global && !is_changelog(read.topic.name.clone()));
        let inputs: Vec<_> = read
            .iter()
            .flat_map(|read| read.topic.all_partitions())
            .collect();
        if lost_positions(&inputs, log.positions(id)?).is_empty() {
            return Ok(());
        }
        for changelog in self
            .changelogs
            .values()
            .flat_map(FoundTopic::all_partitions)
        {
            if read_through(log, &changelog, |_| ControlFlow::Break(()))?.is_break() {
                // Another instance's first commit may have landed meanwhile.
                let lost = lost_positions(&inputs, log.positions_in(id, &inputs)?);
                if lost.is_empty() {
                    break;
                }
                // A first commit that was not atomic may have left just that.
                if self.settings.guarantee != Guarantee::ExactlyOnce {
                    let topics = lost.iter().map(ToString::to_string).collect();
                    self.monitor.warn(Warning::OffsetsMissing { topics });
                    break;
                }
                return Err(Error::Setup(format!(
                    "`{id}` has state in `{}`, but its offsets have expired or were deleted, so it would \
                     count its input twice. Say where it goes on in each of {lost:?} with \
                     `millbeck offsets {id} --topic TOPIC`, or start afresh with `millbeck reset {id}`",
                    changelog.topic
                )));
            }
        }
        Ok(())
    }

    pub(super) fn unpark(
        &self,
        log: &dyn Log,
        partition: &TopicPartition,
        offset: Offset,
    ) -> Result<Offset> {
        let kept = log.offsets(partition)?;
        if kept.end > offset {
            let partition = partition.clone();
            self.monitor
                .warn(Warning::SourceReturned { partition, offset });
        }
        Ok(offset.max(kept.start))
    }

    fn topics_read(&self, log: &dyn Log) -> Vec<Read<'_>> {
        let graph = &self.topology.0;
        let changelog = |topic| Read {
            topic,
            start_at: StartAt::Earliest,
            is_global: false,
            is_marked: false,
        };
        let held = self.changelogs.values().filter(|_| !log.is_remote());
        let mut read: Vec<_> = held.map(changelog).collect();
        for (id, node) in graph.nodes.iter().enumerate() {
            let is_global = graph.global_of(graph.subtopology_of[id]).is_some();
            if !matches!(node.role, Role::Source(_) | Role::ShuffleIn)
                || is_global && log.is_remote()
            {
                continue;
            }
            let start_at = self.start_at(id);
            read.extend(self.topics_of(id).iter().map(|topic| Read {
                topic,
                start_at,
                is_global,
                is_marked: !self.followed_writers(id).is_empty(),
            }));
        }
        read
    }
}
