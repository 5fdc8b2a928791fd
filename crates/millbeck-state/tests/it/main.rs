//! Stores against a plain model, through commits, checkpoints, evictions and crashes.
#![allow(clippy::unwrap_used)]

mod damage;
mod disks;
mod harness;
mod model;
mod purging;
mod scenarios;
mod versioned;
