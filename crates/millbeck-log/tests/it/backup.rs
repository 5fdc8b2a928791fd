//! Copying an embedded log that is in use.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use millbeck_log::{EmbeddedLog, EmbeddedOptions, Error, Log, TopicChange, Transaction};

use crate::cleaning::{COMPACT, EAGER, Fixture};
use crate::support::*;

#[test]
fn a_backup_beside_a_writer_and_a_cleaner_is_of_one_moment() {
    let fixture = Fixture::new(&[COMPACT, EAGER, ("segment.bytes", "200")]);
    let two = TopicChange {
        partitions: Some(2),
        ..TopicChange::default()
    };
    fixture.log.alter_topic("topic", &two).unwrap();
    let write = |number: i64| {
        let record = format!("{}={number}", number % 7);
        let transaction = Transaction {
            batches: [0, 1].map(|it| (partition(it), batch(&record))).into(),
            ..moving_to(number + 1)
        };
        commit(&fixture.log, "group", transaction).unwrap();
        fixture.clock.advance(3);
    };
    (0..7).for_each(write);
    let is_done = AtomicBool::new(false);
    let copies = std::thread::scope(|scope| {
        scope.spawn(|| (7..).take_while(|_| !is_done.load(SeqCst)).for_each(write));
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                fixture.log.clean().unwrap();
            }
        });
        let copies = [(); 15].map(|()| {
            let acknowledged = fixture.log.offsets(&partition(0)).unwrap().end;
            let copy = tempfile::tempdir().unwrap();
            let outcome = EmbeddedLog::back_up(&fixture.directory, &copy);
            std::thread::sleep(std::time::Duration::from_millis(10));
            outcome.map(|_| (copy, acknowledged))
        });
        is_done.store(true, SeqCst);
        copies
    });
    for (copy, acknowledged) in copies.map(Result::unwrap) {
        let log = EmbeddedLog::open_with(&copy, EmbeddedOptions::new().durable(false)).unwrap();
        let end = log.positions("group").unwrap()[&partition(0)].offset;
        assert!(end >= acknowledged);
        let last = (end - 7..end).map(|number| format!("{number}:{}={number}", number % 7));
        let last = Vec::from_iter(last).join(" ");
        for number in [0, 1] {
            assert!(contents(&log, number).unwrap().ends_with(&last));
        }
    }
}

#[test]
fn segments_wait_for_whoever_has_pinned_the_directory() {
    let fixture = Fixture::new(&[]);
    append(&fixture.log, "a=1");
    let pin = std::fs::File::open(&fixture.directory).unwrap();
    pin.lock_shared().unwrap();
    commit(&fixture.log, "group", trimming_to(1)).unwrap();
    fixture.clean_after(0);
    assert_eq!(segment_files(fixture.directory.path()).len(), 1);
    pin.unlock().unwrap();
    fixture.clean_after(0);
    assert_eq!(segment_files(fixture.directory.path()).len(), 0);
}

#[test]
fn a_backup_overwrites_nothing_and_copies_no_damage() {
    let fixture = Fixture::new(&[]);
    append(&fixture.log, "a=1");
    let (fixture, copies) = (fixture.reopen(), tempfile::tempdir().unwrap());
    let back_up = |name| EmbeddedLog::back_up(&fixture.directory, copies.path().join(name));
    assert_eq!(back_up("first").unwrap().records, 1);
    assert!(
        back_up("first")
            .unwrap_err()
            .to_string()
            .contains("not empty")
    );
    assert_fails!(
        EmbeddedLog::back_up(&fixture.directory, &fixture.directory),
        Error::Locked { .. }
    );

    let segment = segment_files(fixture.directory.path()).remove(0);
    std::fs::write(&segment, vec![7; batch("a=1").len_bytes()]).unwrap();
    assert_fails!(back_up("second"), Error::Corrupt { file, .. } if file == segment);
    let unfinished = EmbeddedLog::open(copies.path().join("second")).unwrap_err();
    assert!(unfinished.to_string().contains("never finished"));
}
