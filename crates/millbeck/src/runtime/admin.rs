//! Looking after an application from outside, with nothing but its log.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use millbeck_log::{Log, Offset, Position, TopicPartition};

use super::internal_topics::{self, shape_topic};
use super::last_run;
use crate::task::{Aside, Skips};
use crate::time::{is_marks_topic, marks_topic};
use crate::{Error, Result};

/// What the log has of one application: its positions and its internal topics.
///
/// ```
/// use millbeck::{Admin, Runtime, RuntimeOptions};
///
/// let runtime = Runtime::temporary(&RuntimeOptions::default())?;
/// let admin = Admin::new(runtime.log(), "orders");
/// let lag: u64 = admin.inputs()?.iter().map(|input| input.lag()).sum();
/// # assert_eq!(lag, 0);
/// # Ok::<(), millbeck::Error>(())
/// ```
pub struct Admin<'a> {
    log: &'a dyn Log,
    id: &'a str,
}

/// How far an application has come in a partition that it reads.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputProgress {
    /// The partition.
    pub partition: TopicPartition,
    /// The next offset that it will read.
    pub position: Offset,
    /// The offsets that the partition has.
    pub kept: Range<Offset>,
    /// Whether it is one of the application's repartition topics.
    pub is_internal: bool,
}

impl InputProgress {
    /// How many offsets are left to read.
    pub fn lag(&self) -> u64 {
        (self.kept.end - self.position).max(0).unsigned_abs()
    }
}

impl<'a> Admin<'a> {
    /// For the application with this id.
    pub fn new(log: &'a Arc<dyn Log>, application_id: &'a str) -> Self {
        let id = application_id;
        Self { log: &**log, id }
    }

    /// The partitions in which it has committed a position, in order.
    pub fn inputs(&self) -> Result<Vec<InputProgress>> {
        let own = last_run::topics(self.log, self.id)?;
        let mut inputs = Vec::new();
        for (partition, position) in self.log.positions(self.id)? {
            let topic = partition.topic.to_string();
            let only_holds_cleaning = Aside::of(&position).is_some()
                || is_marks_topic(&topic)
                || own.contains(&topic) && internal_topics::is_changelog(&topic);
            if !only_holds_cleaning {
                inputs.push(InputProgress {
                    kept: self.log.offsets(&partition)?,
                    partition,
                    position: position.offset,
                    is_internal: own.contains(&topic),
                });
            }
        }
        Ok(inputs)
    }

    /// Sets where it goes on reading. Its stores and clocks stay as they are, so records that are read
    /// again count again, unless their windows have closed.
    ///
    /// # Errors
    ///
    /// If it is running, or an offset is not in its partition. Nothing has then been changed.
    pub fn move_to(&self, offsets: &BTreeMap<TopicPartition, Offset>) -> Result<()> {
        let mut committed = self.log.positions(self.id)?;
        let mut moved = Vec::new();
        for (partition, &offset) in offsets {
            let kept = self.log.offsets(partition)?;
            if !(kept.start..=kept.end).contains(&offset) {
                return Err(Error::Setup(format!(
                    "offset {offset} is not in {partition}, where a position can be from {} to {}",
                    kept.start, kept.end
                )));
            }
            let position = committed.remove(partition).unwrap_or_default();
            if position.is_foreign() {
                return Err(self.not_ours());
            }
            let position = match Aside::of(&position) {
                Some(_) => Position::at(offset),
                None => Position { offset, ..position },
            };
            moved.push((partition.clone(), position));
        }
        Ok(self.log.set_positions(self.id, moved)?)
    }

    /// Has it pass over one record that it has yet to read, such as one that stops it. The records
    /// before that one are processed as usual.
    ///
    /// # Errors
    ///
    /// If it is running, or the offset is not between its position and the partition's end.
    pub fn skip(&self, partition: &TopicPartition, offset: Offset) -> Result<()> {
        let position = self.log.positions(self.id)?.remove(partition);
        let Some(mut position) = position.filter(|position| Aside::of(position).is_none()) else {
            let id = self.id;
            return Err(Error::Setup(format!(
                "`{id}` has no position in {partition}"
            )));
        };
        if position.is_foreign() {
            return Err(self.not_ours());
        }
        let unread = position.offset..self.log.offsets(partition)?.end;
        if !unread.contains(&offset) {
            return Err(Error::Setup(format!(
                "offset {offset} is not among those yet to be read in {partition}, which are {unread:?}"
            )));
        }
        let mut skips = Skips::take_from(&mut position);
        if !skips.add(offset) {
            return Err(Error::Setup(format!(
                "{} records of {partition} wait to be skipped already; move past them instead",
                Skips::MAX
            )));
        }
        skips.put_before(&mut position.metadata);
        Ok(self
            .log
            .set_positions(self.id, vec![(partition.clone(), position)])?)
    }

    /// The topics that it has made for itself. They are those that it recorded, and are never found by
    /// their names, which could be another application's.
    pub fn internal_topics(&self) -> Result<Vec<String>> {
        let own = last_run::topics(self.log, self.id)?.into_iter();
        let own = own.flat_map(|topic| [marks_topic(&topic), topic]);
        let all = self.log.topic_names()?;
        let topics = own.chain([shape_topic(self.id)]);
        Ok(topics.filter(|topic| all.contains(topic)).collect())
    }

    /// Says why [`Admin::reset`] would be refused, if it would.
    pub fn check_reset(&self) -> Result<()> {
        if self.log.member_count(self.id)? > 0 {
            let group = self.id.to_owned();
            return Err(millbeck_log::Error::GroupInUse { group }.into());
        }
        match self
            .log
            .positions(self.id)?
            .values()
            .any(Position::is_foreign)
        {
            true => Err(self.not_ours()),
            false => Ok(()),
        }
    }

    /// Deletes its positions and internal topics, so that its next start is like its first. That start
    /// drops the stores that each instance has on disk. Sinks keep what was written to them.
    ///
    /// # Errors
    ///
    /// If it is running, or its positions are those of another kind of program.
    pub fn reset(&self) -> Result<()> {
        self.check_reset()?;
        let topics = last_run::topics(self.log, self.id)?;
        // If this is cut short, state without positions is refused at a start; the other way round
        // would pass unseen. The record of the topics goes last, so that this can be repeated.
        self.log.delete_group(self.id)?;
        let mut topics = topics.into_iter().chain([shape_topic(self.id)]);
        topics.try_for_each(|topic| internal_topics::delete_topic(self.log, &topic))
    }

    fn not_ours(&self) -> Error {
        Error::Setup(format!(
            "the offsets of `{}` were committed by another program, such as a Kafka Streams \
             application; use its own tools",
            self.id
        ))
    }
}

impl std::fmt::Debug for Admin<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Admin").field(&self.id).finish()
    }
}
