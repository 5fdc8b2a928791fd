//! What every log must do. Each case starts with an empty topic, "topic", of two partitions.
//!
//! `millbeck-kafka` compiles this file too, and runs the cases on a broker that has other topics.

use std::sync::Arc;
use std::task::Waker;

use millbeck_log::{Error, Log, Position, RecordRef, TopicSpec, Transaction};

use super::support::*;

/// Hands the list of cases to a macro that makes tests of them.
macro_rules! with_every_case {
    ($make_tests:ident) => {
        $make_tests!(
            contract::topics_come_and_go,
            contract::bad_names_and_settings_are_refused,
            contract::a_commit_lands_whole,
            contract::a_bad_commit_lands_nothing_and_fails_later_ones,
            contract::joining_fences_the_earlier_member,
            contract::deleting_a_group_fences_and_forgets,
            contract::a_reader_starts_anywhere_and_keeps_to_its_budget,
            contract::a_reader_is_woken_once_and_leaves_no_waker,
            contract::a_reader_does_not_stray_into_a_topic_made_again,
            contract::trims_move_the_start,
            administration::a_topic_is_altered_and_keeps_its_records,
            administration::a_time_is_found_at_the_first_record_to_reach_it,
            administration::only_a_stopped_group_has_its_positions_set,
            contract::concurrent_members_keep_their_order,
        );
    };
}

pub(crate) use with_every_case;

pub(crate) fn topics_come_and_go(log: Arc<dyn Log>) {
    let spec = TopicSpec::new(3)
        .set("cleanup.policy", "compact,delete")
        .set("retention.ms", -1);
    let longest = "a".repeat(249);
    let info = log.create_topic(&longest, &spec).unwrap();
    assert_eq!((info.partitions, &info.config), (3, &spec.config));
    assert_eq!(log.topic(&longest).unwrap(), Some(info));
    let mut names = log.topic_names().unwrap();
    names.retain(|name| !log.is_remote() || *name == longest || name == "topic");
    assert_eq!(names, [&longest, "topic"]);
    assert_fails!(log.create_topic("topic", &spec), Error::TopicExists(_));

    append(&*log, "a=1");
    commit(&*log, "group", moving_to(1)).unwrap();
    let before = log.topic("topic").unwrap().unwrap();
    log.delete_topic("topic").unwrap();
    assert_eq!(log.topic("topic").unwrap(), None);
    soon(&*log, || log.positions("group").unwrap().is_empty());
    assert_fails!(log.delete_topic("topic"), Error::UnknownTopic(_));
    assert_ne!(log.create_topic("topic", &spec).unwrap().id, before.id);
    assert_eq!(log.offsets(&partition(0)).unwrap(), 0..0);
}

pub(crate) fn bad_names_and_settings_are_refused(log: Arc<dyn Log>) {
    for name in ["", ".", "..", "a/b", "a b", "é", &"a".repeat(250)] {
        assert_fails!(
            log.create_topic(name, &TopicSpec::new(1)),
            Error::InvalidTopicName { .. }
        );
    }
    for (name, value) in [
        ("cleanup.policy", "tidy"),
        ("retention.ms", "-2"),
        ("segment.ms", "0"),
        ("segment.bytes", "1k"),
        ("min.cleanable.dirty.ratio", "2"),
        ("delete.retention.ms", "-1"),
        ("retention.days", "1"),
    ] {
        let outcome = log.create_topic("new", &TopicSpec::new(1).set(name, value));
        match outcome.unwrap_err() {
            Error::InvalidSetting { key, .. } => assert_eq!(key, name),
            Error::Refused { reason, .. } if log.is_remote() => assert!(reason.contains(name)),
            other => panic!("{other}"),
        }
    }
    assert_fails!(
        log.create_topic("new", &TopicSpec::new(0)),
        Error::InvalidSetting { .. }
    );
    assert_eq!(log.topic("new").unwrap(), None);
}

