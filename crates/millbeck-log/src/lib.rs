//! Record batches, and the logs that Millbeck runs on.
//!
//! [`Log`] is all that the runtime asks of a log. [`EmbeddedLog`] keeps its topics in a directory,
//! and [`MemoryLog`] in memory. Records travel in a [`Batch`], which is
//! Kafka's record batch v2.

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

pub use batch::{
    Batch, BatchBuilder, BatchCursor, Headers, RawHeaders, RecordRef, Records, WireBatch,
};
pub use clock::{Clock, ManualClock, SystemClock};
pub use embedded::{EmbeddedLog, EmbeddedOptions, Inspection};
pub use error::{Error, Result};
pub use group::{Assignment, GroupSpec, Member, Participant, Report};
pub use memory::MemoryLog;
pub use partitioner::partition_for_key;
pub use position::Position;
pub use seam::{Fetched, Log, PendingCommit, Reader, Receipt, TaskId, Transaction, Writer};
pub use topic::{Offset, TopicChange, TopicInfo, TopicPartition, TopicSpec, check_topic_name};
pub use wake::current_thread as current_thread_waker;
