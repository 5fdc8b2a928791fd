//! Fuzz targets for the embedded log's files.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::task::{Poll, Waker};

use bytes::Bytes;
use millbeck_mutation::fuzz;

use super::change::{self, Change, Effects, Ledger};
use super::codec::Codec;
use super::disk::Directory;
use super::segment::Segment;
use super::{EmbeddedLog, EmbeddedOptions, journal};
use crate::{
    BatchBuilder, Log, Offset, Position, RawHeaders, Result, TopicChange, TopicPartition,
    TopicSpec, Transaction,
};

/// The names and contents of a log's files, as a kill would leave them.
static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let _log = write_log(directory.path()).expect("a log can be written");
    let read = |entry: fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        Some((
            name,
            fs::read(entry.path())
                .ok()
                .filter(|bytes| !bytes.is_empty())?,
        ))
    };
    let entries = fs::read_dir(directory.path()).expect("it is there");
    let mut files: Vec<_> = entries.flatten().filter_map(read).collect();
    files.sort();
    files
});

fn open(directory: &Path) -> Result<EmbeddedLog> {
    EmbeddedLog::open_with(directory, EmbeddedOptions::new().durable(false))
}

fn value_at(offset: Offset) -> Vec<u8> {
    format!("the value at {offset}").into_bytes()
}

/// Has both a snapshot and later entries in its journal.
fn write_log(directory: &Path) -> Result<EmbeddedLog> {
    let partition = TopicPartition::new("topic", 0);
    let append = |log: &EmbeddedLog, offset: Offset| {
        let mut builder = BatchBuilder::new();
        builder.push(
            offset,
            Some(b"key"),
            Some(&value_at(offset)),
            RawHeaders::NONE,
        )?;
        let transaction = Transaction {
            batches: vec![(partition.clone(), builder.finish())],
            positions: vec![(partition.clone(), Position::at(0))],
            ..Transaction::default()
        };
        log.writer(Some("group"))?
            .commit(transaction)
            .wait()
            .map(drop)
    };
    let log = open(directory)?;
    log.create_topic("topic", &TopicSpec::new(1).set("segment.bytes", 200))?;
    (0..4).try_for_each(|offset| append(&log, offset))?;
    drop(log);
    let log = open(directory)?;
    log.create_topic("other", &TopicSpec::new(2))?;
    log.alter_topic("other", &TopicChange::default())?;
    log.delete_topic("other")?;
    append(&log, 4).map(|()| log)
}

fn with_files(replaced: Option<(usize, &[u8])>) -> tempfile::TempDir {
    let directory = tempfile::tempdir().expect("a temporary directory");
    for (index, (name, bytes)) in FILES.iter().enumerate() {
        let other = replaced.filter(|(which, _)| *which == index);
        let bytes = other.map_or(&bytes[..], |(_, bytes)| bytes);
        fs::write(directory.path().join(name), bytes).expect("it can be written");
    }
    directory
}

fn file_seeds() -> Vec<Vec<u8>> {
    let seed = |(index, (_, bytes)): (u8, &(String, Vec<u8>))| [&[index], &bytes[..]].concat();
    (0..).zip(&*FILES).map(seed).collect()
}

/// The first byte chooses a file, and the rest takes its place. No record may come out changed,
/// and whatever stops a reader must be found by a check.
fn files(input: &[u8]) -> bool {
    let Some((which, bytes)) = input.split_first() else {
        return false;
    };
    let directory = with_files(Some((usize::from(*which) % FILES.len(), bytes)));
    let is_sound = EmbeddedLog::check(directory.path()).is_ok_and(|found| found.damage.is_empty());
    let read = open(directory.path()).and_then(|log| read_all(&log));
    assert!(read.is_ok() || !is_sound, "the check missed this: {read:?}");
    read.is_ok()
}

fn read_all(log: &EmbeddedLog) -> Result<()> {
    let partition = TopicPartition::new("topic", 0);
    let (offsets, mut expected) = (log.offsets(&partition)?, 0..);
    let mut reader = log.reader(&partition, offsets.start)?;
    while expected.start < offsets.end {
        let Poll::Ready(fetched) = reader.poll_fetch(100, Waker::noop()) else {
            panic!("the embedded log does not wait");
        };
        for batch in fetched?.batches {
            for (record, offset) in batch.records().zip(&mut expected) {
                assert_eq!(record?.value, Some(&value_at(offset)[..]));
            }
        }
    }
    Ok(())
}

fn journal_seeds() -> Vec<Vec<u8>> {
    let files = with_files(None);
    let directory = Directory::on_system(files.path(), false);
    let mut changes = Vec::new();
    let replayed = journal::replay(&directory, |change| {
        change.encode(&mut changes);
        Ok(())
    });
    replayed.expect("it is whole");
    vec![changes]
}

/// A journal's changes, as if their checksums held.
fn journal(input: &[u8]) -> bool {
    let (mut input, mut ledger) = (Bytes::copy_from_slice(input), Ledger::default());
    while !input.is_empty() {
        let applied = Change::decode(&mut input)
            .map(|change| change.apply(&mut ledger, &mut Effects::default()));
        if !matches!(applied, Some(Ok(()))) {
            return false;
        }
    }
    let snapshot = change::snapshot(&ledger);
    snapshot
        .iter()
        .for_each(|change| change.encode(&mut Vec::new()));
    true
}

#[test]
fn journal_changes() {
    fuzz(3000, journal_seeds(), journal);
}

#[test]
fn damaged_files() {
    fuzz(100, file_seeds(), files);
}

#[test]
fn a_segment_of_an_impossible_length_does_not_wrap_round() {
    let mut segment = Segment::new(0, 0, 0);
    segment.index.push((0, 10));
    segment.grow(1, u64::MAX, 0);
    segment.grow(2, 100, 0);
    assert_eq!(segment.len_bytes, u64::MAX);
}