pub(crate) fn a_commit_lands_whole(log: Arc<dyn Log>) {
    let batches = [(0, "a=1 b"), (1, "=2"), (0, ""), (0, "c=3")];
    let batches = batches
        .map(|(number, records)| (partition(number), batch(records)))
        .into();
    let receipt = commit(
        &*log,
        "group",
        Transaction {
            batches,
            ..moving_to(2)
        },
    )
    .unwrap();
    assert_eq!(receipt.ends, [(partition(0), 3), (partition(1), 1)].into());
    assert_eq!(contents(&*log, 0).unwrap(), "0:a=1 1:b 2:c=3");
    assert_eq!(contents(&*log, 1).unwrap(), "0:=2");
    assert_eq!(
        Vec::from_iter(log.positions("group").unwrap()),
        moving_to(2).positions
    );
    assert!(
        commit(&*log, "group", Transaction::default())
            .unwrap()
            .ends
            .is_empty()
    );
}

pub(crate) fn a_bad_commit_lands_nothing_and_fails_later_ones(log: Arc<dyn Log>) {
    let mut wordy = moving_to(0);
    wordy.positions[0].1.metadata = vec![0; Position::MAX_METADATA_BYTES + 1];
    let mut cases = vec![
        (writing(2, "a=1"), "topic-2 does not exist"),
        (moving_to(-1), "negative"),
        (wordy, "3064 bytes"),
    ];
    // A cluster trims after the commit.
    if !log.is_remote() {
        cases.push((trimming_to(2), "offset 2 is outside topic-0"));
    }
    for (mut bad, cause) in cases {
        bad.batches.insert(0, (partition(0), batch("a=1")));
        let member = log.writer(Some("group")).unwrap();
        for mut pending in [member.commit(bad), member.commit(writing(0, "b=2"))] {
            let error = pending.wait().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
    append(&*log, "c=3");
    assert_eq!(records(&*log, 0), "c=3");
    assert!(log.positions("group").unwrap().is_empty());
}

pub(crate) fn joining_fences_the_earlier_member(log: Arc<dyn Log>) {
    let earlier = log.writer(Some("group")).unwrap();
    let mut in_flight = earlier.commit(writing(0, "a=1"));
    let later = log.writer(Some("group")).unwrap();
    let landed = records(&*log, 0);
    assert_eq!(in_flight.wait().is_ok(), landed == "a=1");
    assert_fails!(
        earlier.commit(writing(0, "b=2")).wait(),
        Error::Fenced { .. }
    );
    let end = later.commit(writing(0, "c=3")).wait().unwrap().ends[&partition(0)];
    assert!(
        contents(&*log, 0)
            .unwrap()
            .ends_with(&format!("{}:c=3", end - 1))
    );
    assert_eq!(records(&*log, 0), format!("{landed} c=3").trim());
}

pub(crate) fn deleting_a_group_fences_and_forgets(log: Arc<dyn Log>) {
    let member = log.writer(Some("group")).unwrap();
    member.commit(moving_to(0)).wait().unwrap();
    commit(&*log, "other", moving_to(0)).unwrap();
    log.delete_group("group").unwrap();
    assert_fails!(member.commit(moving_to(0)).wait(), Error::Fenced { .. });
    assert!(log.positions("group").unwrap().is_empty());
    assert_eq!(log.positions("other").unwrap().len(), 1);
}

pub(crate) fn a_reader_starts_anywhere_and_keeps_to_its_budget(log: Arc<dyn Log>) {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut sized = || batch(&format!("a b={}", "x".repeat(1 << rng.u8(..18))));
    let written: Vec<_> = (0..200).map(|_| (partition(0), sized())).collect();
    let transaction = Transaction {
        batches: written.clone(),
        ..Transaction::default()
    };
    commit(&*log, "group", transaction).unwrap();
    let end = 400 + i64::from(log.is_remote());
    for (from, max_bytes) in [
        (0, 0),
        (1, 1000),
        (151, 100_000),
        (300, usize::MAX),
        (399, 1),
    ] {
        let mut reader = log.reader(&partition(0), from).unwrap();
        let mut next = from;
        while next < 400 {
            let fetched = fetch(&mut *reader, max_bytes, Waker::noop()).unwrap();
            let bytes: usize = fetched.batches.iter().map(|batch| batch.len_bytes()).sum();
            assert!(fetched.batches.len() == 1 || (1..=max_bytes).contains(&bytes));
            for batch in fetched.batches {
                assert!(
                    batch.base_offset() == next || (next == from && batch.base_offset() < from)
                );
                for record in batch.records().skip((next - batch.base_offset()) as usize) {
                    let record = record.unwrap();
                    let expected = written[next as usize / 2]
                        .1
                        .records()
                        .nth(next as usize % 2);
                    assert!(
                        record
                            == RecordRef {
                                offset: next,
                                ..expected.unwrap().unwrap()
                            }
                    );
                    next += 1;
                }
            }
            assert!(fetched.next == next || (next == 400 && fetched.next == end));
            assert_eq!(fetched.end, end);
        }
    }
    let beyond = log.reader(&partition(0), 402);
    assert_fails!(
        beyond.and_then(|mut reader| fetch(&mut *reader, 1, Waker::noop())),
        Error::OffsetOutOfRange { offset: 402, .. }
    );
}

pub(crate) fn a_reader_is_woken_once_and_leaves_no_waker(log: Arc<dyn Log>) {
    let (wakes, waker) = Wakes::new();
    let mut reader = log.reader(&partition(0), 0).unwrap();
    for _ in 0..5 {
        assert!(fetch(&mut *reader, 100, &waker).unwrap().batches.is_empty());
    }
    // A cluster's reader is also woken by its first answer.
    let before = if log.is_remote() { wakes.count() } else { 0 };
    commit(&*log, "group", writing(1, "a=1")).unwrap();
    assert_eq!(wakes.count(), before);
    append(&*log, "a=1");
    soon(&*log, || wakes.count() == before + 1);
    assert_eq!(fetch(&mut *reader, 100, &waker).unwrap().batches.len(), 1);
    assert!(fetch(&mut *reader, 100, &waker).unwrap().batches.is_empty());
    drop((reader, waker));
    soon(&*log, || Arc::strong_count(&wakes) == 1);
}

pub(crate) fn a_reader_does_not_stray_into_a_topic_made_again(log: Arc<dyn Log>) {
    let (wakes, waker) = Wakes::new();
    let mut reader = log.reader(&partition(0), 0).unwrap();
    fetch(&mut *reader, 100, &waker).unwrap();
    let before = wakes.count();
    log.delete_topic("topic").unwrap();
    soon(&*log, || wakes.count() == before + 1);
    log.create_topic("topic", &TopicSpec::new(1)).unwrap();
    append(&*log, "a=1");
    assert_fails!(fetch(&mut *reader, 100, &waker), Error::UnknownTopic(_));
}

pub(crate) fn trims_move_the_start(log: Arc<dyn Log>) {
    let start = || log.offsets(&partition(0)).unwrap().start;
    append(&*log, "a=1 b=2");
    let mut overtaken = log.reader(&partition(0), 0).unwrap();
    commit(&*log, "reader", moving_to(0)).unwrap();
    let after_c = 3 + i64::from(log.is_remote());
    let both = Transaction {
        trims: trimming_to(after_c).trims,
        ..writing(0, "c=3 d=4")
    };
    commit(&*log, "group", both).unwrap();
    soon(&*log, || start() == after_c);
    commit(&*log, "group", trimming_to(1)).unwrap();
    assert_eq!(contents(&*log, 0).unwrap(), format!("{after_c}:d=4"));
    // A cluster's reader may have fetched the records before they went.
    if log.is_remote() {
        overtaken = log.reader(&partition(0), 0).unwrap();
    }
    let (outcome, kept) = (
        drain(&mut *overtaken, 0),
        log.offsets(&partition(0)).unwrap(),
    );
    assert_fails!(outcome, Error::OffsetOutOfRange { available, .. } if available == kept);

    let member = log.writer(Some("group")).unwrap();
    drop(member.commit(trimming_to(after_c + 1)));
    member.commit(writing(0, "e=5")).wait().unwrap();
    soon(&*log, || start() == after_c + 1);
    assert_eq!(records(&*log, 0), "e=5");
}

pub(crate) fn concurrent_members_keep_their_order(log: Arc<dyn Log>) {
    let groups = ["a", "b", "c", "d"];
    std::thread::scope(|scope| {
        for group in groups {
            let member = log.writer(Some(group)).unwrap();
            scope.spawn(move || {
                for number in 0..25 {
                    member
                        .commit(writing(0, &format!("{group}={number}")))
                        .wait()
                        .unwrap();
                }
            });
        }
    });
    let all = contents(&*log, 0).unwrap();
    for group in groups {
        let marker = format!(":{group}=");
        let numbers = all
            .split(' ')
            .filter_map(|record| record.split_once(&marker)?.1.parse().ok());
        assert_eq!(numbers.collect::<Vec<u32>>(), Vec::from_iter(0..25));
    }
}
