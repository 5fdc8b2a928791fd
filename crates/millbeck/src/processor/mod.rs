//! The Processor API: the user's own operators, with stores and punctuation.

mod context;
mod operator;
mod schedules;
mod task_context;

use std::marker::PhantomData;
use std::ops::Deref;

pub use context::{Child, ProcessorContext, RecordMetadata};
use millbeck_state::BoxError;
pub(crate) use operator::{Children, Hosted, Lifecycle};
pub(crate) use schedules::Clock;
pub use schedules::Schedule;
pub use task_context::TaskContext;

use crate::Record;

/// An operator of the user's own, for records of `K` and `V`. Each task has one, on one thread.
///
/// Only what is in its stores and schedules survives a restart; its fields do not. See
/// [`Stream::process`](crate::Stream::process) for an example.
pub trait Processor<K, V>: 'static {
    /// The keys that it forwards.
    type Key: Clone + 'static;
    /// The values that it forwards.
    type Value: Clone + 'static;

    /// Runs each time the task starts, once its stores are restored and before any record.
    fn init(
        &mut self,
        _context: &mut ProcessorContext<'_, Self::Key, Self::Value>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Takes a record. Nulls come like any other key or value.
    fn process(
        &mut self,
        record: Record<K, V>,
        context: &mut ProcessorContext<'_, Self::Key, Self::Value>,
    ) -> Result<(), BoxError>;

    /// Runs between two records, when the [schedule](ProcessorContext::schedule) of this name is due.
    /// `time` is what its clock shows now.
    fn punctuate(
        &mut self,
        _name: &str,
        _time: i64,
        _context: &mut ProcessorContext<'_, Self::Key, Self::Value>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Runs when the application is closed, after the last commit, so writes to stores are lost.
    /// After a failure the processor is only dropped.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// A key that can be read and passed on, but not made or changed.
///
/// It is how [`process_values`](crate::Stream::process_values) knows that records stay in their
/// key's partition. It cannot leave its thread.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FixedKey<K>(K, PhantomData<*const ()>);

impl<K> FixedKey<K> {
    pub(crate) fn new(key: K) -> Self {
        Self(key, PhantomData)
    }

    /// The plain key.
    pub fn into_inner(self) -> K {
        self.0
    }
}

impl<K> Deref for FixedKey<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.0
    }
}
