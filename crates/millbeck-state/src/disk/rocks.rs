//! The disk store on RocksDB: one database a process, one column family a tree.
//!
//! Rows arrive only as sorted files, so the write-ahead log and the memtables hold nothing but the
//! notes, which are in the default family.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, BottommostLevelCompaction, BoundColumnFamily, Cache,
    CompactOptions, DBWithThreadMode, DEFAULT_COLUMN_FAMILY_NAME, ErrorKind,
    IngestExternalFileOptions, IteratorMode, MultiThreaded, Options, ReadOptions, SstFileWriter,
    WriteOptions,
};

use super::{Disk, Tree, TreeRows};
use crate::{BoxError, Direction, Error, Result};

/// The subdirectory in which a checkpoint's file is written.
const INCOMING: &str = "incoming";
/// A file that is there while any tree is known to be damaged. Opening then starts afresh.
const DAMAGED: &str = "damaged";

type Database = DBWithThreadMode<MultiThreaded>;

/// A [`Disk`] on RocksDB, with one block cache for all stores.
pub struct RocksDisk {
    shared: Arc<Shared>,
    /// Held while a family is made or dropped.
    trees: Mutex<BTreeSet<String>>,
}

struct Shared {
    database: Database,
    options: Options,
    incoming: PathBuf,
    damaged_trees: Mutex<BTreeSet<String>>,
}

impl Shared {
    fn damaged_trees(&self) -> MutexGuard<'_, BTreeSet<String>> {
        (self.damaged_trees.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    fn failed_in(&self, tree: &str, error: rocksdb::Error) -> Error {
        if error.kind() != ErrorKind::Corruption {
            return failed(error);
        }
        let mut damaged_trees = self.damaged_trees();
        damaged_trees.insert(tree.to_owned());
        if let Err(error) = std::fs::write(self.database.path().join(DAMAGED), "") {
            tracing::warn!(%error, "could not note that a store is damaged");
        }
        Error::Damaged(error.to_string())
    }

    fn forget_damage(&self, tree: &str) -> Result<()> {
        let mut damaged_trees = self.damaged_trees();
        let marker = self.database.path().join(DAMAGED);
        if damaged_trees.remove(tree) && damaged_trees.is_empty() && marker.exists() {
            std::fs::remove_file(marker).map_err(failed)?;
        }
        Ok(())
    }
}

struct RocksTree {
    shared: Arc<Shared>,
    name: String,
}

fn failed(error: impl Into<BoxError>) -> Error {
    Error::Disk(error.into())
}

impl RocksDisk {
    /// Opens a disk in `directory`, which it takes for its own, with a block cache of this size.
    ///
    /// `configure` may change the options of the database and of its tables. It must leave keys in
    /// the order of their bytes, and rows as they were written.
    pub fn open(
        directory: impl AsRef<Path>,
        cache_bytes: usize,
        configure: impl FnOnce(&mut Options, &mut BlockBasedOptions),
    ) -> Result<Self> {
        let directory = directory.as_ref();
        let (mut options, mut tables) = default_options(cache_bytes);
        configure(&mut options, &mut tables);
        options.set_block_based_table_factory(&tables);

        std::fs::create_dir_all(directory).map_err(failed)?;
        let mut opened = open_database(directory, &options);
        let damage = match &opened {
            Ok(_) if directory.join(DAMAGED).exists() => Some("damage was found".to_owned()),
            Err(error) if error.kind() == ErrorKind::Corruption => Some(error.to_string()),
            _ => None,
        };
        // All that is here can be made again from the changelogs.
        if let Some(reason) = damage {
            tracing::warn!(directory = %directory.display(), %reason, "rebuilding the state stores");
            drop(opened);
            std::fs::remove_dir_all(directory).map_err(failed)?;
            opened = open_database(directory, &options);
        }
        let (database, trees) = opened.map_err(failed)?;

        // Only now that the database's lock is ours can what a crash left be cleared away.
        let incoming = directory.join(INCOMING);
        if incoming.exists() {
            std::fs::remove_dir_all(&incoming).map_err(failed)?;
        }
        std::fs::create_dir(&incoming).map_err(failed)?;
        Ok(Self {
            shared: Arc::new(Shared {
                database,
                options,
                incoming,
                damaged_trees: Mutex::default(),
            }),
            trees: Mutex::new(trees),
        })
    }

