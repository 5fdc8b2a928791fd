//! The disk store on fjall: one database a process, one keyspace a tree.
//!
//! Rows arrive only by sorted ingestion, which bypasses fjall's journal and memtables. Those have no
//! overall cap and make reopening slow; this way they hold nothing but the notes.

mod health;
mod keyspaces;
mod opened;
mod tree;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use fjall::config::{
    BloomConstructionPolicy, CompressionPolicy, FilterPolicy, FilterPolicyEntry,
    PartitioningPolicy, PinningPolicy,
};
use fjall::{CompressionType, KeyspaceCreateOptions};

use self::health::Health;
use self::opened::Opened;
use self::tree::FjallTree;
use super::{Disk, Tree};
use crate::Result;

/// Which rows a [`FjallDisk`] compresses, with LZ4.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// None: the least CPU.
    None,
    /// Those in the lower levels of a tree, which are seldom rewritten.
    #[default]
    Cold,
    /// All: the least space.
    All,
}

#[derive(Clone, Copy)]
struct TreeOptions {
    compression: Compression,
    bloom_bits_per_key: u8,
}

impl TreeOptions {
    fn label(self) -> String {
        format!("{:?}-{}-", self.compression, self.bloom_bits_per_key)
    }

    /// Filters and indexes of the lower levels go through the block cache in small pieces, so that their
    /// memory does not grow with the state.
    fn for_fjall(self) -> KeyspaceCreateOptions {
        let bloom = match self.bloom_bits_per_key {
            0 => FilterPolicyEntry::None,
            bits => FilterPolicyEntry::Bloom(BloomConstructionPolicy::BitsPerKey(bits.into())),
        };
        let (plain, packed) = (CompressionType::None, CompressionType::Lz4);
        let by_level = match self.compression {
            Compression::None => vec![plain],
            Compression::Cold => vec![plain, plain, packed],
            Compression::All => vec![packed],
        };
        KeyspaceCreateOptions::default()
            .data_block_compression_policy(CompressionPolicy::new(by_level))
            .filter_policy(FilterPolicy::all(bloom))
            .filter_block_pinning_policy(PinningPolicy::new([true, false]))
            .index_block_pinning_policy(PinningPolicy::new([true, false]))
            .filter_block_partitioning_policy(PartitioningPolicy::new([false, true]))
            .index_block_partitioning_policy(PartitioningPolicy::new([false, true]))
    }
}

/// A [`Disk`] in a directory, which is not made until there is something to write.
pub struct FjallDisk {
    health: Arc<Health>,
    cache_bytes: u64,
    options: TreeOptions,
    opened: Mutex<Option<Arc<Opened>>>,
}

impl FjallDisk {
    /// About one in a hundred reads of a missing key gets past a filter of this size.
    pub const DEFAULT_BLOOM_BITS_PER_KEY: u8 = 10;

    /// A disk in `directory`, which it takes for its own, with a block cache of this size.
    pub fn new(directory: impl Into<PathBuf>, cache_bytes: usize) -> Self {
        Self {
            health: Arc::new(Health {
                directory: directory.into(),
            }),
            cache_bytes: cache_bytes as u64,
            options: TreeOptions {
                compression: Compression::default(),
                bloom_bits_per_key: Self::DEFAULT_BLOOM_BITS_PER_KEY,
            },
            opened: Mutex::new(None),
        }
    }

    /// Sets the compression of the trees that are made from now on.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.options.compression = compression;
        self
    }

    /// Sets the size of the Bloom filters of the trees that are made from now on. Zero makes none.
    pub fn bloom_bits_per_key(mut self, bloom_bits_per_key: u8) -> Self {
        self.options.bloom_bits_per_key = bloom_bits_per_key;
        self
    }

    fn open(&self) -> Result<Arc<Opened>> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(opened) = &*opened {
            return Ok(opened.clone());
        }
        let fresh = match Opened::open(&self.health, self.cache_bytes) {
            Err(error) if health::is_damage(&error) => self.start_afresh(&error),
            outcome => outcome,
        };
        let fresh = fresh.map_err(|error| self.health.failed(error))?;
        Ok(opened.insert(Arc::new(fresh)).clone())
    }

    /// All that is here can be made again from the changelogs.
    fn start_afresh(&self, damage: &fjall::Error) -> fjall::Result<Opened> {
        let (directory, reason) = (&self.health.directory, health::explain(damage));
        tracing::warn!(directory = %directory.display(), reason, "rebuilding the state stores");
        // Without this file, whatever a crash leaves of the rest is known to be of no use.
        let version = directory.join("version");
        if version.is_file() {
            std::fs::remove_file(version)?;
            std::fs::File::open(directory)?.sync_all()?;
        }
        std::fs::remove_dir_all(directory)?;
        Opened::open(&self.health, self.cache_bytes)
    }

    /// Gives `T`'s default if there is no directory yet.
    fn if_present<T: Default>(&self, work: impl FnOnce(&Opened) -> fjall::Result<T>) -> Result<T> {
        match self.health.directory.exists() {
            true => work(&*self.open()?).map_err(|error| self.health.failed(error)),
            false => Ok(T::default()),
        }
    }
}

#[doc(hidden)]
impl Disk for FjallDisk {
    fn tree_names(&self) -> Result<Vec<String>> {
        self.if_present(|opened| Ok(opened.tree_names()))
    }

    fn tree(&self, name: &str) -> Result<Box<dyn Tree>> {
        let claim = self.open()?.tree(name, self.options);
        Ok(Box::new(FjallTree {
            claim: claim.map_err(|error| self.health.failed(error))?,
            health: self.health.clone(),
        }))
    }

    fn remove_tree(&self, name: &str) -> Result<()> {
        self.if_present(|opened| opened.remove_tree(name))
    }

    fn purge_tree(&self, name: &str) -> Result<()> {
        let Some(claim) = self.if_present(|opened| Ok(opened.existing_tree(name)))? else {
            return Ok(());
        };
        let purged = self.open()?.purge(name, &claim);
        purged.map_err(|error| self.health.failed_to_read(&claim, error))
    }

    fn note(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.if_present(|opened| Ok(opened.notes.get(name)?.map(|note| note.to_vec())))
    }

    fn set_note(&self, name: &str, note: Option<&[u8]>) -> Result<()> {
        let outcome = self.open()?.set_note(name, note);
        outcome.map_err(|error| self.health.failed(error))
    }
}
