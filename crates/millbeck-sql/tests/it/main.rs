//! Tests of the public API.

mod aggregates;
mod analytic;
mod expressions;
mod following;
mod functions;
mod general_joins;
mod joins;
mod lifetimes;
mod planner;
mod plans;
mod pull_model;
mod pulls;
mod queries;
mod registry;
mod servers;
mod session;
mod sql_files;
mod subqueries;
mod syntax;
mod time;
mod trial;