    fn trees(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.trees.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Filters and indexes go through the block cache in small pieces, so that their memory does not grow
/// with the state.
fn default_options(cache_bytes: usize) -> (Options, BlockBasedOptions) {
    let mut tables = BlockBasedOptions::default();
    tables.set_block_cache(&Cache::new_lru_cache(cache_bytes));
    tables.set_bloom_filter(10.0, false);
    tables.set_cache_index_and_filter_blocks(true);
    tables.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    tables.set_partition_filters(true);
    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_max_open_files(256);
    options.set_write_buffer_size(1 << 20);
    options.set_keep_log_file_num(2);
    (options, tables)
}

fn open_database(
    directory: &Path,
    options: &Options,
) -> Result<(Database, BTreeSet<String>), rocksdb::Error> {
    let mut names = BTreeSet::from([DEFAULT_COLUMN_FAMILY_NAME.to_owned()]);
    if directory.join("CURRENT").exists() {
        names.extend(Database::list_cf(options, directory)?);
    }
    let families = names.iter().map(|name| (name, options.clone()));
    let database = Database::open_cf_with_opts(options, directory, families)?;
    names.remove(DEFAULT_COLUMN_FAMILY_NAME);
    Ok((database, names))
}

#[doc(hidden)]
impl Disk for RocksDisk {
    fn tree_names(&self) -> Result<Vec<String>> {
        Ok(self.trees().iter().cloned().collect())
    }

    fn tree(&self, name: &str) -> Result<Box<dyn Tree>> {
        let (mut trees, shared) = (self.trees(), self.shared.clone());
        if !trees.contains(name) {
            shared
                .database
                .create_cf(name, &shared.options)
                .map_err(failed)?;
            trees.insert(name.to_owned());
        }
        Ok(Box::new(RocksTree {
            shared,
            name: name.to_owned(),
        }))
    }

    fn remove_tree(&self, name: &str) -> Result<()> {
        let mut trees = self.trees();
        if trees.remove(name) {
            self.shared.database.drop_cf(name).map_err(failed)?;
        }
        self.shared.forget_damage(name)
    }

    fn purge_tree(&self, name: &str) -> Result<()> {
        let database = &self.shared.database;
        if let Some(family) = database.cf_handle(name) {
            let mut options = CompactOptions::default();
            options.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
            database.compact_range_cf_opt(&family, None::<&[u8]>, None::<&[u8]>, &options);
        }
        Ok(())
    }

    fn note(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let note = self.shared.database.get(name);
        note.map_err(|error| self.shared.failed_in(DEFAULT_COLUMN_FAMILY_NAME, error))
    }

    fn set_note(&self, name: &str, note: Option<&[u8]>) -> Result<()> {
        let mut durably = WriteOptions::default();
        durably.set_sync(true);
        match note {
            Some(note) => self.shared.database.put_opt(name, note, &durably),
            None => self.shared.database.delete_opt(name, &durably),
        }
        .map_err(|error| self.shared.failed_in(DEFAULT_COLUMN_FAMILY_NAME, error))
    }
}

impl RocksTree {
    fn family(&self) -> Result<Arc<BoundColumnFamily<'_>>> {
        let family = self.shared.database.cf_handle(&self.name);
        family.ok_or_else(|| failed(format!("the tree {} has been removed", self.name)))
    }
}

/// The least key that is greater than this one.
fn successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

impl Tree for RocksTree {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.shared
            .database
            .get_cf(&self.family()?, key)
            .map_err(|error| self.shared.failed_in(&self.name, error))
    }

    fn range(&self, bounds: (Bound<&[u8]>, Bound<&[u8]>), direction: Direction) -> TreeRows<'_> {
        let family = match self.family() {
            Ok(family) => family,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let mut options = ReadOptions::default();
        // The user's options may have a prefix extractor.
        options.set_total_order_seek(true);
        match bounds.0 {
            Bound::Included(key) => options.set_iterate_lower_bound(key),
            Bound::Excluded(key) => options.set_iterate_lower_bound(successor(key)),
            Bound::Unbounded => {}
        }
        match bounds.1 {
            Bound::Included(key) => options.set_iterate_upper_bound(successor(key)),
            Bound::Excluded(key) => options.set_iterate_upper_bound(key),
            Bound::Unbounded => {}
        }
        let mode = match direction {
            Direction::Forward => IteratorMode::Start,
            Direction::Backward => IteratorMode::End,
        };
        let rows = self.shared.database.iterator_cf_opt(&family, options, mode);
        Box::new(rows.map(|row| {
            row.map(|(key, value)| (key.into(), value.into()))
                .map_err(|error| self.shared.failed_in(&self.name, error))
        }))
    }

    fn disk_bytes(&self) -> u64 {
        let (database, name) = (&self.shared.database, "rocksdb.total-sst-files-size");
        let size = |family| database.property_int_value_cf(&family, name).ok()?;
        self.family().ok().and_then(size).unwrap_or(0)
    }

    fn is_damaged(&self) -> bool {
        self.shared.damaged_trees().contains(&self.name)
    }

    fn write_sorted(
        &self,
        rows: &mut dyn Iterator<Item = Result<(&[u8], Option<Vec<u8>>)>>,
    ) -> Result<()> {
        let mut rows = rows.peekable();
        // RocksDB refuses an empty file.
        if rows.peek().is_none() {
            return Ok(());
        }
        let path = self.shared.incoming.join(&self.name);
        let mut file = SstFileWriter::create(&self.shared.options);
        file.open(&path).map_err(failed)?;
        for row in rows {
            match row? {
                (key, Some(value)) => file.put(key, value),
                (key, None) => file.delete(key),
            }
            .map_err(failed)?;
        }
        file.finish().map_err(failed)?;
        let mut moving = IngestExternalFileOptions::default();
        moving.set_move_files(true);
        self.shared
            .database
            .ingest_external_file_cf_opts(&self.family()?, &moving, vec![path])
            .map_err(|error| self.shared.failed_in(&self.name, error))
    }
}
