//! Retention, trims and compaction in the embedded log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use millbeck_log::{EmbeddedLog, EmbeddedOptions, Error, Log, ManualClock, TopicSpec};
use tempfile::TempDir;

use crate::support::*;

pub(crate) struct Fixture {
    pub(crate) log: EmbeddedLog,
    pub(crate) clock: ManualClock,
    pub(crate) directory: TempDir,
}

impl Fixture {
    /// Segments roll after 10 ms, unless `settings` say otherwise.
    pub(crate) fn new(settings: &[(&str, &str)]) -> Self {
        // Far from the records' timestamps, which are 0.
        let fixture = Self::open(tempfile::tempdir().unwrap(), ManualClock::new(1 << 40));
        let spec = TopicSpec::new(1).set("segment.ms", 10);
        let spec = settings
            .iter()
            .fold(spec, |spec, &(key, value)| spec.set(key, value));
        fixture.log.create_topic("topic", &spec).unwrap();
        fixture
    }

    fn open(directory: TempDir, clock: ManualClock) -> Self {
        let options = EmbeddedOptions::new()
            .durable(false)
            .clock(Arc::new(clock.clone()));
        Self {
            log: EmbeddedLog::open_with(&directory, options).unwrap(),
            clock,
            directory,
        }
    }

    pub(crate) fn reopen(self) -> Self {
        drop(self.log);
        Self::open(self.directory, self.clock)
    }

    pub(crate) fn clean_after(&self, wait_ms: i64) -> String {
        self.clock.advance(wait_ms);
        self.log.clean().unwrap();
        contents(&self.log, 0).unwrap()
    }

    fn file_count(&self) -> usize {
        segment_files(self.directory.path()).len()
    }
}

pub(crate) const COMPACT: (&str, &str) = ("cleanup.policy", "compact");
pub(crate) const EAGER: (&str, &str) = ("min.cleanable.dirty.ratio", "0");

#[test]
fn retention_counts_from_the_time_of_appending() {
    let fixture = Fixture::new(&[("retention.ms", "100")]);
    append(&fixture.log, "a=1");
    assert_eq!(fixture.clean_after(50), "0:a=1");
    append(&fixture.log, "b=2");
    let fixture = fixture.reopen();
    assert_eq!(fixture.clean_after(50), "0:a=1 1:b=2");
    assert_eq!(fixture.clean_after(1), "1:b=2");
    assert_eq!(fixture.clean_after(50), "");
    assert_eq!(fixture.file_count(), 0);
    assert_eq!(fixture.reopen().log.offsets(&partition(0)).unwrap(), 2..2);
}

#[test]
fn some_topics_never_expire() {
    for setting in [("retention.ms", "-1"), COMPACT] {
        let fixture = Fixture::new(&[setting]);
        append(&fixture.log, "a=1");
        assert_eq!(fixture.clean_after(1 << 50), "0:a=1");
    }
}

#[test]
fn retention_spares_what_any_group_has_yet_to_read() {
    let fixture = Fixture::new(&[("retention.ms", "0"), ("segment.bytes", "1")]);
    ["a=1", "b=2 c=3", "d=4"]
        .into_iter()
        .for_each(|records| append(&fixture.log, records));
    commit(&fixture.log, "slow", moving_to(2)).unwrap();
    commit(&fixture.log, "fast", moving_to(3)).unwrap();
    assert_eq!(fixture.clean_after(1), "1:b=2 2:c=3 3:d=4");
    fixture.log.delete_group("slow").unwrap();
    assert_eq!(fixture.clean_after(1), "3:d=4");
}

#[test]
fn trims_free_whole_segments() {
    let fixture = Fixture::new(&[("segment.bytes", "1")]);
    ["a=1", "b=2 c=3", "d=4"]
        .into_iter()
        .for_each(|records| append(&fixture.log, records));
    assert_eq!(fixture.file_count(), 3);
    commit(&fixture.log, "group", trimming_to(2)).unwrap();
    assert_eq!(fixture.file_count(), 2);
}

#[test]
fn compaction_keeps_offsets_last_values_and_null_keys() {
    let fixture = Fixture::new(&[COMPACT, ("segment.bytes", "200")]);
    for records in ["a=1 =x b=1", "a=2 b=2", "c=1 =y", "b=3 a=3 b=4"] {
        append(&fixture.log, records);
    }
    let mut reader = fixture.log.reader(&partition(0), 0).unwrap();
    assert_eq!(fetch(&mut *reader, 1, Waker::noop()).unwrap().next, 3);
    assert_eq!(fixture.clean_after(10), "1:=x 5:c=1 6:=y 8:a=3 9:b=4");
    assert_eq!(drain(&mut *reader, 3).unwrap(), "5:c=1 6:=y 8:a=3 9:b=4");
    assert_eq!(fixture.log.offsets(&partition(0)).unwrap(), 0..10);
}

#[test]
fn compaction_waits_for_the_roll_and_the_dirty_ratio() {
    let fixture = Fixture::new(&[COMPACT, ("min.cleanable.dirty.ratio", "0.6")]);
    append(&fixture.log, "a=1 a=2");
    assert_eq!(fixture.clean_after(9), "0:a=1 1:a=2");
    assert_eq!(fixture.clean_after(1), "1:a=2");
    append(&fixture.log, "a=3");
    let fixture = fixture.reopen();
    assert_eq!(fixture.clean_after(10), "1:a=2 2:a=3");
    append(&fixture.log, "a=4");
    assert_eq!(fixture.clean_after(10), "3:a=4");
    assert_eq!(fixture.file_count(), 1);
}

