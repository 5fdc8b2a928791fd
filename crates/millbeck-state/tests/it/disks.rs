//! What every disk must do, and what its settings change.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::path::Path;

use millbeck_state::*;

use crate::harness::{DISKS, files_in, flip, places_of};

fn write<K: AsRef<[u8]>>(disk: &dyn Disk, tree: &str, keys: &[K], value: &[u8]) {
    let mut rows = keys
        .iter()
        .map(|key| Ok((key.as_ref(), Some(value.to_vec()))));
    disk.tree(tree).unwrap().write_sorted(&mut rows).unwrap();
}

#[test]
fn a_range_keeps_to_its_bounds_both_ways() {
    let keys: [&[u8]; 5] = [b"", b"\0", b"a", b"a\0", b"\xff"];
    let bounds = |key| [Included(key), Excluded(key), Unbounded];
    for open in DISKS {
        let directory = tempfile::tempdir().unwrap();
        let disk = open(directory.path());
        write(&*disk, "tree", &keys, b"row");
        let tree = disk.tree("tree").unwrap();
        for pair in keys.windows(2) {
            for range in bounds(pair[0])
                .into_iter()
                .flat_map(|from| bounds(pair[1]).map(|to| (from, to)))
            {
                let read = |direction| -> Vec<_> {
                    tree.range(range, direction)
                        .map(|row| row.unwrap().0)
                        .collect()
                };
                let mut expected: Vec<_> = keys
                    .into_iter()
                    .filter(|key| RangeBounds::<[u8]>::contains(&range, *key))
                    .collect();
                assert_eq!(read(Direction::Forward), expected);
                expected.reverse();
                assert_eq!(read(Direction::Backward), expected);
            }
        }
    }
}

#[test]
fn a_tree_that_is_removed_and_made_again_has_only_its_new_rows() {
    for open in DISKS {
        let directory = tempfile::tempdir().unwrap();
        let disk = open(directory.path());
        write(&*disk, "tree", &["old"], b"row");
        disk.remove_tree("tree").unwrap();
        write(&*disk, "tree", &["new"], b"row");
        drop(disk);

        let disk = open(directory.path());
        assert_eq!(disk.tree_names().unwrap(), ["tree"]);
        let tree = disk.tree("tree").unwrap();
        assert_eq!(tree.get(b"old").unwrap(), None);
        assert_eq!(tree.get(b"new").unwrap().unwrap(), b"row");
    }
}

#[test]
fn damage_that_a_read_finds_goes_with_its_tree_or_at_the_next_opening() {
    for (open, is_removed) in DISKS.iter().flat_map(|open| [(open, true), (open, false)]) {
        let directory = tempfile::tempdir().unwrap();
        let disk = open(directory.path());
        write(&*disk, "tree", &["key"], b"precious");
        write(&*disk, "other", &["key"], b"row");
        drop(disk);
        let (table, position) = places_of(directory.path(), "precious").remove(0);
        flip(&table, position);

        let disk = open(directory.path());
        let tree = disk.tree("tree").unwrap();
        assert!(matches!(tree.get(b"key"), Err(Error::Damaged(_))));
        assert!(tree.is_damaged() && !disk.tree("other").unwrap().is_damaged());
        drop(tree);
        if is_removed {
            disk.remove_tree("tree").unwrap();
        }
        drop(disk);
        let left = open(directory.path()).tree_names().unwrap();
        assert_eq!(left, Vec::from_iter(is_removed.then_some("other")));
    }
}

fn size_bytes(path: &Path) -> u64 {
    let files = files_in(path).into_iter();
    files.map(|file| file.metadata().unwrap().len()).sum()
}

#[test]
fn compression_and_filters_change_what_is_written() {
    let keys: Vec<_> = (0..10_000u32).map(u32::to_be_bytes).collect();
    let size = |compression, bits| {
        let directory = tempfile::tempdir().unwrap();
        let disk = FjallDisk::new(directory.path(), 1 << 20).compression(compression);
        write(&disk.bloom_bits_per_key(bits), "tree", &keys, &[7; 100]);
        size_bytes(directory.path())
    };
    let plain = size(Compression::None, 0);
    assert!(size(Compression::All, 0) < plain - 500_000);
    assert!(size(Compression::None, 16) > plain + 15_000);
}

#[cfg(feature = "rocksdb")]
#[test]
fn rocksdb_reads_all_trees_through_the_cache_that_the_hook_sets() {
    let (directory, cache) = (
        tempfile::tempdir().unwrap(),
        rocksdb::Cache::new_lru_cache(8 << 20),
    );
    let disk = RocksDisk::open(directory.path(), 0, |_, tables| {
        tables.set_block_cache(&cache)
    })
    .unwrap();
    for tree in ["one", "two"] {
        let before = cache.get_usage();
        write(&disk, tree, &["key"], &[7; 3000]);
        disk.tree(tree).unwrap().get(b"key").unwrap().unwrap();
        assert!(cache.get_usage() >= before + 3000);
    }
    let error = RocksDisk::open(directory.path(), 0, |_, _| {})
        .err()
        .unwrap();
    assert!(error.to_string().contains("lock"), "{error}");
}
