//! What happens when a record cannot be decoded, processed or produced.
//!
//! A failure is settled in the operator where it arises, so those above never see one that is skipped:
//! a flush, a burst of closing windows and the other branches of a stream all go on.

mod dead_letter;
mod guard;
mod late;
mod original;
mod policy;
mod rows;
mod settle;

pub(crate) use guard::{Guard, GuardedHooks, catching};
pub(crate) use late::{EncodeValue, Late, encode_value};
pub(crate) use original::detach_original;
pub(crate) use policy::Policies;
pub use policy::{Failure, OnError, Stage};
pub(crate) use rows::recompute;
pub(crate) use settle::{Failures, InputRecord, InputSource};
