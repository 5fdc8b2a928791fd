//! The seam to the disk store: sorted trees of bytes, written only in bulk.

mod fjall;
mod memory;
#[cfg(feature = "rocksdb")]
mod rocks;

use std::ops::Bound;

pub use self::fjall::{Compression, FjallDisk};
pub use memory::MemoryDisk;
#[cfg(feature = "rocksdb")]
pub use rocks::RocksDisk;

use crate::{Direction, Result};

/// The trees of all stores of a process, and a small note for each store.
pub trait Disk: Send + Sync {
    /// The names of all trees.
    fn tree_names(&self) -> Result<Vec<String>>;

    /// Opens a tree, making it if need be.
    fn tree(&self, name: &str) -> Result<Box<dyn Tree>>;

    /// Removes a tree, if it exists.
    fn remove_tree(&self, name: &str) -> Result<()>;

    /// Rids a tree's files, if it exists, of the rows that have been replaced or deleted. It may take
    /// long, and the tree is read and written by another thread meanwhile.
    fn purge_tree(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// Reads a note.
    fn note(&self, name: &str) -> Result<Option<Vec<u8>>>;

    /// Replaces or removes a note, durably.
    fn set_note(&self, name: &str, note: Option<&[u8]>) -> Result<()>;
}

/// Keys with their values, in the order asked for.
pub type TreeRows<'a> = Box<dyn Iterator<Item = Result<(Vec<u8>, Vec<u8>)>> + 'a>;

/// A sorted map on disk.
pub trait Tree: Send + Sync {
    /// The value of a key.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// The rows between two bounds, which are not crossed.
    fn range(&self, bounds: (Bound<&[u8]>, Bound<&[u8]>), direction: Direction) -> TreeRows<'_>;

    /// The size of its files, for the metrics. It is asked at each commit, so it must be quick.
    fn disk_bytes(&self) -> u64 {
        0
    }

    /// Whether a read has found its files damaged. Its store is then rebuilt when it is next opened.
    fn is_damaged(&self) -> bool {
        false
    }

    /// Writes rows that come in ascending key order, durably. `None` deletes.
    fn write_sorted(
        &self,
        rows: &mut dyn Iterator<Item = Result<(&[u8], Option<Vec<u8>>)>>,
    ) -> Result<()>;
}
