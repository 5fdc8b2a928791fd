//! Tests through the public API. Most need a broker: `tools/kafka/test` runs those.
#![cfg(test)]

mod commits;
mod connections;
mod contract;
mod failover;
mod members;
mod proxy;
mod refusals;
mod scene;
