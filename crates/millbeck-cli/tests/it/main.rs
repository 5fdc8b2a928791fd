//! Runs the real binary, as a user would.

#![cfg(test)]

mod closing;
mod completions;
mod copy;
#[cfg(unix)]
mod disk;
#[cfg(unix)]
mod follow;
mod full_data;
mod kept;
mod kills;
mod mistakes;
mod newer;
mod operating;
mod queries;
mod remote;
mod resuming;
mod server;
mod servers;
mod shell;
mod statements;
mod support;
mod testing;
