//! Sending and reading records from outside a topology.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use millbeck::log::{TopicPartition, TopicSpec};
use millbeck::*;

use crate::failures::numbers;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) fn runtime_with(topics: &[(&str, u32)]) -> Runtime {
    let runtime = Runtime::temporary(&RuntimeOptions::default()).unwrap();
    for &(name, partitions) in topics {
        runtime
            .log()
            .create_topic(name, &TopicSpec::new(partitions))
            .unwrap();
    }
    runtime
}

pub(crate) fn send(
    runtime: &Runtime,
    topic: &str,
    pairs: impl IntoIterator<Item = (i64, i64)>,
) -> Vec<Sent> {
    let records: Vec<_> = pairs
        .into_iter()
        .map(|(key, value)| Record::new(key, value, value))
        .collect();
    let sender = Sender::new(runtime.log(), "test").unwrap();
    sender
        .send_all(&numbers(topic), &records)
        .wait(TIMEOUT)
        .unwrap()
}

pub(crate) fn drain(consumer: &mut Consumer<i64, i64>) -> Vec<i64> {
    std::iter::from_fn(|| consumer.poll().unwrap())
        .map(|record| record.value)
        .collect()
}

#[test]
fn concurrent_senders_learn_where_their_records_are() {
    let runtime = runtime_with(&[("in", 3)]);
    let mut consumer = Consumer::new(runtime.log(), numbers("in")).unwrap();
    let sender = Sender::new(runtime.log(), "api").unwrap();
    let reader = std::thread::spawn(move || {
        let received = (0..210).map(|_| consumer.receive().wait(TIMEOUT).unwrap());
        received
            .map(|at| (at.record.value, at.partition.partition, at.offset))
            .collect::<BTreeSet<_>>()
    });
    let writers = [0, 1, 2, 3].map(|thread| {
        let sender = sender.clone();
        let send = move |value| {
            sender
                .send(&numbers("in"), &Record::new(value, value, 0))
                .wait(TIMEOUT)
                .unwrap()
        };
        std::thread::spawn(move || {
            (thread * 50..thread * 50 + 50)
                .map(send)
                .collect::<Vec<_>>()
        })
    });
    let mut sent: Vec<_> = writers
        .into_iter()
        .flat_map(|writer| writer.join().unwrap())
        .collect();
    sent.extend(send(&runtime, "in", (200..210).map(|value| (value, value))));
    let expected = (0..)
        .zip(sent)
        .map(|(value, at)| (value, at.partition, at.offset));
    assert_eq!(reader.join().unwrap(), expected.collect());
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn a_waiting_receive_is_woken_and_a_dropped_one_loses_nothing() {
    fn sendable<T: Send>(value: T) -> T {
        value
    }
    let runtime = runtime_with(&[("in", 2)]);
    let mut consumer = Consumer::new(runtime.log(), numbers("in")).unwrap();
    assert!(matches!(
        consumer.receive().wait(Duration::ZERO),
        Err(Error::TimedOut(_))
    ));
    let flag = Arc::new(Flag(AtomicBool::new(false)));
    let (mut receiving, waker) = (
        pin!(sendable(consumer.receive())),
        Waker::from(flag.clone()),
    );
    assert!(
        receiving
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
    );
    send(&runtime, "in", [(1, 5)]);
    assert!(flag.0.load(SeqCst));
    assert!(
        matches!(receiving.poll(&mut Context::from_waker(&waker)), Poll::Ready(Ok(at)) if at.record.value == 5)
    );
}

#[test]
fn a_named_position_moves_only_when_committed_and_survives_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    let open = || Runtime::open(directory.path(), &RuntimeOptions::default()).unwrap();
    let named =
        |runtime: &Runtime| Consumer::named(runtime.log(), "reader", numbers("in")).unwrap();
    let runtime = open();
    runtime
        .log()
        .create_topic("in", &TopicSpec::new(3))
        .unwrap();
    send(&runtime, "in", (0..6).map(|value| (value, value)));
    let mut consumer = named(&runtime);
    assert_eq!(runtime.log().positions("consumer:reader").unwrap().len(), 3);
    (0..2).for_each(|_| drop(consumer.poll().unwrap()));
    consumer.commit().wait(TIMEOUT).unwrap();
    assert_eq!(drain(&mut consumer), [2, 3, 4, 5]);
    drop((consumer, runtime));

    let runtime = open();
    let (earlier, mut consumer) = (named(&runtime), named(&runtime));
    for _ in 0..2 {
        assert!(
            earlier
                .commit()
                .wait(TIMEOUT)
                .unwrap_err()
                .to_string()
                .contains("fenced")
        );
    }
    assert_eq!(drain(&mut consumer), [2, 3, 4, 5]);
    consumer.forget().unwrap();
    assert_eq!(drain(&mut named(&runtime)).len(), 6);
}

#[test]
fn a_consumer_starts_at_the_end_or_at_an_offset() {
    let runtime = runtime_with(&[("in", 1)]);
    let (log, partition) = (runtime.log(), TopicPartition::new("in", 0));
    send(&runtime, "in", (0..3).map(|value| (0, value)));
    let mut consumer = Consumer::new(log, Source::from("in").start_at(StartAt::Latest)).unwrap();
    send(&runtime, "in", [(0, 3)]);
    assert_eq!(drain(&mut consumer), [3]);
    assert!(consumer.seek(log, &partition, 5).is_err());
    consumer.seek(log, &partition, 1).unwrap();
    assert_eq!(drain(&mut consumer), [1, 2, 3]);
    assert!(consumer.commit().wait(TIMEOUT).is_err());
}

#[test]
fn a_sender_makes_topics_and_outlives_a_failed_send() {
    let runtime = runtime_with(&[]);
    let sender = Sender::new(runtime.log(), "api").unwrap();
    let create = |partitions| {
        sender
            .create_topic("in", &TopicSpec::new(partitions))
            .wait(TIMEOUT)
    };
    assert_eq!(
        [create(1).ok(), create(1).ok(), create(2).ok()],
        [Some(true), Some(false), None]
    );
    let doomed = sender.send(&numbers("in"), &Record::new(1, 1, 0));
    runtime.delete_topic("in").unwrap();
    assert!(
        doomed
            .wait(TIMEOUT)
            .unwrap_err()
            .to_string()
            .contains("does not exist")
    );
    create(1).unwrap();
    sender
        .send_tombstone(&numbers("in"), 4, 9)
        .wait(TIMEOUT)
        .unwrap();
    let mut consumer = Consumer::<i64, Option<i64>>::new(runtime.log(), "in").unwrap();
    assert_eq!(consumer.poll().unwrap(), Some(Record::new(4, None, 9)));
}
