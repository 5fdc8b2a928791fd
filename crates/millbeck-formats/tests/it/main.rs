//! Tests of the public API.

mod files;
mod samples;
mod text;
mod wire;
