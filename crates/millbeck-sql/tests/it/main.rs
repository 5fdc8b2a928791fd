//! Tests of the public API.

mod expressions;
mod functions;
mod planner;
mod queries;
mod session;
mod syntax;
