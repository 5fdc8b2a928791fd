//! A store with a changelog in a vector.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use millbeck_state::*;

struct Numbers;

impl ValueCodec<u64> for Numbers {
    fn encode(&self, value: &u64, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend(value.to_be_bytes());
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<u64, BoxError> {
        Ok(u64::from_be_bytes(bytes.try_into()?))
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
