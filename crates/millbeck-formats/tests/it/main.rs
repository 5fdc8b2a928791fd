//! Tests of the public API.

mod decimals;
mod files;
mod samples;
mod schemas;
mod text;
mod wire;
