//! What a processor can ask of its task.

use std::marker::PhantomData;
use std::ops::Deref;

use millbeck_log::Offset;

use super::operator::Surroundings;
use super::{Clock, Schedule, TaskContext};
use crate::operators::{Context, Inlet};
use crate::{DropReason, Error, Forward, Record, Result};

/// A further output of a processor, with types of its own.
///
/// [`Stream::child`](crate::Stream::child) gives its stream, and
/// [`forward_to`](ProcessorContext::forward_to) sends to it.
pub struct Child<K, V> {
    pub(crate) name: &'static str,
    records: PhantomData<fn() -> (K, V)>,
}

impl<K, V> Child<K, V> {
    /// The name tells the children of one processor apart.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            records: PhantomData,
        }
    }
}

/// Where the input record is that is being processed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordMetadata<'a> {
    /// The topic that the task read it from, which after a shuffle is an internal one.
    pub topic: &'a str,
    /// The partition of that topic.
    pub partition: u32,
    /// The offset in that partition.
    pub offset: Offset,
}

impl Context {
    pub(crate) fn record_metadata(&self) -> Option<RecordMetadata<'_>> {
        self.origin().map(|(partition, offset)| RecordMetadata {
            topic: &partition.topic,
            partition: partition.partition,
            offset,
        })
    }
}

/// A [`Processor`](crate::Processor)'s view of its task. `K` and `V` are what it forwards.
pub struct ProcessorContext<'a, K, V> {
    pub(super) forward: Forward<'a, K, V>,
    pub(super) surroundings: &'a mut Surroundings,
}

impl<K, V> ProcessorContext<'_, K, V> {
    /// Runs a record through the operators below. One with a negative time is dropped and counted.
    ///
    /// If one of them fails, later records go nowhere, and the failure is the result of this call
    /// to the processor, whatever that returns.
    pub fn forward(&mut self, record: Record<K, V>) {
        self.forward.send(record);
    }

    /// As [`forward`](Self::forward), but to one child. It fails if the topology does not use that child.
    pub fn forward_to<L: 'static, W: 'static>(
        &mut self,
        child: &Child<L, W>,
        record: Record<L, W>,
    ) {
        let mut children = self.surroundings.children.iter_mut();
        let next = children.find_map(|(name, next)| {
            next.downcast_mut::<Inlet<L, W>>()
                .filter(|_| *name == child.name)
        });
        let failure = self.forward.failure.take();
        self.forward.failure = match next {
            Some(next) => {
                let context = &mut *self.forward.context;
                let mut forward = Forward {
                    context,
                    next,
                    failure,
                };
                forward.send(record);
                forward.failure
            }
            None => failure.or(Some(Error::Topology(format!(
                "a processor forwards to the child `{}`, which its stream lacks; add it with `child`",
                child.name
            )))),
        };
    }

    /// Counts a record that leads to nothing, in the application's [`Metrics`](crate::Metrics).
    pub fn count_drop(&mut self, reason: DropReason) {
        self.forward.count_drop(reason);
    }

    /// Has [`punctuate`](crate::Processor::punctuate) called with this name, in place of any
    /// schedule that had it.
    ///
    /// Schedules are committed with the task, so a restart neither repeats nor loses a punctuation.
    /// When `init` asks for the same schedule as at the last start, it goes on as it stood, even if
    /// cancelled. One that `init` no longer asks for is cancelled.
    ///
    /// # Errors
    ///
    /// If the interval is under a millisecond.
    pub fn schedule(&mut self, name: &str, schedule: Schedule) -> Result<()> {
        if schedule.interval_ms < 1 {
            return Err(Error::Topology(format!(
                "the schedule `{name}` needs an interval of at least a millisecond"
            )));
        }
        let (context, surroundings) = (&mut *self.forward.context, &mut *self.surroundings);
        let now = surroundings.now(context, schedule.clock);
        surroundings.schedules.start(name, schedule, now)?;
        if let Some((due, _)) = surroundings.schedules.first(schedule.clock)? {
            context.alarms.bring_forward(schedule.clock, due);
            if due <= now {
                context.resume_later();
            }
        }
        Ok(())
    }

    /// Ends the schedule of this name, if there is one.
    pub fn cancel(&mut self, name: &str) -> Result<()> {
        self.surroundings.schedules.cancel(name)
    }

    /// Within a punctuation: has it called again before the next record, after a chance to commit.
    ///
    /// So one with a great deal to forward can do it in parts, and within the memory budget.
    pub fn punctuate_again(&mut self) {
        self.surroundings.punctuate_again = true;
    }

    /// Asks for a commit at the next chance: after this record, unless one is in flight.
    pub fn request_commit(&mut self) {
        self.forward.context.request_commit();
    }

    /// Where the record came from. There is none in `init`, in a punctuation, or for an update that a
    /// table above held until a commit.
    pub fn record_metadata(&self) -> Option<RecordMetadata<'_>> {
        self.forward.record_metadata()
    }

    /// The greatest timestamp that the task has read from any input, held back after a shuffle to
    /// that of its slowest writer. It never goes back. There is none before the first record.
    pub fn stream_time(&mut self) -> Option<i64> {
        Some(self.surroundings.now(self.forward.context, Clock::Stream))
            .filter(|&time| time != i64::MIN)
    }

    /// The wall clock in milliseconds since 1970, as it stood when the task's turn began.
    pub fn wall_clock_time(&self) -> i64 {
        self.forward.context.now_ms
    }
}

impl<K, V> Deref for ProcessorContext<'_, K, V> {
    type Target = TaskContext;

    fn deref(&self) -> &TaskContext {
        &self.surroundings.task
    }
}
