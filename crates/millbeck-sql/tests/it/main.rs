//! Tests of the public API.

mod expressions;
mod functions;
