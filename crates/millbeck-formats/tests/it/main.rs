//! Tests of the public API.

mod samples;
mod text;
mod wire;
