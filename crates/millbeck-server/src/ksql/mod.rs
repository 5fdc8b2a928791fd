//! The routes that ksqlDB's clients call.

mod connect;
mod entities;
mod framing;
#[cfg(test)]
mod fuzz;
pub(crate) mod inserts;
mod print;
pub(crate) mod queries;
mod row_reader;
mod schemas;
pub(crate) mod statements;
pub(crate) mod status;
mod values;
pub(crate) mod websocket;

pub(crate) use connect::Connect;
pub(crate) use values::write_value;

/// Clients parse the version, and choose features by it. This is the release whose protocol we speak.
const PROTOCOL_VERSION: &str = "8.5.0";
