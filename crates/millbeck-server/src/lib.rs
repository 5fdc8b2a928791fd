//! ksqlDB's HTTP protocol, and a web console, over `millbeck_sql`'s `Service`.
//!
//! Only this crate knows ksqlDB's JSON. A request passes the `guard`, and goes to `ksql`, the
//! `console`, the built-in `registry`, the `probes` or, from another server, `peers`. The service
//! blocks, so its calls run on threads of their own, and rows come back through an `outlet`.
//!
//! This is a part of the `millbeck` command, and has no public API.

mod app;
mod config;
mod console;
mod demo;
mod error;
mod guard;
mod http_client;
mod ksql;
mod listen;
mod outlet;
mod peers;
mod probes;
mod prometheus;
mod queries_file;
mod registry;
mod request;
mod routes;
mod secrets;
mod server;
mod stopping;

// For Millbeck's other crates, and outside the promise.
#[doc(hidden)]
pub use self::{
    config::Config,
    error::Error,
    guard::{Credential, Role},
    secrets::places as secret_places,
    server::Server,
    stopping::Stopping,
};
