//! What can be set for a whole process.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use millbeck_state::{BoxError, Compression, Disk, FjallDisk};
#[cfg(feature = "rocksdb")]
use millbeck_state::{RocksDisk, rocksdb};

use super::Callback;
use crate::Result;

const DEFAULT_MEMORY_BYTES: usize = 512 << 20;
const CGROUP_LIMITS: [&str; 2] = [
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
];

#[cfg(feature = "rocksdb")]
type ConfigureRocks = dyn Fn(&mut rocksdb::Options, &mut rocksdb::BlockBasedOptions) + Send + Sync;

type OpenDisk = dyn Fn(&Path, usize) -> Result<Arc<dyn Disk>, BoxError> + Send + Sync;

/// The threads, memory and disk store of a [`Runtime`](crate::Runtime).
#[derive(Debug, Clone)]
pub struct RuntimeOptions {
    pub(super) threads: NonZero<usize>,
    pub(super) memory_bytes: usize,
    pub(super) purge_interval: Duration,
    state_directory: Option<PathBuf>,
    compression: Compression,
    bloom_bits_per_key: u8,
    custom_disk: Option<Callback<OpenDisk>>,
    #[cfg(feature = "rocksdb")]
    rocksdb: Option<Callback<ConfigureRocks>>,
}

impl Default for RuntimeOptions {
    fn default() -> Self {
        let limit = |path| {
            std::fs::read_to_string(path)
                .ok()?
                .trim()
                .parse::<usize>()
                .ok()
        };
        let share = CGROUP_LIMITS
            .into_iter()
            .find_map(limit)
            .map(|limit| limit / 4);
        Self {
            threads: std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
            memory_bytes: share.unwrap_or(usize::MAX).min(DEFAULT_MEMORY_BYTES),
            purge_interval: Duration::from_hours(24),
            state_directory: None,
            compression: Compression::default(),
            bloom_bits_per_key: FjallDisk::DEFAULT_BLOOM_BITS_PER_KEY,
            custom_disk: None,
            #[cfg(feature = "rocksdb")]
            rocksdb: None,
        }
    }
}

impl RuntimeOptions {
    /// The worker threads, which all applications share. The default is one a core.
    pub fn threads(self, threads: NonZero<usize>) -> Self {
        Self { threads, ..self }
    }

    /// The budget for all caches and buffers. State may be larger; the rest is read from disk.
    ///
    /// The default is 512 MiB, or a quarter of the cgroup's limit if that is less.
    pub fn memory_bytes(self, memory_bytes: usize) -> Self {
        Self {
            memory_bytes,
            ..self
        }
    }

    /// Keeps the stores under this directory, in place of `state` in the data directory. One process
    /// may use it at a time.
    pub fn state_directory(self, directory: impl Into<PathBuf>) -> Self {
        Self {
            state_directory: Some(directory.into()),
            ..self
        }
    }

    /// How often the stores' files are rid of rows that have been deleted or replaced: once a day by
    /// default, and at most once in 10 ms. Each store that has changed is rewritten, in the background.
    pub fn purge_interval(self, interval: Duration) -> Self {
        Self {
            purge_interval: interval.max(Duration::from_millis(10)),
            ..self
        }
    }

    /// What the default disk store compresses. Stores that are on disk already keep their setting.
    pub fn compression(self, compression: Compression) -> Self {
        Self {
            compression,
            ..self
        }
    }

    /// The size of the default disk store's Bloom filters, which spare reads of missing keys: 10 by
    /// default, and zero for none. Stores that are on disk already keep their setting.
    pub fn bloom_bits_per_key(self, bloom_bits_per_key: u8) -> Self {
        Self {
            bloom_bits_per_key,
            ..self
        }
    }

    /// Keeps the stores in RocksDB, with one block cache for all.
    ///
    /// `configure` may change the options of the database and of its tables. It must leave keys in
    /// the order of their bytes, and rows as they were written.
    #[cfg(feature = "rocksdb")]
    pub fn rocksdb(
        self,
        configure: impl Fn(&mut rocksdb::Options, &mut rocksdb::BlockBasedOptions)
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self {
            rocksdb: Some(Callback(Arc::new(configure))),
            ..self
        }
    }

    /// Keeps the stores, those of tables included, in a [`Disk`] of your own, in place of any other.
    ///
    /// `open` is given a directory for it, which may not exist yet, and how many bytes it may cache.
    /// Caches, changelogs and checkpoints work as before, so a disk that comes back empty is rebuilt.
    pub fn disk<D: Disk + 'static>(
        self,
        open: impl Fn(&Path, usize) -> Result<D, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let open: Arc<OpenDisk> =
            Arc::new(move |directory, cache_bytes| Ok(Arc::new(open(directory, cache_bytes)?)));
        Self {
            custom_disk: Some(Callback(open)),
            ..self
        }
    }

    pub(super) fn state_root(&self, data_directory: &Path) -> PathBuf {
        let chosen = self.state_directory.clone();
        chosen.unwrap_or_else(|| data_directory.join("state"))
    }

    /// A disk wipes its directory when that is damaged, so each kind gets one that is not the user's.
    pub(super) fn open_disk(
        &self,
        data_directory: &Path,
        cache_bytes: usize,
    ) -> Result<Arc<dyn Disk>> {
        let parent = self.state_root(data_directory);
        if let Some(Callback(open)) = &self.custom_disk {
            let disk = open(&parent.join("millbeck-custom"), cache_bytes);
            return Ok(disk.map_err(millbeck_state::Error::Disk)?);
        }
        #[cfg(feature = "rocksdb")]
        if let Some(Callback(configure)) = &self.rocksdb {
            let directory = parent.join("millbeck-rocksdb");
            return Ok(Arc::new(RocksDisk::open(
                directory,
                cache_bytes,
                &**configure,
            )?));
        }
        let disk = FjallDisk::new(parent.join("millbeck-stores"), cache_bytes)
            .compression(self.compression);
        Ok(Arc::new(disk.bloom_bits_per_key(self.bloom_bits_per_key)))
    }
}
