//! Tests through the public API.
#![cfg(test)]

mod administration;
mod backup;
mod batches;
mod cleaning;
mod contract;
mod erasure;
mod groups;
mod local_logs;
mod recovery;
mod support;
