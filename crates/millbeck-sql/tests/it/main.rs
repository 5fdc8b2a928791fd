//! Tests of the public API.

mod aggregates;
mod expressions;
mod functions;
mod joins;
mod planner;
mod plans;
mod pulls;
mod queries;
mod registry;
mod session;
mod sql_files;
mod syntax;
