//! The library through its public API.
#![allow(clippy::unwrap_used)]

mod aggregates;
mod bounded_tables;
mod cogroup;
mod crossings;
mod custom_disk;
mod editing;
mod failures;
mod global;
mod keys;
mod lifecycle;
mod local_state;
mod metrics;
mod porting;
mod pressure;
mod processors;
mod read_only;
mod records;
mod runtime;
mod serdes;
mod settings;
mod shuffle;
mod skipping;
mod sliding;
mod sources_and_sinks;
mod stateless;
mod store_options;
mod stores;
mod stream_joins;
mod support;
mod suppress;
mod table_joins;
mod versioned;
mod window_shapes;
mod windowing;
mod windows;
