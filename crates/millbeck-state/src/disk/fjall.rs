//! The disk store on fjall: one database a process, one keyspace a tree.
//!
//! Rows arrive only by sorted ingestion, which bypasses fjall's journal and memtables. Those have no
//! overall cap and make reopening slow; this way they hold nothing but the notes.

use std::ops::Bound;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use fjall::config::{
    BloomConstructionPolicy, CompressionPolicy, FilterPolicy, FilterPolicyEntry,
    PartitioningPolicy, PinningPolicy,
};
use fjall::{CompressionType, Database, Keyspace, KeyspaceCreateOptions, PersistMode};
use smallvec::SmallVec;

use super::{Disk, Tree, TreeRows};
use crate::{Direction, Error, Result};

const NOTES: &str = "notes";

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

/// A [`Disk`] in a directory, which is not made until there is something to write.
pub struct FjallDisk {
    directory: PathBuf,
    cache_bytes: u64,
    compression: Compression,
    bloom_bits_per_key: u8,
    opened: Mutex<Option<Opened>>,
}

#[derive(Clone)]
struct Opened {
    database: Database,
    notes: Keyspace,
}

struct FjallTree(Keyspace);

fn failed(error: fjall::Error) -> Error {
    match error {
        // fjall displays its errors as `Debug` does; the system's own words are clearer.
        fjall::Error::Io(error) => Error::Disk(error.into()),
        other => Error::Disk(other.into()),
    }
}

impl FjallDisk {
    /// About one in a hundred reads of a missing key gets past a filter of this size.
    pub const DEFAULT_BLOOM_BITS_PER_KEY: u8 = 10;

    /// A disk in `directory`, which it takes for its own, with a block cache of this size.
    pub fn new(directory: impl Into<PathBuf>, cache_bytes: usize) -> Self {
        Self {
            directory: directory.into(),
            cache_bytes: cache_bytes as u64,
            compression: Compression::default(),
            bloom_bits_per_key: Self::DEFAULT_BLOOM_BITS_PER_KEY,
            opened: Mutex::new(None),
        }
    }

    /// Sets the compression of the trees that are made from now on.
    pub fn compression(self, compression: Compression) -> Self {
        Self {
            compression,
            ..self
        }
    }

    /// Sets the size of the Bloom filters of the trees that are made from now on. Zero makes none.
    pub fn bloom_bits_per_key(self, bloom_bits_per_key: u8) -> Self {
        Self {
            bloom_bits_per_key,
            ..self
        }
    }

    fn open(&self) -> Result<Opened> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(opened) = &*opened {
            return Ok(opened.clone());
        }
        let fresh = match self.open_database() {
            Ok(fresh) => fresh,
            Err(fjall::Error::Locked) => {
                let directory = self.directory.display();
                return Err(Error::Disk(
                    format!("{directory} is used by another process").into(),
                ));
            }
            // All that is here can be made again from the changelogs.
            Err(error) => {
                tracing::warn!(directory = %self.directory.display(), %error, "rebuilding the state stores");
                std::fs::remove_dir_all(&self.directory).map_err(|_| failed(error))?;
                self.open_database().map_err(failed)?
            }
        };
        Ok(opened.insert(fresh).clone())
    }

    fn open_if_present(&self) -> Result<Option<Opened>> {
        self.directory.exists().then(|| self.open()).transpose()
    }

    fn open_database(&self) -> fjall::Result<Opened> {
        let database = Database::builder(&self.directory)
            .cache_size(self.cache_bytes)
            // With more, the first one spins on compaction requests.
            .worker_threads(1)
            .max_cached_files(Some(256))
            .open()?;
        let notes = database.keyspace(NOTES, || {
            KeyspaceCreateOptions::default().max_memtable_size(1 << 20)
        })?;
        Ok(Opened { database, notes })
    }

    /// Filters and indexes of the lower levels go through the block cache in small pieces, so that their
    /// memory does not grow with the state.
    fn tree_options(&self) -> KeyspaceCreateOptions {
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

impl Disk for FjallDisk {
    fn tree_names(&self) -> Result<Vec<String>> {
        let names = self
            .open_if_present()?
            .map(|opened| opened.database.list_keyspace_names());
        let names = names.into_iter().flatten().map(|name| name.to_string());
        Ok(names.filter(|name| name != NOTES).collect())
    }

    fn tree(&self, name: &str) -> Result<Box<dyn Tree>> {
        let keyspace = self
            .open()?
            .database
            .keyspace(name, || self.tree_options())
            .map_err(failed)?;
        Ok(Box::new(FjallTree(keyspace)))
    }

    fn remove_tree(&self, name: &str) -> Result<()> {
        // Never `Keyspace::clear`: recovery replays it, and so erases what was ingested afterwards.
        match self.open_if_present()? {
            Some(Opened { database, .. }) if database.keyspace_exists(name) => {
                let keyspace = database
                    .keyspace(name, || self.tree_options())
                    .map_err(failed)?;
                database.delete_keyspace(keyspace).map_err(failed)
            }
            _ => Ok(()),
        }
    }

    fn note(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(opened) = self.open_if_present()? else {
            return Ok(None);
        };
        Ok(opened
            .notes
            .get(name)
            .map_err(failed)?
            .map(|note| note.to_vec()))
    }

    fn set_note(&self, name: &str, note: Option<&[u8]>) -> Result<()> {
        let Opened { database, notes } = self.open()?;
        match note {
            Some(note) => notes.insert(name, note),
            None => notes.remove(name),
        }
        .and_then(|()| database.persist(PersistMode::SyncData))
        .map_err(failed)
    }
}

/// fjall panics on an empty key, so each gets a leading byte.
fn tagged(key: &[u8]) -> SmallVec<[u8; 64]> {
    let mut tagged = SmallVec::with_capacity(key.len() + 1);
    tagged.push(1);
    tagged.extend_from_slice(key);
    tagged
}

impl Tree for FjallTree {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self
            .0
            .get(tagged(key))
            .map_err(failed)?
            .map(|value| value.to_vec()))
    }

    fn range(&self, bounds: (Bound<&[u8]>, Bound<&[u8]>), direction: Direction) -> TreeRows<'_> {
        let rows = self.0.range((bounds.0.map(tagged), bounds.1.map(tagged)));
        direction.order(rows.map(|row| {
            let (key, value) = row.into_inner().map_err(failed)?;
            Ok((key.get(1..).unwrap_or_default().to_vec(), value.to_vec()))
        }))
    }

    fn disk_bytes(&self) -> u64 {
        self.0.disk_space()
    }

    fn write_sorted(
        &self,
        rows: &mut dyn Iterator<Item = Result<(&[u8], Option<Vec<u8>>)>>,
    ) -> Result<()> {
        let mut ingestion = self.0.start_ingestion().map_err(failed)?;
        for row in rows {
            match row? {
                (key, Some(value)) => ingestion.write(&*tagged(key), value.as_slice()),
                (key, None) => ingestion.write_tombstone(&*tagged(key)),
            }
            .map_err(failed)?;
        }
        ingestion.finish().map_err(failed)
    }
}
