//! What a model cannot show: how much is logged, replayed and kept.

use std::ops::ControlFlow;
use std::sync::Arc;

use millbeck_state::*;

use crate::harness::{DISKS, Harness, Numbers, Texts, stamped, window_key};

fn in_memory(layout: Layout) -> Harness {
    Harness::new(layout, Arc::new(MemoryDisk::default()))
}

fn commit(harness: &mut Harness) {
    harness.seal();
    harness.land();
}

#[test]
fn a_newer_checkpoint_is_refused_and_left_alone() {
    let (disk, note) = (
        Arc::new(MemoryDisk::default()),
        [2, 0, 0].map(i64::to_be_bytes),
    );
    disk.set_note("test", Some(note.as_flattened())).unwrap();
    let config = StoreConfig {
        name: "test".into(),
        layout: Layout::KeyValue,
        disk: disk.clone(),
    };
    let error = Store::open(config, Arc::new(Numbers)).err().unwrap();
    assert!(
        error.to_string().ends_with("written by a newer release"),
        "{error}"
    );
    assert_eq!(disk.note("test").unwrap().unwrap(), note.as_flattened());
}

#[test]
fn a_commit_logs_each_key_once_and_nothing_for_a_row_that_came_and_went() {
    let mut harness = in_memory(Layout::KeyValue);
    for value in 0..100 {
        harness.put(b"busy", Some(value));
    }
    harness.put(b"brief", Some(1));
    harness.put(b"brief", None);
    commit(&mut harness);
    assert_eq!(harness.changelog.len(), 1);
}

#[test]
fn a_checkpoint_survives_reopening_the_disk_and_only_the_tail_is_replayed() {
    for open in DISKS {
        let directory = tempfile::tempdir().unwrap();
        let mut harness = Harness::new(Layout::KeyValue, open(directory.path()));
        (0..50u8).for_each(|key| harness.put(&[key], Some(key.into())));
        commit(&mut harness);
        harness.store.checkpoint().unwrap();
        harness.put(&[7], None);
        harness.put(&[8], Some(80));
        commit(&mut harness);
        let changelog = std::mem::take(&mut harness.changelog);
        drop(harness);

        let mut harness = Harness::new(Layout::KeyValue, open(directory.path()));
        harness.changelog = changelog;
        assert_eq!(harness.crash_and_restore(false), 2);
        assert_eq!(harness.store.get(&[6]).unwrap(), Some(&stamped(6)));
        assert_eq!(harness.store.get(&[7]).unwrap(), None);
        assert_eq!(harness.store.take_stats().keys, 49);
    }
}

#[test]
fn statistics_count_rows_and_what_went_to_the_disk() {
    let mut harness = in_memory(Layout::KeyValue);
    (0..10u8).for_each(|key| harness.put(&[key], Some(1)));
    commit(&mut harness);
    while harness.store.memory_bytes() > 0 {
        harness.store.evict().unwrap();
    }
    harness.put(&[3], None);
    harness.put(&[4], Some(2));
    harness.put(&[4], Some(3));
    commit(&mut harness);
    // A key of one byte, a timestamp and a value.
    let row_bytes = 17;
    let expected = StoreStats {
        disk_bytes: 0,
        keys: 9,
        cache_hits: 11,
        cache_misses: 2,
        bytes_read: 2 * row_bytes,
        bytes_written: 10 * row_bytes,
    };
    assert_eq!(harness.store.take_stats(), expected);
    assert_eq!(
        harness.store.take_stats(),
        StoreStats {
            keys: 9,
            ..StoreStats::default()
        }
    );
}

#[test]
fn eviction_gives_memory_back() {
    let mut harness = in_memory(Layout::KeyValue);
    (0..1000u32).for_each(|key| harness.put(&key.to_be_bytes(), Some(1)));
    commit(&mut harness);
    let before = harness.store.memory_bytes();
    harness.store.evict().unwrap();
    assert!(harness.store.memory_bytes() <= before / 2);
}

