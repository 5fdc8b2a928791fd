//! Tests of the public API.

mod cache;
mod evolution;
mod local;
