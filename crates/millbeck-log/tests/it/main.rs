//! Tests through the public API.
#![cfg(test)]

mod batches;
mod cleaning;
mod contract;
mod recovery;
mod support;
