//! Ridding a disk's files of rows that are gone.

use std::path::Path;

use millbeck_state::*;

use crate::harness::{files_in, places_of};

fn holds(directory: &Path, text: &str) -> bool {
    !places_of(directory, text).is_empty()
}

fn write(disk: &dyn Disk, rows: &[(&str, Option<&str>)]) {
    let rows = rows.iter();
    let mut rows = rows.map(|(key, value)| Ok((key.as_bytes(), value.map(Vec::from))));
    disk.tree("tree").unwrap().write_sorted(&mut rows).unwrap();
}

#[test]
fn a_purge_leaves_no_byte_of_a_deleted_or_replaced_row() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path();
    // Compression could hide the bytes from the search.
    let open = || FjallDisk::new(path, 1 << 20).compression(Compression::None);
    let disk = open();
    write(&disk, &[("alice", Some("secret")), ("bob", Some("former"))]);
    write(&disk, &[("alice", None), ("bob", Some("latter"))]);
    assert!(
        ["lice", "secret", "former"]
            .iter()
            .all(|it| holds(path, it))
    );
    disk.purge_tree("tree").unwrap();
    assert!(
        !["lice", "secret", "former"]
            .iter()
            .any(|it| holds(path, it))
    );

    // What is left to do, and what is not, is known after a restart.
    write(&disk, &[("bob", Some("newest"))]);
    drop(disk);
    let disk = open();
    assert!(holds(path, "latter"));
    disk.purge_tree("tree").unwrap();
    assert!(!holds(path, "latter"));
    drop(disk);
    let disk = open();
    let tables = || files_in(&path.join("keyspaces/2/tables"));
    let before = tables();
    disk.purge_tree("tree").unwrap();
    assert_eq!((before.len(), tables()), (1, before));
    assert_eq!(
        disk.tree("tree").unwrap().get(b"bob").unwrap().unwrap(),
        b"newest"
    );

    disk.remove_tree("tree").unwrap();
    disk.purge_tree("tree").unwrap();
    assert!(disk.tree_names().unwrap().is_empty() && !holds(path, "newest"));
}

#[test]
fn trees_that_come_and_go_leave_nothing_behind() {
    let directory = tempfile::tempdir().unwrap();
    let disk = FjallDisk::new(directory.path(), 1 << 20);
    let files_after = |rounds| {
        for _ in 0..rounds {
            write(&disk, &[("key", Some("row"))]);
            disk.remove_tree("tree").unwrap();
        }
        files_in(directory.path()).len()
    };
    // A compaction may be under way in the background.
    let (early, late) = (files_after(2), files_after(20));
    assert!(late <= early + 3, "{early} files, and then {late}");
}

#[test]
fn a_handle_that_outlives_its_tree_sees_no_rows_of_another() {
    let directory = tempfile::tempdir().unwrap();
    let disk = FjallDisk::new(directory.path(), 1 << 20);
    let outlived = disk.tree("former").unwrap();
    disk.remove_tree("former").unwrap();
    write(&disk, &[("key", Some("row"))]);
    assert_eq!(outlived.get(b"key").unwrap(), None);
}
