//! The embedded log on real files: reopening, locking and damage.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use millbeck_log::{
    EmbeddedLog, EmbeddedOptions, Error, Log, TopicPartition, TopicSpec, Transaction,
};
use tempfile::TempDir;

use crate::support::*;

fn open(directory: impl AsRef<Path>) -> millbeck_log::Result<EmbeddedLog> {
    EmbeddedLog::open_with(directory, EmbeddedOptions::new().durable(false))
}

fn new_log(partitions: u32) -> (TempDir, EmbeddedLog) {
    let directory = tempfile::tempdir().unwrap();
    let log = open(&directory).unwrap();
    log.create_topic("topic", &TopicSpec::new(partitions))
        .unwrap();
    (directory, log)
}

/// The files as a kill would leave them.
fn copy_of(directory: &TempDir) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    copy
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn journal_len(directory: &TempDir) -> usize {
    fs::read(directory.path().join("journal")).unwrap().len()
}

/// Where the next entry will go, which is over the empty one that follows the last.
fn end_of_entries(directory: &TempDir) -> usize {
    journal_len(directory) - 16
}

#[test]
fn dropping_finishes_queued_commits_and_closes_what_is_left() {
    let (directory, log) = new_log(2);
    let info = log.topic("topic").unwrap();
    let member = log.writer(Some("group")).unwrap();
    let (wakes, waker) = Wakes::new();
    let mut reader = log.reader(&partition(1), 0).unwrap();
    fetch(&mut *reader, 1, &waker).unwrap();
    let queued =
        [writing(0, "a=1 b=2"), moving_to(2), trimming_to(1)].map(|each| member.commit(each));
    drop(log);
    assert!(queued.into_iter().all(|mut pending| pending.wait().is_ok()));
    assert_eq!(wakes.count(), 1);
    assert_fails!(fetch(&mut *reader, 1, &waker), Error::Closed);
    assert_fails!(member.commit(writing(0, "c=3")).wait(), Error::Closed);

    let log = open(&directory).unwrap();
    assert_eq!(log.topic("topic").unwrap(), info);
    assert_eq!(
        Vec::from_iter(log.positions("group").unwrap()),
        moving_to(2).positions
    );
    append(&log, "d=4");
    assert_eq!(contents(&log, 0).unwrap(), "1:b=2 2:d=4");
}

#[test]
fn a_directory_has_one_user_at_a_time() {
    let parent = tempfile::tempdir().unwrap();
    let path = parent.path().join("not/yet/made");
    let log = EmbeddedLog::open(&path).unwrap();
    assert_fails!(open(&path), Error::Locked { directory } if directory == path);
    drop(log);
    open(&path).unwrap();
}

#[test]
fn a_torn_last_entry_is_cut_off() {
    let (directory, log) = new_log(1);
    append(&log, "a=1");
    let whole = end_of_entries(&directory);
    append(&log, "b=2");
    for length in whole..end_of_entries(&directory) {
        let crashed = copy_of(&directory);
        edit(&crashed.path().join("journal"), |bytes| {
            bytes.truncate(length)
        });
        let log = open(&crashed).unwrap();
        append(&log, "c=3");
        assert_eq!(contents(&log, 0).unwrap(), "0:a=1 1:c=3");
    }
}

#[test]
fn damage_within_the_journal_is_reported_and_left_as_it_is() {
    let (directory, log) = new_log(1);
    let mut bounds = vec![end_of_entries(&directory)];
    for record in ["a=1", "b=2"] {
        append(&log, record);
        bounds.push(end_of_entries(&directory));
    }
    let crashed = copy_of(&directory);
    let journal = crashed.path().join("journal");
    // The last commit is among them.
    for entry in bounds.windows(2) {
        for position in entry[0]..entry[1] {
            edit(&journal, |bytes| bytes[position] ^= 0x10);
            for outcome in [
                open(&crashed).map(drop),
                EmbeddedLog::check(&crashed).map(drop),
            ] {
                assert_fails!(
                    outcome,
                    Error::Corrupt { file, byte_offset, .. } if file == journal && byte_offset == entry[0] as u64
                );
            }
            edit(&journal, |bytes| bytes[position] ^= 0x10);
        }
    }
    assert_eq!(
        contents(&open(&crashed).unwrap(), 0).unwrap(),
        "0:a=1 1:b=2"
    );
}

