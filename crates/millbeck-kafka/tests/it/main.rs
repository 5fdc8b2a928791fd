//! Tests through the public API. Most need a broker: `tools/kafka/test` runs those.
#![cfg(test)]

mod chaos;
mod commits;
mod connections;
mod contract;
mod failover;
mod instances;
mod interop;
mod members;
mod peers;
mod proxy;
mod reading;
mod refusals;
mod scene;
mod security;
mod settings;
