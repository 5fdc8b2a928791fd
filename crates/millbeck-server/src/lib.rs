//! ksqlDB's HTTP protocol, and a web console, over a [`Service`](millbeck_sql::service::Service).
//!
//! Only this crate knows ksqlDB's JSON. A request passes the `guard`, and goes to `ksql`, the
//! `console`, the built-in `registry`, the `probes` or, from another server, `peers`. The service
//! blocks, so its calls run on threads of their own, and rows come back through an `outlet`.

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

pub use config::Config;
pub use error::Error;
pub use guard::{Credential, Role};
pub use secrets::places as secret_places;
pub use server::Server;
pub use stopping::Stopping;
