//! Record batches, and the logs that Millbeck runs on.
//!
//! [`Log`] is all that the runtime asks of a log. [`EmbeddedLog`] keeps its topics in a directory,
//! and [`MemoryLog`] in memory. Records travel in Kafka's record batches, of version 2.
//!
//! Programs reach this crate as `millbeck::log`.

mod batch;
mod clock;
mod embedded;
mod error;
#[cfg(test)]
mod fuzz;
mod group;
mod ledger;
mod membership;
mod memory;
mod partitioner;
mod position;
mod seam;
mod search;
mod sync;
mod topic;
mod wake;

pub use batch::{Headers, RawHeaders, RecordRef};
pub use clock::{Clock, ManualClock, SystemClock};
pub use embedded::{EmbeddedLog, EmbeddedOptions, Inspection};
pub use error::{Error, Result};
pub use memory::MemoryLog;
pub use partitioner::partition_for_key;
pub use seam::{Log, TaskId};
pub use topic::{Offset, TopicInfo, TopicPartition, TopicSpec};

// For Millbeck's other crates, and outside the promise.
#[doc(hidden)]
pub use self::{
    batch::{Batch, BatchBuilder, BatchCursor, Records, WireBatch},
    group::{Assignment, GroupSpec, Member, Participant, Report},
    position::Position,
    seam::{Fetched, PendingCommit, Reader, Receipt, Transaction, Writer},
    topic::{TopicChange, check_topic_name},
    wake::current_thread as current_thread_waker,
};
