//! Stores against a plain model, through commits, checkpoints, evictions and crashes.
#![allow(clippy::unwrap_used)]

mod disks;
mod harness;
mod model;
mod scenarios;
mod versioned;
