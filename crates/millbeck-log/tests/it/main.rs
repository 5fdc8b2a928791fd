//! Tests through the public API.
#![cfg(test)]

mod administration;
mod batches;
mod cleaning;
mod contract;
mod groups;
mod local_logs;
mod recovery;
mod support;