#[test]
fn after_a_clean_close_no_byte_of_the_journal_can_change_unnoticed() {
    let (directory, log) = new_log(1);
    append(&log, "a=1");
    drop(log);
    let journal = directory.path().join("journal");
    for position in 0..journal_len(&directory) {
        edit(&journal, |bytes| bytes[position] ^= 2);
        match position {
            8..12 => assert_fails!(open(&directory), Error::NewerFormat { supported: 1, .. }),
            _ => assert_fails!(open(&directory), Error::Corrupt { .. }),
        }
        edit(&journal, |bytes| bytes[position] ^= 2);
    }
}

#[test]
fn damage_within_a_segment_is_reported_where_it_is() {
    let (directory, log) = new_log(1);
    ["a=1", "b=2", "c=3"]
        .into_iter()
        .for_each(|record| append(&log, record));
    let segment = segment_files(directory.path()).remove(0);
    let size = batch("a=1").len_bytes();
    // Bytes 12 to 15 are Kafka's leader epoch, which nothing reads.
    for position in (0..12).chain(16..size) {
        edit(&segment, |bytes| bytes[size + position] ^= 0x81);
        for max_bytes in [1, 1000] {
            let mut reader = log.reader(&partition(0), 0).unwrap();
            assert_eq!(
                fetch(&mut *reader, max_bytes, std::task::Waker::noop())
                    .unwrap()
                    .next,
                1
            );
            assert_fails!(
                fetch(&mut *reader, max_bytes, std::task::Waker::noop()),
                Error::Corrupt { file, byte_offset, .. } if file == segment && byte_offset == size as u64
            );
        }
        edit(&segment, |bytes| bytes[size + position] ^= 0x81);
    }
}

fn files_of(directory: &TempDir) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|it| it.unwrap().path());
    paths
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

/// Each damaged segment's partition, file and byte offset.
fn damage_in(directory: &TempDir) -> Vec<(u32, PathBuf, usize)> {
    let before = files_of(directory);
    let found = EmbeddedLog::check(directory).unwrap();
    assert!(files_of(directory) == before, "a check changes nothing");
    let place = |(name, error): (TopicPartition, Error)| match error {
        Error::Corrupt {
            file, byte_offset, ..
        } => (name.partition, file, byte_offset as usize),
        other => panic!("{other}"),
    };
    found.damage.into_iter().map(place).collect()
}

#[test]
fn a_check_finds_the_damage_in_every_segment() {
    let (directory, log) = new_log(3);
    for number in [0, 0, 0, 1, 2] {
        commit(&log, "writer", writing(number, "a=1")).unwrap();
    }
    let (found, size) = (
        EmbeddedLog::check(&directory).unwrap(),
        batch("a=1").len_bytes(),
    );
    assert_eq!((found.topics, found.segments, found.records), (1, 3, 5));
    assert_eq!((found.bytes, found.damage.len()), (5 * size as u64, 0));
    drop(log);

    let files = segment_files(directory.path());
    edit(&files[1], |bytes| bytes.truncate(10));
    fs::remove_file(&files[2]).unwrap();
    for position in (0..3 * size).filter(|position| !(12..16).contains(&(position % size))) {
        edit(&files[0], |bytes| bytes[position] ^= 0x81);
        let expected = [(0, position / size * size), (1, 10), (2, 0)];
        let expected = expected.map(|(number, at)| (number, files[number as usize].clone(), at));
        assert_eq!(damage_in(&directory), expected);
        edit(&files[0], |bytes| bytes[position] ^= 0x81);
    }
}

