//! The library through its public API.
#![allow(clippy::unwrap_used)]

mod support;
