//! What every log must do. Each case starts with an empty topic, "topic", of two partitions.

use std::sync::Arc;
use std::task::Waker;

use millbeck_log::{EmbeddedLog, Error, Log, MemoryLog, Position, TopicSpec, Transaction};

use crate::administration::*;
use crate::support::*;

macro_rules! on_every_log {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::*;

            #[test]
            fn in_memory() {
                $case(with_topic(MemoryLog::new()));
            }

            #[test]
            fn embedded() {
                let directory = tempfile::tempdir().unwrap();
                $case(with_topic(EmbeddedLog::open(&directory).unwrap()));
            }
        }
    )*};
}

on_every_log!(
    topics_come_and_go,
    bad_names_and_settings_are_refused,
    a_commit_lands_whole,
    a_bad_commit_lands_nothing_and_fails_later_ones,
    joining_fences_the_earlier_member,
    deleting_a_group_fences_and_forgets,
    a_reader_starts_anywhere_and_keeps_to_its_budget,
    a_reader_is_woken_once_and_leaves_no_waker,
    a_reader_does_not_stray_into_a_topic_made_again,
    trims_move_the_start,
    a_topic_is_altered_and_keeps_its_records,
    a_time_is_found_at_the_first_record_to_reach_it,
    only_a_stopped_group_has_its_positions_set,
    concurrent_members_keep_their_order,
);

fn with_topic(log: impl Log + 'static) -> Arc<dyn Log> {
    log.create_topic("topic", &TopicSpec::new(2)).unwrap();
    Arc::new(log)
}

fn topics_come_and_go(log: Arc<dyn Log>) {
    let spec = TopicSpec::new(3)
        .set("cleanup.policy", "compact, delete")
        .set("retention.ms", -1);
    let longest = "a".repeat(249);
    let info = log.create_topic(&longest, &spec).unwrap();
    assert_eq!((info.partitions, &info.config), (3, &spec.config));
    assert_eq!(log.topic(&longest).unwrap(), Some(info));
    assert_eq!(log.topic_names().unwrap(), [&longest, "topic"]);
    assert_fails!(log.create_topic("topic", &spec), Error::TopicExists(_));

    append(&*log, "a=1");
    commit(&*log, "group", moving_to(1)).unwrap();
    let before = log.topic("topic").unwrap().unwrap();
    log.delete_topic("topic").unwrap();
    assert_eq!(log.topic("topic").unwrap(), None);
    assert!(log.positions("group").unwrap().is_empty());
    assert_fails!(log.delete_topic("topic"), Error::UnknownTopic(_));
    assert_ne!(log.create_topic("topic", &spec).unwrap().id, before.id);
    assert_eq!(log.offsets(&partition(0)).unwrap(), 0..0);
}

fn bad_names_and_settings_are_refused(log: Arc<dyn Log>) {
    for name in ["", ".", "..", "a/b", "a b", "é", &"a".repeat(250)] {
        assert_fails!(
            log.create_topic(name, &TopicSpec::new(1)),
            Error::InvalidTopicName { .. }
        );
    }
    for (name, value) in [
        ("cleanup.policy", ""),
        ("retention.ms", "-2"),
        ("segment.ms", "0"),
        ("segment.bytes", "1k"),
        ("min.cleanable.dirty.ratio", "NaN"),
        ("delete.retention.ms", "-1"),
        ("retention.bytes", "1"),
    ] {
        let outcome = log.create_topic("new", &TopicSpec::new(1).set(name, value));
        assert_fails!(outcome, Error::InvalidSetting { key, .. } if key == name);
    }
    assert_fails!(
        log.create_topic("new", &TopicSpec::new(0)),
        Error::InvalidSetting { .. }
    );
    assert_eq!(log.topic_names().unwrap(), ["topic"]);
}

