//! An application as one of several instances.
//!
//! The [`Roster`] is the instance's side of its group. The log calls it at each rebalance, and it
//! turns the leader's orders into a duty for each task. Workers read their duties from it, carry them
//! out, and write back what they now hold, which is what the next rebalance is told.

mod assignor;
mod books;
#[cfg(test)]
mod fuzz;
mod global_writer;
mod holders;
mod identity;
mod leader;
mod messages;
mod roster;
mod settings;
#[cfg(test)]
mod stepped_tests;

pub(super) use books::{Duty, Presence};
pub(super) use global_writer::GlobalWriter;
pub use holders::{Holder, Location};
pub(super) use identity::process_id;
pub(crate) use roster::Roster;
pub(crate) use settings::GroupSettings;
