//! Millbeck's state stores: typed caches over an LSM tree, under one memory budget.
//!
//! A `Store` maps byte keys to decoded values. Its `Layout` makes it a key-value, a window or a
//! session store, and two together make a `VersionedStore`. This crate knows nothing of logs: it
//! hands changes to its owner as bytes, and is told when they have been committed. `Durable`
//! describes that exchange.
//!
//! Programs reach what is public here through `millbeck` and `millbeck::disk`.

mod budget;
mod cache;
mod disk;
mod error;
#[cfg(test)]
mod fuzz;
mod layout;
mod store;
mod versioned;

pub use disk::{Compression, Disk, MemoryDisk, Tree, TreeRows};
pub use error::{BoxError, Error, Result};
pub use layout::Window;
#[cfg(feature = "rocksdb")]
pub use rocksdb;
pub use store::{Direction, Stamped};
pub use versioned::Placement;

// For Millbeck's other crates, and outside the promise.
#[doc(hidden)]
pub use self::{
    budget::{Budget, Share},
    cache::{PREFETCH_KEYS, prefetch},
    disk::FjallDisk,
    layout::{Layout, MAX_KEY_BYTES, WindowOrder},
    store::{
        ChangeRef, ChangelogRecord, Durable, KeyRange, Store, StoreConfig, StoreStats, ValueCodec,
        Version, checkpoint_offset, remove_store,
    },
    versioned::{PastVersion, VersionedStore},
};
#[cfg(feature = "rocksdb")]
#[doc(hidden)]
pub use disk::RocksDisk;
