//! The embedded log on real files: reopening, locking and damage.

use std::fs;
use std::path::Path;

use millbeck_log::{EmbeddedLog, EmbeddedOptions, Error, Log, TopicSpec, Transaction};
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
    let whole = journal_len(&directory);
    append(&log, "b=2");
    for length in whole..journal_len(&directory) {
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
    let start = journal_len(&directory);
    append(&log, "a=1");
    let end = journal_len(&directory);
    append(&log, "b=2");
    let crashed = copy_of(&directory);
    let journal = crashed.path().join("journal");
    for position in start..end {
        edit(&journal, |bytes| bytes[position] ^= 0x10);
        assert_fails!(
            open(&crashed),
            Error::Corrupt { file, byte_offset, .. } if file == journal && byte_offset == start as u64
        );
        edit(&journal, |bytes| bytes[position] ^= 0x10);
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