#[test]
fn a_check_takes_what_a_crash_left_for_no_damage() {
    let (directory, log) = new_log(1);
    append(&log, "a=1");
    let whole = end_of_entries(&directory);
    append(&log, "b=2");
    let crashed = copy_of(&directory);
    edit(&crashed.path().join("journal"), |it| {
        it.truncate(whole + 20)
    });
    fs::remove_file(&segment_files(crashed.path())[0]).unwrap();
    assert_eq!(damage_in(&crashed), []);
    let found = EmbeddedLog::check(&crashed).unwrap();
    assert_eq!((found.records, found.unfinished_bytes), (1, 20));
}

#[test]
fn damage_to_bytes_that_the_journal_also_has_is_told_apart_and_mended() {
    let (directory, log) = new_log(1);
    append(&log, "a=1");
    append(&log, "b=2");
    assert!(EmbeddedLog::check(&directory).unwrap().mendable.is_empty());
    let (crashed, size) = (copy_of(&directory), batch("a=1").len_bytes());
    let segment = segment_files(crashed.path()).remove(0);
    edit(&segment, |bytes| bytes[2 * size - 2] ^= 1);
    assert_eq!(damage_in(&crashed), []);
    let (_, error) = EmbeddedLog::check(&crashed).unwrap().mendable.remove(0);
    assert_fails!(
        Err::<(), _>(error),
        Error::Corrupt { file, byte_offset, .. } if file == segment && byte_offset == size as u64
    );
    assert_eq!(
        contents(&open(&crashed).unwrap(), 0).unwrap(),
        "0:a=1 1:b=2"
    );

    // The log that is still open would not mend it.
    let segment = segment_files(directory.path()).remove(0);
    edit(&segment, |bytes| bytes[2 * size - 2] ^= 1);
    assert_eq!(damage_in(&directory), [(0, segment, size)]);
}

#[test]
fn a_short_or_missing_file_is_reported() {
    let (directory, log) = new_log(1);
    append(&log, "a=1");
    drop(log);
    let segment = segment_files(directory.path()).remove(0);

    let headless = copy_of(&directory);
    fs::remove_file(headless.path().join("journal")).unwrap();
    assert_fails!(open(&headless), Error::Corrupt { file, .. } if file.ends_with("journal"));
    assert_eq!(segment_files(headless.path()).len(), 1);

    edit(&segment, |bytes| bytes.truncate(10));
    assert_fails!(open(&directory), Error::Corrupt { file, byte_offset: 10, .. } if file == segment);
    fs::remove_file(&segment).unwrap();
    assert_fails!(open(&directory), Error::Corrupt { file, .. } if file == segment);
}

#[test]
fn only_segments_that_were_never_committed_are_swept_away() {
    let (directory, log) = new_log(1);
    drop(log);
    for name in ["00000000000000ff.segment", "mine.segment"] {
        fs::write(directory.path().join(name), "text").unwrap();
    }
    open(&directory).unwrap();
    assert_eq!(
        segment_files(directory.path()),
        [directory.path().join("mine.segment")]
    );
}

#[test]
fn thousands_of_partitions_need_few_handles_and_empty_ones_no_file() {
    let (directory, log) = new_log(5000);
    let batches = (0..1500)
        .map(|number| (partition(number), batch("a=1")))
        .collect();
    commit(
        &log,
        "group",
        Transaction {
            batches,
            ..Transaction::default()
        },
    )
    .unwrap();
    let mut readers: Vec<_> = (0..1500)
        .map(|number| log.reader(&partition(number), 0).unwrap())
        .collect();
    for reader in &mut readers {
        assert_eq!(drain(&mut **reader, 0).unwrap(), "0:a=1");
    }
    assert_eq!(segment_files(directory.path()).len(), 1500);
    if cfg!(target_os = "linux") {
        let handles = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let targets = handles.flat_map(|handle| fs::read_link(handle.path()));
        assert!(
            targets
                .filter(|target| target.starts_with(&directory))
                .count()
                <= 130
        );
    }
    log.delete_topic("topic").unwrap();
    assert!(segment_files(directory.path()).is_empty());
}
