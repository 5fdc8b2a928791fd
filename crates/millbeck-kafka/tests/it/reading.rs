//! What a reader meets on Kafka and on no other log.

use std::fs::File;

use millbeck_brokers::{Cluster, shared};
use millbeck_log::{Error, Log, TopicPartition, TopicSpec, Transaction};

use crate::peers::{catch_up, fetch_until, new_topic, next_lines, numbered, read, write};
use crate::scene::{connect, eventually};

#[test]
#[ignore = "needs Kafka"]
fn no_reader_waits_for_a_held_fetch_or_misses_what_was_just_committed() {
    // Longer than the test's patience.
    let log = connect(shared(), &[("fetch.max.wait.ms", "600000")]);
    let mut readers = Vec::new();
    for partition in new_topic(&log, &TopicSpec::new(3)) {
        for _ in 0..2 {
            let mut reader = log.reader(&partition, 0).unwrap();
            assert_eq!(catch_up(&mut *reader).unwrap(), []);
            readers.push((partition.clone(), reader));
        }
    }
    for round in 0..12 {
        let (lines, pair) = (numbered(round..round + 2), round * 2 % 3 * 2);
        write(&log, &readers[pair].0, &lines);
        for (_, reader) in &mut readers[pair..pair + 2] {
            assert_eq!(next_lines(&mut **reader).unwrap(), lines);
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn all_is_read_through_buffers_that_cut_batches_off_or_are_smaller_than_one() {
    let log = connect(shared(), &[]);
    let (partitions, lines) = (new_topic(&log, &TopicSpec::new(3)), numbered(0..3000));
    for (partition, batch_bytes) in partitions.iter().zip(["1500", "10000", "1000000"]) {
        let writing = connect(shared(), &[("max.request.size", batch_bytes)]);
        write(&writing, partition, &lines);
    }
    log.limit_buffers(50_000);
    let starts = partitions
        .iter()
        .flat_map(|partition| [(partition, 0), (partition, 1234)]);
    let readers = Vec::from_iter(
        starts.map(|(partition, from)| (log.reader(partition, from).unwrap(), from)),
    );
    // Those that come later hold their buffers meanwhile.
    for (mut reader, from) in readers {
        let records = catch_up(&mut *reader).unwrap().into_iter();
        let wanted = records
            .filter(|(offset, _)| *offset >= from)
            .map(|(_, line)| line);
        assert!(wanted.eq(lines[from as usize..].iter().cloned()));
    }
}

#[test]
#[ignore = "needs Kafka"]
fn the_gaps_of_compaction_are_passed() {
    let log = connect(shared(), &[("max.partition.fetch.bytes", "1")]);
    let spec = TopicSpec::new(1)
        .set("cleanup.policy", "compact")
        .set("segment.ms", 1);
    let partition = &new_topic(&log, &spec.set("min.cleanable.dirty.ratio", 0))[0];
    let lines = |keys: &str| Vec::from_iter(keys.chars().map(|key| format!("1|{key}|v|")));
    // The first batch loses its head and its tail, and the second everything.
    for keys in ["abc", "d", "acd"] {
        write(&log, partition, &lines(keys));
    }
    eventually(|| {
        write(&log, partition, &["1700000000000|z|v|".to_owned()]);
        let mut found = read(&log, partition).unwrap();
        found.retain(|line| !line.contains('z'));
        found == lines("bacd")
    });
    let records = catch_up(&mut *log.reader(partition, 2).unwrap()).unwrap();
    let offsets = records
        .iter()
        .map(|(offset, _)| *offset)
        .filter(|&offset| offset >= 2);
    assert_eq!(Vec::from_iter(offsets.take(3)), [6, 7, 8]);
}

#[test]
#[ignore = "needs Kafka"]
fn an_offset_that_is_gone_or_yet_to_come_is_an_error_that_names_what_is_there() {
    let log = connect(shared(), &[]);
    let partition = &new_topic(&log, &TopicSpec::new(1))[0];
    write(&log, partition, &numbered(0..10));
    read(&log, partition).unwrap();
    let trims = vec![(partition.clone(), 6)];
    log.writer(None)
        .unwrap()
        .commit(Transaction {
            trims,
            ..Transaction::default()
        })
        .wait()
        .unwrap();
    eventually(|| log.offsets(partition).unwrap().start == 6);
    for from in [5, 12] {
        let error = catch_up(&mut *log.reader(partition, from).unwrap()).unwrap_err();
        assert!(
            matches!(&error, Error::OffsetOutOfRange { offset, available, .. } if *offset == from && *available == (6..11)),
            "{error}"
        );
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_topic_that_is_made_again_is_not_taken_for_the_old_one() {
    let (log, other) = (connect(shared(), &[]), connect(shared(), &[]));
    let partition = &new_topic(&log, &TopicSpec::new(1))[0];
    let mut reader = log.reader(partition, 0).unwrap();
    catch_up(&mut *reader).unwrap();
    other.delete_topic(&partition.topic).unwrap();
    other
        .create_topic(&partition.topic, &TopicSpec::new(1))
        .unwrap();
    write(&other, partition, &numbered(0..1));
    let outcome = fetch_until(&mut *reader, |fetched| !fetched.batches.is_empty());
    assert!(
        matches!(outcome, Err(Error::UnknownTopic(_))),
        "{outcome:?}"
    );
    assert_eq!(read(&log, partition).unwrap(), numbered(0..1));

    let beyond = TopicPartition::new(&*partition.topic, 1);
    assert!(matches!(
        read(&log, &beyond),
        Err(Error::UnknownPartition { .. })
    ));
}

#[test]
#[ignore = "needs Kafka"]
fn a_reader_outlasts_a_brokers_crash_unless_records_that_it_read_were_lost() {
    let cluster = Cluster::builder().start();
    let log = connect(&cluster.bootstrap(), &[]);
    // Or a marker, being so much newer than the records, would begin a second segment.
    let partitions = new_topic(&log, &TopicSpec::new(2).set("segment.ms", i64::MAX));
    let mut readers = Vec::from_iter(partitions.iter().map(|partition| {
        let mut reader = log.reader(partition, 0).unwrap();
        write(&log, partition, &numbered(0..10));
        write(&log, partition, &numbered(10..20));
        assert_eq!(next_lines(&mut *reader).unwrap(), numbered(0..20));
        reader
    }));
    cluster.kill(1);
    let segment = cluster
        .directory(1)
        .join(format!("data/{}/{:020}.log", partitions[1], 0));
    let segment = File::options().write(true).open(segment).unwrap();
    segment
        .set_len(segment.metadata().unwrap().len() * 3 / 4)
        .unwrap();
    cluster.restart(1);

    write(&log, &partitions[0], &numbered(20..30));
    assert_eq!(next_lines(&mut *readers[0]).unwrap(), numbered(20..30));
    let outcome = fetch_until(&mut *readers[1], |_| false);
    assert!(
        matches!(
            outcome,
            Err(Error::Truncated {
                offset: 22,
                lost_from: 11,
                ..
            })
        ),
        "{outcome:?}"
    );
}