fn a_commit_lands_whole(log: Arc<dyn Log>) {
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

fn a_bad_commit_lands_nothing_and_fails_later_ones(log: Arc<dyn Log>) {
    let mut wordy = moving_to(0);
    wordy.positions[0].1.metadata = vec![0; Position::MAX_METADATA_BYTES + 1];
    for (mut bad, cause) in [
        (writing(2, "a=1"), "topic-2 does not exist"),
        (trimming_to(2), "offset 2 is outside topic-0"),
        (moving_to(-1), "negative"),
        (wordy, "3064 bytes"),
    ] {
        bad.batches.insert(0, (partition(0), batch("a=1")));
        let member = log.writer(Some("group")).unwrap();
        for mut pending in [member.commit(bad), member.commit(writing(0, "b=2"))] {
            let error = pending.wait().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
    append(&*log, "c=3");
    assert_eq!(contents(&*log, 0).unwrap(), "0:c=3");
    assert!(log.positions("group").unwrap().is_empty());
}

fn joining_fences_the_earlier_member(log: Arc<dyn Log>) {
    let earlier = log.writer(Some("group")).unwrap();
    let mut in_flight = earlier.commit(writing(0, "a=1"));
    let later = log.writer(Some("group")).unwrap();
    let end = log.offsets(&partition(0)).unwrap().end;
    assert_eq!(in_flight.wait().is_ok(), end == 1);
    assert_fails!(
        earlier.commit(writing(0, "b=2")).wait(),
        Error::Fenced { .. }
    );
    assert_eq!(
        later.commit(writing(0, "c=3")).wait().unwrap().ends[&partition(0)],
        end + 1
    );
}

fn deleting_a_group_fences_and_forgets(log: Arc<dyn Log>) {
    let member = log.writer(Some("group")).unwrap();
    member.commit(moving_to(0)).wait().unwrap();
    commit(&*log, "other", moving_to(0)).unwrap();
    log.delete_group("group").unwrap();
    assert_fails!(member.commit(moving_to(0)).wait(), Error::Fenced { .. });
    assert!(log.positions("group").unwrap().is_empty());
    assert_eq!(log.positions("other").unwrap().len(), 1);
}

fn a_reader_starts_anywhere_and_keeps_to_its_budget(log: Arc<dyn Log>) {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut sized = || batch(&format!("a b={}", "x".repeat(1 << rng.u8(..18))));
    let written: Vec<_> = (0..200).map(|_| (partition(0), sized())).collect();
    let transaction = Transaction {
        batches: written.clone(),
        ..Transaction::default()
    };
    commit(&*log, "group", transaction).unwrap();
    for (from, max_bytes) in [
        (0, 0),
        (1, 1000),
        (151, 100_000),
        (300, usize::MAX),
        (399, 1),
    ] {
        let mut reader = log.reader(&partition(0), from).unwrap();
        let mut next = from / 2 * 2;
        while next < 400 {
            let fetched = fetch(&mut *reader, max_bytes, Waker::noop()).unwrap();
            let bytes: usize = fetched.batches.iter().map(|batch| batch.len_bytes()).sum();
            assert!(fetched.batches.len() == 1 || (1..=max_bytes).contains(&bytes));
            for batch in fetched.batches {
                assert_eq!(batch.base_offset(), next);
                assert!(batch.as_bytes()[8..] == written[next as usize / 2].1.as_bytes()[8..]);
                next += 2;
            }
            assert_eq!((fetched.next, fetched.end), (next, 400));
        }
    }
    assert_fails!(
        log.reader(&partition(0), 401),
        Error::OffsetOutOfRange { offset: 401, .. }
    );
}

fn a_reader_is_woken_once_and_leaves_no_waker(log: Arc<dyn Log>) {
    let (wakes, waker) = Wakes::new();
    let mut reader = log.reader(&partition(0), 0).unwrap();
    for _ in 0..5 {
        assert!(fetch(&mut *reader, 100, &waker).unwrap().batches.is_empty());
    }
    commit(&*log, "group", writing(1, "a=1")).unwrap();
    assert_eq!(wakes.count(), 0);
    append(&*log, "a=1");
    assert_eq!(wakes.count(), 1);
    assert_eq!(fetch(&mut *reader, 100, &waker).unwrap().batches.len(), 1);
    assert!(fetch(&mut *reader, 100, &waker).unwrap().batches.is_empty());
    drop((reader, waker));
    assert_eq!(Arc::strong_count(&wakes), 1);
}

fn a_reader_does_not_stray_into_a_topic_made_again(log: Arc<dyn Log>) {
    let (wakes, waker) = Wakes::new();
    let mut reader = log.reader(&partition(0), 0).unwrap();
    fetch(&mut *reader, 100, &waker).unwrap();
    log.delete_topic("topic").unwrap();
    assert_eq!(wakes.count(), 1);
    log.create_topic("topic", &TopicSpec::new(1)).unwrap();
    append(&*log, "a=1");
    assert_fails!(fetch(&mut *reader, 100, &waker), Error::UnknownTopic(_));
}

fn trims_move_the_start(log: Arc<dyn Log>) {
    append(&*log, "a=1 b=2");
    let mut overtaken = log.reader(&partition(0), 0).unwrap();
    commit(&*log, "reader", moving_to(0)).unwrap();
    let both = Transaction {
        trims: trimming_to(3).trims,
        ..writing(0, "c=3 d=4")
    };
    commit(&*log, "group", both).unwrap();
    commit(&*log, "group", trimming_to(1)).unwrap();
    assert_eq!(contents(&*log, 0).unwrap(), "3:d=4");
    let outcome = drain(&mut *overtaken, 0);
    assert_fails!(outcome, Error::OffsetOutOfRange { available, .. } if available == (3..4));

    let member = log.writer(Some("group")).unwrap();
    drop(member.commit(trimming_to(4)));
    member.commit(writing(0, "e=5")).wait().unwrap();
    assert_eq!(contents(&*log, 0).unwrap(), "4:e=5");
}

fn concurrent_members_keep_their_order(log: Arc<dyn Log>) {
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
