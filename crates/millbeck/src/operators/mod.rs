//! What runs for each record.
//!
//! An operator is a closure that owns the operators below it, so a record goes down depth first at
//! one virtual call a hop. Operators see a [`Context`] and their stores: never a log, a file or the
//! system's clock.

mod aggregate;
mod calls;
mod clock;
mod combiner;
mod context;
mod deduplicate;
mod expiry;
mod gate;
mod join;
mod outlets;
mod session_window;
mod slices;
mod sliding_window;
mod source;
mod suppress;
mod table_writer;
mod time_queue;
mod time_window;
mod top;
mod window_results;

pub(crate) use aggregate::{Addition, Aggregator, Fold, KeyedUpdate, Merge, fold_row};
pub(crate) use calls::{
    AsyncMap, Attempt, CallRules, Caller, Recover, Service, Spawn, caught, hand_over,
};
pub(crate) use clock::OperatorClock;
pub(crate) use combiner::{Adder, Combiner, alone};
pub(crate) use context::{CellId, Cells, Context};
pub(crate) use deduplicate::{Deduplication, Identify};
pub(crate) use expiry::{Deadlines, Expiry, StoreSweeper, end_of_life};
pub(crate) use join::{
    ForeignKey, GraceBuffer, Join, KeyPartitioner, Publisher, Resolver, StreamJoin,
    StreamJoinRules, Subscriber, TableJoin, TableProbe, joined_lookup,
};
pub(crate) use session_window::SessionAggregate;
pub(crate) use slices::{MergeSlice, SlicedAggregate, Slices};
pub(crate) use sliding_window::SlidingAggregate;
pub(crate) use source::{Decode, Decoding, ExtractTime, SourceOperator, Staged};
pub(crate) use suppress::{Bounds, Suppression, Until};
pub(crate) use table_writer::TableWriter;
pub(crate) use time_queue::is_queued;
pub(crate) use time_window::TimeWindowAggregate;
pub(crate) use top::{StreamTop, TableTop, TopRules, WindowOf};
pub(crate) use window_results::{
    CLOSING_STORE, Emits, SLICE_STORE, WindowAggregate, WindowResults, WindowRules, Windowing,
};

use crate::{Record, Result, Stamped};

pub(crate) type Inlet<K, V> = Box<dyn FnMut(&mut Context, Record<K, V>) -> Result<()>>;

/// Shows a key's row, if it has one, to a function. So the row need not be cloned.
///
/// A versioned table shows the row that held at the given time, and any other its current one.
pub(crate) type Lookup<K, V> =
    Box<dyn FnMut(&K, i64, &mut dyn FnMut(Option<&Stamped<V>>)) -> Result<()>>;

/// The moments, other than a record's arrival, at which an operator can act.
pub(crate) trait Hooks {
    /// Time may have moved without a record, or the operator asked to [go on](Context::resume_later).
    fn on_time(&mut self, _context: &mut Context) -> Result<()> {
        Ok(())
    }

    /// The task is about to seal. Whatever is held outside a store must be forwarded now.
    fn before_commit(&mut self, _context: &mut Context) -> Result<()> {
        Ok(())
    }

    /// The memory of what it holds outside a store, which is nothing after a seal.
    fn held_bytes(&self) -> usize {
        0
    }

    /// The least timestamp that a result still to come from earlier records can have.
    fn held_timestamp(&self) -> Option<i64> {
        None
    }

    /// The least time at which its clocks would have released all those results.
    fn closing_time(&mut self) -> Result<Option<i64>> {
        Ok(None)
    }

    /// The least timestamp of the tombstones that it will send if its rows expire. Unlike held results,
    /// they need never come: the end of the input leaves rows alive.
    fn next_expiry(&self) -> Option<i64> {
        None
    }

    /// Whether it is to be [asked](Self::admits) before each of the task's records.
    fn is_gate(&self) -> bool {
        false
    }

    /// Makes ready for a record with this timestamp, and says whether the task may take it now.
    fn admits(&mut self, _context: &mut Context, _timestamp: i64) -> Result<bool> {
        Ok(true)
    }
}

/// Sends each record to every child in turn. Only here is a record cloned.
pub(crate) fn fan_out<K: Clone + 'static, V: Clone + 'static>(
    mut children: Vec<Inlet<K, V>>,
) -> Inlet<K, V> {
    match children.pop() {
        None => Box::new(|_, _| Ok(())),
        Some(only) if children.is_empty() => only,
        Some(mut last) => Box::new(move |context, record| {
            children
                .iter_mut()
                .try_for_each(|child| child(context, record.clone()))?;
            last(context, record)
        }),
    }
}
