//! The library through its public API.
#![allow(clippy::unwrap_used)]

mod aggregates;
mod cogroup;
mod lifecycle;
mod metrics;
mod runtime;
mod shuffle;
mod sliding;
mod stateless;
mod support;
mod suppress;
mod window_shapes;
mod windowing;
mod windows;
