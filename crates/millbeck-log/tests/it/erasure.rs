//! When the bytes of a record that is gone leave the embedded log's files.

use millbeck_log::{Log, TopicSpec};

use crate::cleaning::{COMPACT, Fixture};
use crate::support::*;

const MINUTE_MS: i64 = 60_000;
const DAY_MS: i64 = 24 * 60 * MINUTE_MS;
/// The fixture's own is far shorter than the default.
const USUAL_ROLL: (&str, &str) = ("segment.ms", "604800000");

fn holds(fixture: &Fixture, text: &str) -> bool {
    std::fs::read_dir(&fixture.directory).unwrap().any(|entry| {
        let bytes = std::fs::read(entry.unwrap().path()).unwrap();
        String::from_utf8_lossy(&bytes).contains(text)
    })
}

/// Lets the time pass, and then that for which the journal may keep a copy.
fn wait(fixture: &Fixture, wait_ms: i64) -> String {
    fixture.clean_after(wait_ms);
    fixture.clean_after(10 * MINUTE_MS)
}

#[test]
fn a_deleted_key_leaves_a_quiet_topic_however_little_of_it_is_dirty() {
    let fixture = Fixture::new(&[COMPACT, USUAL_ROLL]);
    append(
        &fixture.log,
        &format!("ballast={} alice=first", "x".repeat(5000)),
    );
    wait(&fixture, DAY_MS);
    append(&fixture.log, "alice=second alice");
    fixture.clean_after(DAY_MS - 1);
    assert!(holds(&fixture, "first") && holds(&fixture, "second"));
    wait(&fixture, 1);
    assert!(!holds(&fixture, "first") && !holds(&fixture, "second"));
    assert!(holds(&fixture, "alice"));
    wait(&fixture, DAY_MS);
    assert!(!holds(&fixture, "alice") && holds(&fixture, "ballast"));

    let files = segment_files(fixture.directory.path());
    wait(&fixture, 30 * DAY_MS);
    assert_eq!(
        segment_files(fixture.directory.path()),
        files,
        "it is at rest"
    );
}

#[test]
fn a_deleted_key_leaves_a_busy_topic_within_the_lag_and_twice_the_tombstones_retention() {
    let settings = [
        ("max.compaction.lag.ms", "5"),
        ("delete.retention.ms", "500"),
    ];
    let fixture = Fixture::new(&[COMPACT, settings[0], settings[1]]);
    let key = |round: usize| format!("<{round}>");
    for round in 0..300 {
        append(&fixture.log, &format!("{0}=value {0}", key(round)));
        fixture.clean_after(5);
        // One round each for the roll and for the journal.
        assert!(
            round < 202 || !holds(&fixture, &key(round - 202)),
            "{round}"
        );
        assert!(round < 99 || holds(&fixture, &key(round - 99)), "{round}");
    }
}

#[test]
fn a_reader_that_is_behind_holds_a_deletion_back() {
    let fixture = Fixture::new(&[COMPACT, USUAL_ROLL]);
    append(&fixture.log, "alice=secret alice");
    commit(&fixture.log, "group", moving_to(1)).unwrap();
    assert_eq!(wait(&fixture, 30 * DAY_MS), "0:alice=secret 1:alice");
    commit(&fixture.log, "group", moving_to(2)).unwrap();
    wait(&fixture, 0);
    assert!(!holds(&fixture, "secret"));
}

#[test]
fn trimmed_records_leave_a_segment_that_is_still_in_use() {
    for policy in ["delete", "compact,delete"] {
        let policy = ("cleanup.policy", policy);
        let fixture = Fixture::new(&[policy, USUAL_ROLL, ("retention.ms", "-1")]);
        append(&fixture.log, "a=first");
        append(&fixture.log, "b=second c=third d=fourth");
        commit(&fixture.log, "group", trimming_to(2)).unwrap();
        assert!(holds(&fixture, "first") && holds(&fixture, "second"));
        assert_eq!(wait(&fixture, DAY_MS), "2:c=third 3:d=fourth");
        assert!(!holds(&fixture, "first") && !holds(&fixture, "second"));

        let files = segment_files(fixture.directory.path());
        commit(&fixture.log, "group", trimming_to(3)).unwrap();
        wait(&fixture, 0);
        assert_eq!(
            segment_files(fixture.directory.path()),
            files,
            "not at each trim"
        );
        wait(&fixture, DAY_MS);
        assert!(!holds(&fixture, "third"));
        append(&fixture.log, "e=fifth");
        assert_eq!(wait(&fixture.reopen(), 0), "3:d=fourth 4:e=fifth");
    }
}

#[test]
fn the_journal_gives_up_its_copies_of_what_expired_or_was_dropped() {
    let fixture = Fixture::new(&[USUAL_ROLL, ("retention.ms", "1000")]);
    append(&fixture.log, "a=expired");
    wait(&fixture, 1001);
    assert!(!holds(&fixture, "expired"));

    append(&fixture.log, "a=dropped");
    fixture.log.delete_topic("topic").unwrap();
    (fixture.log.create_topic("topic", &TopicSpec::new(1))).unwrap();
    assert!(holds(&fixture, "dropped"));
    wait(&fixture, 0);
    assert!(!holds(&fixture, "dropped"));
}
