//! Tests of the public API.

mod decimals;
mod files;
mod samples;
mod text;
mod wire;
