//! A store with a changelog in a vector.

use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use millbeck_state::*;

pub(crate) struct Numbers;

impl ValueCodec<u64> for Numbers {
    fn encode(&self, value: &u64, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend(value.to_be_bytes());
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<u64, BoxError> {
        Ok(u64::from_be_bytes(bytes.try_into()?))
    }
}

pub(crate) struct Texts;

impl ValueCodec<String> for Texts {
    fn encode(&self, value: &String, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend(value.as_bytes());
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<String, BoxError> {
        Ok(str::from_utf8(bytes)?.to_owned())
    }
}

type Logged = (Vec<u8>, Option<Vec<u8>>, i64);

pub(crate) struct Harness {
    pub(crate) store: Store<u64>,
    pub(crate) changelog: Vec<Logged>,
    pub(crate) trimmed_to: i64,
    pub(crate) in_flight: Option<Vec<Logged>>,
    config: StoreConfig,
}

impl Harness {
    pub(crate) fn new(layout: Layout, disk: Arc<dyn Disk>) -> Self {
        let config = StoreConfig {
            name: "test".into(),
            layout,
            disk,
        };
        let store = Store::open(config.clone(), Arc::new(Numbers)).unwrap();
        Self {
            store,
            changelog: Vec::new(),
            trimmed_to: 0,
            in_flight: None,
            config,
        }
    }

    pub(crate) fn put(&mut self, key: &[u8], value: Option<u64>) {
        self.store.put(key, value.map(stamped)).unwrap();
    }

    pub(crate) fn seal(&mut self) {
        let records = self.in_flight.insert(Vec::new());
        let mut log = |record: ChangelogRecord<'_>| {
            records.push((
                record.key.to_vec(),
                record.value.map(<[u8]>::to_vec),
                record.timestamp,
            ));
        };
        self.store.seal(&mut log).unwrap();
    }

    pub(crate) fn land(&mut self) {
        self.changelog.extend(self.in_flight.take().unwrap());
        let trim = self.store.commit(self.changelog.len() as i64).unwrap();
        self.trimmed_to = self.trimmed_to.max(trim.unwrap_or(0));
    }

    /// Returns how many records were replayed.
    pub(crate) fn crash_and_restore(&mut self, wipe: bool) -> usize {
        self.in_flight = None;
        self.store = Store::open(self.config.clone(), Arc::new(Numbers)).unwrap();
        if wipe || self.store.checkpoint_offset() < self.trimmed_to {
            self.store.wipe().unwrap();
        }
        let from = self.store.checkpoint_offset().max(self.trimmed_to) as usize;
        for (offset, (key, value, timestamp)) in self.changelog.iter().enumerate().skip(from) {
            let record = ChangelogRecord {
                key,
                value: value.as_deref(),
                timestamp: *timestamp,
            };
            self.store.restore(offset as i64, record).unwrap();
        }
        self.changelog.len() - from
    }

    /// Reads in pages of three, so that resuming is tested by every scan.
    pub(crate) fn scan(&mut self, mut range: KeyRange, version: Version) -> Vec<(Vec<u8>, u64)> {
        let mut rows: Vec<(Vec<u8>, u64)> = Vec::new();
        loop {
            let full = rows.len() + 3;
            let visit = |key: &[u8], row: &Stamped<u64>| {
                assert_eq!(*row, stamped(row.value));
                rows.push((key.to_vec(), row.value));
                if rows.len() == full {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            self.store.scan(&range, version, visit).unwrap();
            if rows.len() < full {
                return rows;
            }
            range = range.after(rows[full - 1].0.clone());
        }
    }
}

pub(crate) fn stamped(value: u64) -> Stamped<u64> {
    Stamped {
        value,
        timestamp: value as i64 + 1,
    }
}

pub(crate) fn window_key(order: WindowOrder, key: &[u8], time: i64) -> Vec<u8> {
    let mut stored = key.to_vec();
    order.encode_key(
        &mut stored,
        0,
        Window {
            start: time,
            end: time,
        },
    );
    stored
}

/// Every file under a directory. One that goes meanwhile is left out.
pub(crate) fn files_in(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => (entries.flatten())
            .flat_map(|entry| files_in(&entry.path()))
            .collect(),
        Err(_) => Vec::from_iter(path.is_file().then(|| path.to_owned())),
    }
}

/// A file's bytes, without most of the zeros that fjall sets aside for its journal. None if it has gone.
pub(crate) fn head_of(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Ok(file) = File::open(path) {
        file.take(100_000).read_to_end(&mut bytes).unwrap();
    }
    bytes
}

/// The files under a directory that have this text, and where.
pub(crate) fn places_of(directory: &Path, text: &str) -> Vec<(PathBuf, u64)> {
    let place = |path: PathBuf| {
        let position = (head_of(&path).windows(text.len())).position(|it| it == text.as_bytes())?;
        Some((path, position as u64))
    };
    files_in(directory).into_iter().filter_map(place).collect()
}

pub(crate) fn flip(path: &Path, position: u64) {
    let file = File::options().read(true).write(true).open(path).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, position).unwrap();
    file.write_all_at(&[byte[0] ^ 0x41], position).unwrap();
}

type OpenDisk = fn(&Path) -> Arc<dyn Disk>;

/// A way to open each kind of disk that is in files.
pub(crate) const DISKS: &[OpenDisk] = &[
    |directory| Arc::new(FjallDisk::new(directory, 1 << 20)),
    |directory| {
        let disk = FjallDisk::new(directory, 1 << 20);
        Arc::new(disk.compression(Compression::All).bloom_bits_per_key(0))
    },
    #[cfg(feature = "rocksdb")]
    |directory| Arc::new(RocksDisk::open(directory, 1 << 20, |_, _| {}).unwrap()),
];
