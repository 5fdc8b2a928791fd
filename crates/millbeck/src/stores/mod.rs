//! Stores as processors use them.
//!
//! A store is *declared* on the builder, *connected* to processors, and *opened* once for each task.
//! The opened handle is the only way to it, so a store that is not connected, or is used with other
//! types, does not compile.

mod connect;
mod custom;
mod key_value;
mod options;
mod recency;
mod shared;
mod versioned;
mod windowed;
mod writer;

pub(crate) use connect::Moment;
pub use connect::{Connect, Connection, Declared};
pub(crate) use custom::open_custom;
pub use custom::{Changelog, CustomRef, CustomStore};
pub use key_value::KeyValueStore;
pub use options::StoreOptions;
pub(crate) use options::{Backing, StoreSettings};
pub(crate) use recency::{RECENCY_STORE, Recency};
pub(crate) use shared::{Globals, SharedRows};
pub use versioned::VersionedStore;
pub(crate) use versioned::{HISTORY_STORE, Versions};
pub(crate) use windowed::WindowShape;
pub use windowed::{Duplicates, SessionStore, WindowStore};
pub(crate) use writer::{Access, Writer};
