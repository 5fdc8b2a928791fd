//! Millbeck's state stores: typed caches over an LSM tree, under one memory budget.
//!
//! A [`Store`] maps byte keys to decoded values. Its [`Layout`] makes it a key-value, a window or a
//! session store, and two together make a [`VersionedStore`]. This crate knows nothing of logs: it
//! hands changes to its owner as bytes, and is told when they have been committed. [`Durable`]
//! describes that exchange.

mod budget;
mod cache;
mod disk;
mod error;
#[cfg(test)]
mod fuzz;
mod layout;
mod store;
mod versioned;

pub use budget::{Budget, Share};
#[cfg(feature = "rocksdb")]
pub use disk::RocksDisk;
pub use disk::{Compression, Disk, FjallDisk, MemoryDisk, Tree, TreeRows};
pub use error::{BoxError, Error, Result};
pub use layout::{Layout, MAX_KEY_BYTES, Window, WindowOrder};
#[cfg(feature = "rocksdb")]
pub use rocksdb;
pub use store::{
    ChangeRef, ChangelogRecord, Direction, Durable, KeyRange, Stamped, Store, StoreConfig,
    StoreStats, ValueCodec, Version, checkpoint_offset, remove_store,
};
pub use versioned::{PastVersion, Placement, VersionedStore};
