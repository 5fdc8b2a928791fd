//! Damage to the default disk's files never gives wrong rows, and never lasts.
//!
//! `MILLBECK_DISK_SEEDS=N` flips N bytes of each file in turn.

use std::fs;
use std::ops::Bound::Unbounded;
use std::path::Path;

use millbeck_state::*;

use crate::harness::{files_in, flip, head_of, places_of};

const ROWS: u32 = 300;

fn open(directory: &Path) -> FjallDisk {
    FjallDisk::new(directory, 1 << 20)
}

/// Writes every row, and then a note that says so.
fn checkpoint(disk: &dyn Disk, value: u8) -> Result<()> {
    let keys: Vec<_> = (0..ROWS).map(u32::to_be_bytes).collect();
    let mut rows = keys.iter().map(|key| Ok((&key[..], Some(vec![value; 20]))));
    disk.tree("store.0")?.write_sorted(&mut rows)?;
    disk.set_note("store", Some(&[value]))
}

/// The note, if there is one. The rows must then be those of that checkpoint, or of a later one.
fn read(disk: &dyn Disk) -> Result<Option<u8>> {
    let Some(note) = disk.note("store")? else {
        return Ok(None);
    };
    let tree = disk.tree("store.0")?;
    let rows = tree.range((Unbounded, Unbounded), Direction::Forward);
    let rows = rows.collect::<Result<Vec<_>>>()?;
    assert_eq!(rows.len(), ROWS as usize);
    for (key, value) in rows {
        assert_eq!(value, [2; 20]);
        assert_eq!(tree.get(&key)?, Some(value));
    }
    Ok(Some(note[0]))
}

fn copy(from: &Path, to: &Path) {
    for file in files_in(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, head_of(&file)).unwrap();
    }
}

#[test]
fn any_file_may_be_lost_cut_short_or_changed() {
    let flips = std::env::var("MILLBECK_DISK_SEEDS").map_or(1, |count| count.parse().unwrap());
    let (sound, rng) = (
        tempfile::tempdir().unwrap(),
        &mut fastrand::Rng::with_seed(1),
    );
    for value in [1, 2] {
        checkpoint(&open(sound.path()), value).unwrap();
    }
    assert_eq!(read(&open(sound.path())).unwrap(), Some(2));
    let unharmed = tempfile::tempdir().unwrap();
    copy(sound.path(), unharmed.path());
    assert_eq!(read(&open(unharmed.path())).unwrap(), Some(2));
    let (mut files, mut cases, mut rebuilt) = (files_in(sound.path()), 0, 0);
    files.sort();
    for file in &files {
        let (name, len) = (
            file.strip_prefix(&sound).unwrap(),
            file.metadata().unwrap().len(),
        );
        for case in 0..if len == 0 { 1 } else { 2 + flips } {
            let directory = tempfile::tempdir().unwrap();
            let (path, at) = (directory.path().join(name), rng.u64(..len.max(1)));
            copy(sound.path(), directory.path());
            println!("{}, case {case}, byte {at}", name.display());
            match case {
                0 => fs::remove_file(&path).unwrap(),
                1 => fs::write(&path, &fs::read(&path).unwrap()[..at as usize]).unwrap(),
                _ => flip(&path, at),
            }
            let first = read(&open(directory.path()));
            let disk = open(directory.path());
            let second = read(&disk).unwrap();
            assert!(first.is_ok() || second.is_none());
            (cases, rebuilt) = (cases + 1, rebuilt + usize::from(second.is_none()));
        }
    }
    println!("{cases} cases in {} files; {rebuilt} rebuilt", files.len());
    assert!(rebuilt > cases / 2);
}

#[test]
fn a_bad_manifest_never_reaches_fjall_and_wipes_no_disk_that_is_in_use() {
    let directory = tempfile::tempdir().unwrap();
    let (user, tree) = (open(directory.path()), directory.path().join("keyspaces/1"));
    checkpoint(&user, 2).unwrap();
    // This is the count of levels, which fjall asserts while it holds a lock that it needs to unwind.
    flip(&tree.join("v0"), 8);
    let refusal = read(&open(directory.path())).unwrap_err();
    assert!(refusal.to_string().contains("another process"), "{refusal}");
    assert_eq!(read(&user).unwrap(), Some(2));
    drop(user);
    assert_eq!(read(&open(directory.path())).unwrap(), None);
}

#[test]
fn damage_that_only_a_compaction_meets_is_gone_after_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    checkpoint(&open(directory.path()), 2).unwrap();
    let (table, position) = places_of(directory.path(), &"\x02".repeat(20)).remove(0);
    flip(&table, position);
    let disk = open(directory.path());
    // The compaction is another thread's, so it may take any number of checkpoints.
    let failure = (0..10_000)
        .find_map(|_| checkpoint(&disk, 2).err())
        .unwrap();
    assert!(failure.to_string().contains("started again"), "{failure}");
    drop(disk);
    let disk = open(directory.path());
    assert_eq!(read(&disk).unwrap(), None);
    checkpoint(&disk, 2).unwrap();
    assert_eq!(read(&disk).unwrap(), Some(2));
}

#[test]
fn a_tree_that_takes_the_place_of_a_removed_one_outlasts_restarts() {
    let directory = tempfile::tempdir().unwrap();
    for round in 0..4 {
        let disk = open(directory.path());
        checkpoint(&disk, 2).unwrap();
        // These have fjall merge its own records of the trees, with each number of them in turn.
        for other in 0..round {
            disk.tree(&format!("{round}.{other}")).unwrap();
        }
        drop(disk);
        let disk = open(directory.path());
        assert_eq!(read(&disk).unwrap(), Some(2), "round {round}");
        for name in disk.tree_names().unwrap() {
            disk.remove_tree(&name).unwrap();
        }
    }
}
