//! Stream processing in Rust, exactly once: streams, tables, windows and joins.
//!
//! Draw a [`Topology`] with a [`Builder`], and start it in a [`Runtime`], which brings its own log.
//! `docs/kafka-streams.md` gives our name for each of Kafka Streams'.
//!
//! ```
//! use std::time::Duration;
//!
//! use millbeck::log::TopicSpec;
//! use millbeck::{Builder, Producer, Record, Runtime, RuntimeOptions, TimeWindows, Topic};
//!
//! let delays = Topic::<String, i64>::new("delays");
//! let hours = TimeWindows::tumbling(Duration::from_secs(3600), Duration::from_secs(900));
//!
//! let builder = Builder::new();
//! let late = builder.stream(&delays).filter(|_airport, minutes| *minutes > 15);
//! let late_per_hour = late.group_by_key().windowed_by(hours).count().queryable();
//! let topology = builder.build()?;
//!
//! let runtime = Runtime::temporary(&RuntimeOptions::default())?;
//! runtime.log().create_topic("delays", &TopicSpec::new(4))?;
//! let application = runtime.start(&topology, "late-flights")?;
//!
//! let mut producer = Producer::new(runtime.log(), "airports")?;
//! for minutes in [45, 3, 20] {
//!     producer.send(&delays, &Record::new("JFK".to_owned(), minutes, 60_000))?;
//! }
//! producer.commit()?;
//! runtime.settle()?;
//!
//! let rows = application.store(&late_per_hour).scan().collect::<Result<Vec<_>, _>>()?;
//! assert_eq!((rows[0].key.key.as_str(), rows[0].key.window.start, rows[0].value), ("JFK", 0, 2));
//!
//! // A test runs the same topology with no threads or files, and can crash it.
//! let mut driver = millbeck::TestDriver::options(&topology).partitions(3).start()?;
//! driver.send(&delays, "JFK".to_owned(), 45, 60_000)?;
//! driver.crash_and_recover()?;
//! driver.send(&delays, "JFK".to_owned(), 20, 61_000)?;
//! assert_eq!(driver.store(&late_per_hour).get(&rows[0].key)?.map(|row| row.value), Some(2));
//! # Ok::<(), millbeck::Error>(())
//! ```

mod codec;
mod committer;
mod consumer;
mod cursor;
mod dsl;
mod error;
mod failure;
#[cfg(test)]
mod fuzz;
mod metrics;
mod operators;
mod output;
mod processor;
mod producer;
mod properties;
mod query;
mod record;
mod runtime;
mod sender;
mod stable_hash;
mod stores;
mod subscription;
mod task;
mod test_driver;
mod time;
mod topic;
mod topology;
mod wait;

#[cfg(feature = "prost")]
pub use codec::AsProtobuf;
pub use codec::{
    AsJson, Codec, Data, DataCodec, Encoded, Json, JsonCodec, MaybeNull, Ranked, Sortable,
    TryAgain, WindowedCodec,
};
pub use consumer::{Consumer, Received};
pub use dsl::{
    Branches, Builder, CalendarWindows, CallError, Calls, Cogroup, ForeignTable, Forward,
    GlobalTable, GroupedStream, GroupedTable, JoinWindows, Outcome, Partitions, Printer, Rejection,
    Repartition, SessionWindows, Sink, SlidingWindows, Source, Stream, Suppress, Table, TimePolicy,
    TimeWindows, Top, UnlimitedWindows, WaitingStream, WindowedCogroup, WindowedStream, Windows,
};
pub use error::{Error, Result};
pub use failure::{Failure, OnError, Stage};
pub use metrics::{DropReason, Latency, Metrics, Restore, RestoreStage, StoreMetrics, Warning};
pub use millbeck_log as log;
pub use millbeck_log::Headers;
#[cfg(feature = "rocksdb")]
pub use millbeck_state::rocksdb;
pub use millbeck_state::{BoxError, Compression, Placement, Stamped, Window};
pub use processor::{
    Child, FixedKey, Processor, ProcessorContext, RecordMetadata, Schedule, TaskContext,
};
pub use producer::Producer;
pub use properties::{Properties, UnknownKey};
pub use query::{Queryable, Reach, Scan, StoreReader, StoreRef};
pub use record::{Change, Record, Windowed};
pub use runtime::{
    Admin, Application, Emission, Guarantee, Holder, InputProgress, Location, Runtime,
    RuntimeOptions, Settings, State,
};
pub use sender::{Sender, Sent};
pub use stores::{
    Changelog, Connect, Connection, CustomRef, CustomStore, Declared, Duplicates, KeyValueStore,
    SessionStore, StoreOptions, VersionedStore, WindowStore,
};
pub use subscription::StartAt;
pub use test_driver::{TestDriver, TestOptions};
pub use topic::Topic;
pub use topology::{Description, Topology};
pub use uuid::Uuid;
pub use wait::Wait;

/// What a [disk store of your own](RuntimeOptions::disk) implements.
pub mod disk {
    pub use millbeck_state::{Direction, Disk, Error, MemoryDisk, Result, Tree, TreeRows};
}

/// The examples of the README and the guide run with the tests.
#[cfg(doctest)]
mod guide {
    #[doc = include_str!("../README.md")]
    struct Readme;

    #[doc = include_str!("../docs/calls.md")]
    struct Calls;

    #[doc = include_str!("../docs/errors.md")]
    struct Errors;

    #[doc = include_str!("../docs/expiry.md")]
    struct Expiry;

    #[doc = include_str!("../docs/joins.md")]
    struct Joins;

    #[doc = include_str!("../docs/processors.md")]
    struct Processors;

    #[doc = include_str!("../docs/records.md")]
    struct Records;

    #[doc = include_str!("../docs/running.md")]
    struct Running;

    #[doc = include_str!("../docs/scaling.md")]
    struct Scaling;

    #[doc = include_str!("../docs/settings.md")]
    struct Settings;

    #[doc = include_str!("../docs/state.md")]
    struct State;

    #[doc = include_str!("../docs/streams-and-tables.md")]
    struct StreamsAndTables;

    #[doc = include_str!("../docs/time-and-windows.md")]
    struct TimeAndWindows;
}
