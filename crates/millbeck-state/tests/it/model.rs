//! Random operations, checked against three copies of a sorted map.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use fastrand::Rng;
use millbeck_state::*;

use crate::harness::{DISKS, Harness, window_key};

const RETENTION_MS: i64 = 150_000;
const STEP_MS: i64 = 20_000;

#[derive(Clone, Default)]
struct Model {
    /// Each stored key's time and value.
    rows: BTreeMap<Vec<u8>, (i64, u64)>,
    clock: i64,
}

impl Model {
    fn advance(&mut self, clock: i64) {
        self.clock = clock;
        self.rows
            .retain(|_, (time, _)| *time > clock - RETENTION_MS);
    }

    fn between(&self, from: &[u8], to: &[u8]) -> Vec<(Vec<u8>, u64)> {
        let rows = self
            .rows
            .iter()
            .filter(|(key, _)| from <= &key[..] && &key[..] <= to);
        rows.map(|(key, (_, value))| (key.clone(), *value))
            .collect()
    }
}

struct Run {
    random: Rng,
    order: Option<WindowOrder>,
    harness: Harness,
    current: Model,
    sealed: Model,
    committed: Model,
}

impl Run {
    fn plain_key(&mut self) -> Vec<u8> {
        let length = [0, 1, 2, 2, 40][self.random.usize(0..5)];
        (0..length)
            .map(|index| if index < 2 { self.random.u8(0..3) } else { 7 })
            .collect()
    }

    fn key(&mut self) -> (Vec<u8>, i64) {
        let key = self.plain_key();
        let time = self.current.clock + self.random.i64(-7..3) * STEP_MS;
        (
            self.order
                .map_or(key.clone(), |order| window_key(order, &key, time)),
            time,
        )
    }

    fn step(&mut self) {
        let idle = self.harness.in_flight.is_none();
        match self.random.u32(0..100) {
            0..55 => {
                let ((key, time), value) = (self.key(), self.random.u64(0..1000));
                let value = (self.random.u32(0..3) > 0).then_some(value);
                self.harness.put(&key, value);
                match value {
                    Some(value) => self.current.rows.insert(key, (time, value)),
                    None => self.current.rows.remove(&key),
                };
            }
            55..60 if self.order.is_some() => {
                self.current.advance(self.current.clock + STEP_MS);
                self.harness.store.advance_clock(self.current.clock);
            }
            60..80 if idle => {
                self.harness.seal();
                self.sealed = self.current.clone();
            }
            60..80 => {
                self.harness.land();
                self.committed = self.sealed.clone();
            }
            80..86 if idle => self.harness.store.checkpoint().unwrap(),
            86..98 if idle && !self.harness.store.has_changes() => {
                // The first round mostly packs, and later ones reach the disk.
                (0..self.random.u32(1..5)).for_each(|_| self.harness.store.evict().unwrap());
            }
            98 => {
                self.harness.crash_and_restore(self.random.u32(0..4) == 0);
                self.current = self.committed.clone();
            }
            _ => {}
        }
    }

    fn check(&mut self) {
        let (key, _) = self.key();
        let stored = self.harness.store.get(&key).unwrap().map(|row| row.value);
        assert_eq!(stored, self.current.rows.get(&key).map(|row| row.1));
        let stored = self
            .harness
            .store
            .get_committed(&key)
            .unwrap()
            .map(|row| row.value);
        assert_eq!(stored, self.committed.rows.get(&key).map(|row| row.1));

        let (from, to, range) = if let Some(order) = self.order {
            let (key, from, to) = (self.plain_key(), self.key().1, self.key().1);
            (
                window_key(order, &key, from),
                window_key(order, &key, to),
                order.range_of(&key, from..=to),
            )
        } else {
            let (from, to) = (self.key().0, self.key().0);
            (
                from.clone(),
                to.clone(),
                KeyRange::new(Bound::Included(from), Bound::Included(to)),
            )
        };
        for (version, model) in [
            (Version::Current, &self.current),
            (Version::Committed, &self.committed),
        ] {
            let mut expected = model.between(&from, &to);
            assert_eq!(self.harness.scan(range.clone(), version), expected);
            expected.reverse();
            assert_eq!(
                self.harness
                    .scan(range.clone().going(Direction::Backward), version),
                expected
            );
            let mut all = self.harness.scan(KeyRange::all(), version);
            all.sort();
            assert_eq!(all, model.between(&[], &[0xff]));
        }
    }
}

fn run(seed: u64, order: Option<WindowOrder>, disk: Arc<dyn Disk>) {
    let layout = order.map_or(Layout::KeyValue, |order| Layout::Windowed {
        order,
        retention_ms: RETENTION_MS,
    });
    let mut run = Run {
        random: Rng::with_seed(seed),
        order,
        harness: Harness::new(layout, disk),
        current: Model::default(),
        sealed: Model::default(),
        committed: Model::default(),
    };
    println!("seed {seed}");
    for _ in 0..600 {
        run.step();
        // Reading fills the cache, so it must not always follow an eviction.
        if run.random.u32(0..6) == 0 {
            run.check();
        }
    }
}

const KINDS: [Option<WindowOrder>; 3] = [None, Some(WindowOrder::Start), Some(WindowOrder::End)];

#[test]
fn every_kind_of_store_matches_the_model_in_memory() {
    for seed in 0..60 {
        run(
            seed,
            KINDS[seed as usize % 3],
            Arc::new(MemoryDisk::default()),
        );
    }
}

#[test]
fn every_kind_of_store_matches_the_model_on_disk() {
    for open in DISKS {
        for (seed, order) in (100..).zip(KINDS) {
            let directory = tempfile::tempdir().unwrap();
            run(seed, order, open(&directory.path().join("state")));
        }
    }
}