#[test]
fn a_tombstone_stays_for_its_retention_however_often_it_is_compacted() {
    let fixture = Fixture::new(&[COMPACT, EAGER, ("delete.retention.ms", "100")]);
    append(&fixture.log, "a=1 a");
    assert_eq!(fixture.clean_after(1000), "1:a");
    append(&fixture.log, "b");
    let fixture = fixture.reopen();
    assert_eq!(fixture.clean_after(99), "1:a 2:b");
    assert_eq!(fixture.clean_after(1), "2:b");
    assert_eq!(fixture.clean_after(99), "");
    assert_eq!(fixture.file_count(), 0);
}

#[test]
fn a_tombstone_stays_until_each_open_reader_has_passed_it() {
    let fixture = Fixture::new(&[COMPACT, EAGER, ("delete.retention.ms", "0")]);
    for records in ["a=1", "a", "b=1"] {
        append(&fixture.log, records);
    }
    let [mut slow, closed] = [0, 0].map(|from| fixture.log.reader(&partition(0), from).unwrap());
    let mut read_on = || fetch(&mut *slow, 1, Waker::noop()).unwrap().next;
    assert_eq!(read_on(), 1);
    drop(closed);
    for _ in 0..2 {
        assert_eq!(fixture.clean_after(10), "1:a 2:b=1");
    }
    assert_eq!([read_on(), read_on(), read_on()], [2, 3, 3]);
    assert_eq!(fixture.clean_after(10), "2:b=1");
}

#[test]
fn compaction_spares_what_any_group_has_yet_to_read() {
    let fixture = Fixture::new(&[COMPACT, EAGER, ("delete.retention.ms", "0")]);
    append(&fixture.log, "a=1 a=2 b=1 b=2 a");
    commit(&fixture.log, "group", moving_to(2)).unwrap();
    for _ in 0..2 {
        assert_eq!(fixture.clean_after(10), "1:a=2 2:b=1 3:b=2 4:a");
    }
    commit(&fixture.log, "group", moving_to(5)).unwrap();
    assert_eq!(fixture.clean_after(10), "3:b=2 4:a");
    commit(&fixture.log, "late", moving_to(4)).unwrap();
    assert_eq!(fixture.clean_after(10), "3:b=2 4:a");
    fixture.log.delete_group("late").unwrap();
    assert_eq!(fixture.clean_after(10), "3:b=2");
}

#[test]
fn compacting_often_does_not_put_off_retention() {
    let fixture = Fixture::new(&[
        ("cleanup.policy", "compact,delete"),
        EAGER,
        ("retention.ms", "25"),
    ]);
    let mut left = String::new();
    for key in ["a", "b", "c", "d"] {
        append(&fixture.log, &format!("{key}=1 {key}=2"));
        left = fixture.clean_after(10);
    }
    assert_eq!(left, "5:c=2 7:d=2");
}

#[test]
fn compaction_stops_at_damage_and_loses_nothing() {
    let fixture = Fixture::new(&[COMPACT]);
    append(&fixture.log, "a=1 a=2");
    let files = segment_files(fixture.directory.path());
    std::fs::write(&files[0], vec![7; batch("a=1 a=2").len_bytes()]).unwrap();
    fixture.clock.advance(10);
    assert_fails!(fixture.log.clean(), Error::Corrupt { byte_offset: 0, .. });
    assert_eq!(segment_files(fixture.directory.path()), files);
}

#[test]
fn readers_and_commits_go_on_during_compaction() {
    let fixture = Fixture::new(&[COMPACT, EAGER, ("segment.bytes", "300")]);
    let table = || -> BTreeMap<String, String> {
        let pair = |record: &str| {
            let (offset, rest) = record.split_once(':').unwrap();
            let (key, value) = rest.split_once('=').unwrap();
            assert_eq!(offset, value);
            (key.to_owned(), value.to_owned())
        };
        contents(&fixture.log, 0)
            .unwrap()
            .split_whitespace()
            .map(pair)
            .collect()
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            (0..1000).for_each(|number| append(&fixture.log, &format!("{}={number}", number % 10)));
        });
        let cleaner = scope.spawn(|| (0..200).for_each(|_| fixture.log.clean().unwrap()));
        while !writer.is_finished() || !cleaner.is_finished() {
            let end = fixture.log.offsets(&partition(0)).unwrap().end;
            assert!(table().len() as i64 >= end.min(10));
        }
    });
    fixture.clean_after(10);
    assert_eq!(
        table(),
        (0..10)
            .map(|key| (key.to_string(), format!("99{key}")))
            .collect()
    );
}

#[test]
fn a_segment_that_is_being_trimmed_rolls_early() {
    let fixture = Fixture::new(&[]);
    append(&fixture.log, &format!("a={}", "x".repeat(16 << 20)));
    append(&fixture.log, "b=2");
    commit(&fixture.log, "group", trimming_to(1)).unwrap();
    assert_eq!(fixture.file_count(), 1);
    append(&fixture.log, "c=3");
    assert_eq!(fixture.file_count(), 2);
}
