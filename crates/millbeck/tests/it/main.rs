//! The library through its public API.
#![allow(clippy::unwrap_used)]

mod aggregates;
mod lifecycle;
mod metrics;
mod runtime;
mod shuffle;
mod support;
mod windows;
