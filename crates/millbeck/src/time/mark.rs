//! What a writer says about its progress, and how that is written.
//!
//! A topic's marks are in a compacted side topic with the same partitions. The key is the writer's
//! number and its application's id. The value is a version byte and then big-endian fields, in the
//! order of [`Mark`].

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use millbeck_log::{Log, Offset, TopicPartition};

use crate::{Error, Result};

const VERSION: u8 = 2;
const TOPIC_PREFIX: &str = "_millbeck-marks-";

pub(crate) fn marks_topic(topic: &str) -> String {
    format!("{TOPIC_PREFIX}{topic}")
}

pub(crate) fn is_marks_topic(name: &str) -> bool {
    name.starts_with(TOPIC_PREFIX)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Mark {
    /// How many of the application's tasks write the topic.
    pub(super) writers: u32,
    /// The mark holds for a reader that has come this far in its partition.
    pub(super) written: Offset,
    pub(super) progress: Progress,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Progress {
    /// What is still to come is no further behind this than it was late in its own input.
    pub(crate) frontier: i64,
    /// The writer's own input was shuffled out of order, so it must be waited for even if it is alone.
    pub(crate) disordered: bool,
    /// Set if it has nothing to do, and will have nothing until one of these grows.
    pub(crate) idle_until: Option<Vec<Origin>>,
    /// It says nothing unless the writer is idle, since the frontier then allows for it.
    pub(crate) holding: Holding,
}

/// The least timestamps of the results that an idle writer, or one above it, still holds back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Holding {
    /// Of any. Quiet does not take a reader's time past it.
    pub(crate) any: i64,
    /// Of those that an idle timeout will release. Nothing takes a reader's time past it.
    pub(crate) promised: i64,
}

impl Holding {
    pub(crate) const NOTHING: Self = Self {
        any: i64::MAX,
        promised: i64::MAX,
    };

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            any: self.any.min(other.any),
            promised: self.promised.min(other.promised),
        }
    }
}

/// Some partitions of a topic at the top of the flow, as they stood when a writer fell idle.
///
/// A mark that only said "idle" would go stale unseen: the writer may have input by now, and be slow to
/// commit. With these, a reader can ask the log whether it is still true.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) topic: Arc<str>,
    pub(crate) partitions: Range<u32>,
    /// Ends only grow, so their sum is unchanged only if each of them is.
    pub(crate) sum_of_ends: Offset,
}

impl Origin {
    pub(super) fn is_unchanged(&self, log: &dyn Log) -> Result<bool> {
        let mut sum = 0;
        for partition in self.partitions.clone() {
            match log.offsets(&TopicPartition::new(self.topic.clone(), partition)) {
                Ok(offsets) => sum += offsets.end,
                // Nothing more can come from a topic that is gone.
                Err(_) if log.topic(&self.topic)?.is_none() => return Ok(true),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(sum == self.sum_of_ends)
    }

    pub(super) fn are_unchanged(origins: &[Self], log: &dyn Log) -> Result<bool> {
        origins.iter().try_fold(true, |so_far, origin| {
            Ok(so_far && origin.is_unchanged(log)?)
        })
    }

    /// Joins neighbours and removes repeats, so that a mark stays small however wide the flow is.
    pub(super) fn condense(mut origins: Vec<Self>) -> Vec<Self> {
        origins.sort_by_key(|origin| {
            (
                origin.topic.clone(),
                origin.partitions.start,
                origin.partitions.end,
            )
        });
        origins.dedup();
        origins.dedup_by(|next, kept| {
            let adjoins = next.topic == kept.topic && next.partitions.start == kept.partitions.end;
            if adjoins {
                kept.partitions.end = next.partitions.end;
                kept.sum_of_ends += next.sum_of_ends;
            }
            adjoins
        });
        origins
    }
}

pub(super) fn encode_key(application: &str, writer: u32) -> Vec<u8> {
    [&writer.to_be_bytes(), application.as_bytes()].concat()
}

pub(super) fn decode_key(key: &[u8]) -> Result<(&[u8], u32)> {
    let (writer, application) = key.split_first_chunk().ok_or_else(unreadable)?;
    Ok((application, u32::from_be_bytes(*writer)))
}

fn unreadable() -> Error {
    Error::decode(
        "a time mark",
        "it is damaged, or was written by a newer release",
    )
}

impl Mark {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION];
        out.put_u32(self.writers);
        out.put_i64(self.written);
        out.put_i64(self.progress.frontier);
        out.put_u8(self.progress.disordered.into());
        out.put_i64(self.progress.holding.any);
        out.put_i64(self.progress.holding.promised);
        out.put_u8(self.progress.idle_until.is_some().into());
        for origin in self.progress.idle_until.iter().flatten() {
            out.put_u32(origin.topic.len() as u32);
            out.put_slice(origin.topic.as_bytes());
            out.put_u32(origin.partitions.start);
            out.put_u32(origin.partitions.end);
            out.put_i64(origin.sum_of_ends);
        }
        out
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        Self::try_decode(bytes).ok_or_else(unreadable)
    }

    fn try_decode(bytes: &[u8]) -> Option<Self> {
        let mut bytes = bytes.strip_prefix(&[VERSION])?;
        let (writers, written) = (bytes.try_get_u32().ok()?, bytes.try_get_i64().ok()?);
        let (frontier, disordered) = (bytes.try_get_i64().ok()?, bytes.try_get_u8().ok()? != 0);
        let (any, promised) = (bytes.try_get_i64().ok()?, bytes.try_get_i64().ok()?);
        let mut idle_until = (bytes.try_get_u8().ok()? != 0).then(Vec::new);
        while !bytes.is_empty() {
            let length = bytes.try_get_u32().ok()? as usize;
            idle_until.as_mut()?.push(Origin {
                topic: str::from_utf8(bytes.split_off(..length)?).ok()?.into(),
                partitions: bytes.try_get_u32().ok()?..bytes.try_get_u32().ok()?,
                sum_of_ends: bytes.try_get_i64().ok()?,
            });
        }
        Some(Self {
            writers,
            written,
            progress: Progress {
                frontier,
                disordered,
                idle_until,
                holding: Holding { any, promised },
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(topic: &str, partitions: Range<u32>, sum_of_ends: Offset) -> Origin {
        Origin {
            topic: topic.into(),
            partitions,
            sum_of_ends,
        }
    }

    #[test]
    fn origins_are_condensed_without_counting_one_twice() {
        let origins = vec![
            origin("b", 1..2, 5),
            origin("a", 0..1, 1),
            origin("b", 0..1, 2),
            origin("b", 1..2, 5),
        ];
        assert_eq!(
            Origin::condense(origins),
            [origin("a", 0..1, 1), origin("b", 0..2, 7)]
        );
    }

    #[test]
    fn a_mark_reads_back_and_a_newer_one_is_refused() {
        let progress = Progress {
            frontier: -3,
            disordered: true,
            idle_until: Some(vec![origin("a", 2..4, 9)]),
            holding: Holding {
                any: 5,
                promised: 8,
            },
        };
        let mark = Mark {
            writers: 4,
            written: 17,
            progress,
        };
        let mut bytes = mark.encode();
        assert_eq!(Mark::decode(&bytes).unwrap(), mark);
        assert!(Mark::decode(&bytes[..bytes.len() - 1]).is_err());
        bytes[0] += 1;
        assert!(Mark::decode(&bytes).is_err());
    }
}