#[test]
fn rows_are_packed_before_any_is_left_to_the_disk() {
    let mut harness = in_memory(Layout::KeyValue);
    let keys = || (0..1000u32).map(u32::to_be_bytes);
    for round in 0..3 {
        keys().for_each(|key| harness.put(&key, Some(round)));
        commit(&mut harness);
        harness.store.evict().unwrap();
    }
    let stats = harness.store.take_stats();
    assert_eq!((stats.cache_misses, stats.bytes_written), (0, 0));

    // Once packing gains nothing, they are saved, and a quarter of them go.
    while harness.store.checkpoint_offset() == 0 {
        harness.store.evict().unwrap();
    }
    for key in keys() {
        assert_eq!(harness.store.get(&key).unwrap().unwrap().value, 2);
    }
    assert_eq!(harness.store.take_stats().cache_misses, 250);
}

#[test]
fn rows_that_the_disk_has_are_dropped_before_more_are_saved() {
    let mut harness = in_memory(Layout::KeyValue);
    let keys = || (0..1000u32).map(u32::to_be_bytes);
    keys().for_each(|key| harness.put(&key, Some(1)));
    commit(&mut harness);
    harness.store.checkpoint().unwrap();
    keys().take(100).for_each(|key| harness.put(&key, Some(2)));
    commit(&mut harness);
    (0..8).for_each(|_| harness.store.evict().unwrap());
    assert_eq!(harness.store.checkpoint_offset(), 1000);
    for (index, key) in keys().enumerate() {
        let expected = if index < 100 { 2 } else { 1 };
        assert_eq!(harness.store.get(&key).unwrap().unwrap().value, expected);
    }
    assert!(harness.store.take_stats().cache_misses > 500);
}

#[test]
fn packed_rows_are_compressed_before_any_is_left_to_the_disk() {
    let config = StoreConfig {
        name: "test".into(),
        layout: Layout::KeyValue,
        disk: Arc::new(MemoryDisk::default()),
    };
    let open = || Store::open(config.clone(), Arc::new(Texts)).unwrap();
    let (mut store, mut random) = (open(), fastrand::Rng::with_seed(1));
    // Some are too odd to be made shorter.
    let mut row = |number: u32| Stamped {
        value: match number % 100 {
            0 => std::iter::repeat_with(|| random.char(..)).take(9).collect(),
            _ => format!(r#"{{"orders":{},"revenue":{number}}}"#, number % 7),
        },
        timestamp: 1_700_000_000_000 - i64::from(number),
    };
    let rows = Vec::from_iter((0..30_000).map(|number: u32| (number.to_be_bytes(), row(number))));
    for (key, row) in &rows {
        store.put(key, Some(row.clone())).unwrap();
    }
    store.seal(&mut |_| ()).unwrap();
    store.commit(30_000).unwrap();
    let mut least_bytes = 0;
    while store.checkpoint_offset() == 0 {
        least_bytes = store.memory_bytes();
        store.evict().unwrap();
    }
    let value_bytes: usize = rows.iter().map(|(_, row)| row.value.len()).sum();
    assert!(
        least_bytes < value_bytes * 3 / 2,
        "{least_bytes} {value_bytes}"
    );

    for mut store in [store, open()] {
        let (mut expected, everything) = (rows.iter(), KeyRange::all());
        let scanned = store.scan(&everything, Version::Current, |key, row| {
            let (expected_key, expected_row) = expected.next().unwrap();
            assert_eq!((key, row), (&expected_key[..], expected_row));
            ControlFlow::Continue(())
        });
        assert_eq!((scanned.ok(), expected.len()), (Some(()), 0));
        for (key, row) in &rows {
            assert_eq!(store.get(key).unwrap(), Some(row));
        }
        (0..100).for_each(|_| store.evict().unwrap());
        assert_eq!(store.memory_bytes(), 0);
    }
}

#[test]
fn expired_windows_leave_the_disk_and_the_changelog_in_bulk() {
    let (order, disk) = (WindowOrder::Start, Arc::new(MemoryDisk::default()));
    let mut harness = Harness::new(
        Layout::Windowed {
            order,
            retention_ms: 1000,
        },
        disk.clone(),
    );
    harness.put(&window_key(order, b"old", 0), Some(1));
    commit(&mut harness);
    harness.store.checkpoint().unwrap();
    assert_eq!(disk.tree_names().unwrap(), ["test.0"]);

    harness.store.advance_clock(1_000_000);
    commit(&mut harness);
    assert_eq!(disk.tree_names().unwrap(), [""; 0]);
    assert_eq!(harness.trimmed_to, 1);
    assert!(
        harness
            .changelog
            .iter()
            .all(|(_, value, _)| value.is_some())
    );
    let late = harness
        .store
        .put(&window_key(order, b"old", 0), Some(stamped(2)));
    assert!(matches!(late, Err(Error::Expired(0))));
}

#[test]
fn a_key_that_is_too_long_is_refused() {
    let mut harness = in_memory(Layout::KeyValue);
    let error = harness
        .store
        .put(&vec![1; 70_000], Some(stamped(1)))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "a key of 70000 bytes is too long to store; the limit is 65000"
    );
}

