//! The server, as its clients meet it.

#![cfg(test)]

mod console;
mod guards;
mod inserts;
mod queries;
mod recovery;
mod statements;
mod support;