#[test]
fn scans_bring_a_reopened_window_store_back_into_memory() {
    let (order, disk) = (WindowOrder::Start, Arc::new(MemoryDisk::default()));
    let retention_ms = 1000;
    let mut harness = Harness::new(
        Layout::Windowed {
            order,
            retention_ms,
        },
        disk.clone(),
    );
    let keys: Vec<_> = (0..600).map(|time| window_key(order, b"k", time)).collect();
    keys.iter().for_each(|key| harness.put(key, Some(1)));
    commit(&mut harness);
    harness.store.checkpoint().unwrap();
    harness.crash_and_restore(false);
    harness.put(&keys[599], None);
    for _ in 0..3 {
        harness.scan(order.range_of(b"other", 0..=9), Version::Current);
    }

    // A scan that still asked the tree would fail on this row.
    let unread = window_key(order, b"unread", 0);
    let mut damaged = [Ok((unread.as_slice(), Some(Vec::new())))].into_iter();
    let tree = disk.tree("test.0").unwrap();
    tree.write_sorted(&mut damaged).unwrap();
    assert_eq!(harness.scan(KeyRange::all(), Version::Current).len(), 599);
}

#[test]
fn work_at_the_front_of_time_never_reads_what_was_evicted_behind_it() {
    let (order, retention_ms) = (WindowOrder::End, 1_000_000);
    let mut harness = in_memory(Layout::Windowed {
        order,
        retention_ms,
    });
    let key = |time: i64| (time % 10).to_be_bytes();
    for time in 0..4000 {
        let recent = order.range_of(&key(time), time - 20..=i64::MAX);
        let found = harness.scan(recent, Version::Current);
        assert_eq!(found.len() as i64, (time / 10).min(2));
        harness.put(&window_key(order, &key(time), time), Some(1));
        if time % 100 == 99 {
            commit(&mut harness);
            harness.store.evict().unwrap();
        }
    }
    let stats = harness.store.take_stats();
    assert!(stats.bytes_written > 0);
    assert_eq!((stats.cache_misses, stats.bytes_read), (0, 0));

    let all = harness.scan(order.range_of(&key(0), 0..=4000), Version::Current);
    assert_eq!(all.len(), 400);
    assert!(harness.store.take_stats().bytes_read > 0);
}

#[test]
fn only_a_large_store_prefetches_and_any_keys_will_do() {
    let order = WindowOrder::Start;
    let retention_ms = 1000;
    let windowed = Layout::Windowed {
        order,
        retention_ms,
    };
    for layout in [Layout::KeyValue, windowed] {
        let mut harness = in_memory(layout);
        let keys = Vec::from_iter((0..10_000_u32).map(u32::to_be_bytes));
        assert!(!harness.store.is_worth_prefetching());
        for key in &keys {
            harness.put(&window_key(order, key, 0), Some(1));
        }
        commit(&mut harness);
        harness.store.evict().unwrap();
        harness.scan(order.range_of(b"any", 0..=0), Version::Current);
        assert!(harness.store.is_worth_prefetching());
        let stored = Vec::from_iter(keys.iter().map(|key| window_key(order, key, 0)));
        let hints = (keys.iter().map(|key| &key[..])).chain(stored.iter().map(Vec::as_slice));
        harness
            .store
            .prefetch(&Vec::from_iter(hints.chain([&[][..]])));
        assert_eq!(
            harness.scan(KeyRange::all(), Version::Current).len(),
            10_000
        );
    }
}
