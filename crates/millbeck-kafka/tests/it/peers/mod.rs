//! Other people's clients, and records as the lines that they take and print:
//! `TIMESTAMP|KEY|VALUE|NAME=VALUE,...`, in which `NULL` stands for null.

use std::process::Command;
use std::task::Poll;
use std::time::Instant;

use millbeck_brokers::{java, run, unique};
use millbeck_log::{
    BatchBuilder, Fetched, Headers, Log, Offset, Reader, RecordRef, Result, TopicPartition,
    TopicSpec, Transaction, current_thread_waker,
};

use crate::scene::PATIENCE;

pub(crate) fn java_peer(arguments: &[&str], input: &str) -> String {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/peers/Peer.java");
    run(java().arg(source).args(arguments), input)
}

pub(crate) fn kcat(bootstrap: &str, partition: &TopicPartition) -> Command {
    let mut command = Command::new("kcat");
    command.args(["-q", "-b", bootstrap, "-t", &partition.topic]);
    command.args(["-p", &partition.partition.to_string()]);
    command
}

pub(crate) fn new_topic(log: &dyn Log, spec: &TopicSpec) -> Vec<TopicPartition> {
    let name = unique("records");
    log.create_topic(&name, spec).unwrap();
    Vec::from_iter((0..spec.partitions).map(|index| TopicPartition::new(&*name, index)))
}

/// Commits the lines, in batches as large as the log's `max.request.size` allows.
pub(crate) fn write(log: &dyn Log, partition: &TopicPartition, lines: &[String]) {
    fn bytes(text: &str) -> Option<&[u8]> {
        (text != "NULL").then_some(text.as_bytes())
    }
    let (mut transaction, mut builder) = (Transaction::default(), BatchBuilder::new());
    for line in lines {
        let fields = Vec::from_iter(line.split('|'));
        let pairs = fields[3].split(',').filter_map(|pair| pair.split_once('='));
        let mut headers = Headers::default();
        pairs.for_each(|(name, value)| headers.push(name, bytes(value)));
        let (timestamp, key, value) = (fields[0].parse().unwrap(), fields[1], fields[2]);
        builder
            .push(timestamp, bytes(key), bytes(value), headers.as_raw())
            .unwrap();
    }
    transaction
        .batches
        .push((partition.clone(), builder.finish()));
    log.writer(None)
        .unwrap()
        .commit(transaction)
        .wait()
        .unwrap();
}

fn show(record: RecordRef<'_>) -> String {
    let text =
        |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or(b"NULL")).into_owned();
    let headers = record
        .headers
        .iter()
        .map(|(name, value)| format!("{name}={}", text(value)));
    let (key, value) = (text(record.key), text(record.value));
    format!(
        "{}|{key}|{value}|{}",
        record.timestamp,
        Vec::from_iter(headers).join(",")
    )
}

/// Polls again only when woken, so a lost wake-up fails the test.
pub(crate) fn fetch_until(
    reader: &mut dyn Reader,
    mut is_enough: impl FnMut(&Fetched) -> bool,
) -> Result<()> {
    let (waker, deadline) = (current_thread_waker(), Instant::now() + PATIENCE);
    loop {
        match reader.poll_fetch(100_000, &waker)? {
            Poll::Ready(fetched) if is_enough(&fetched) => return Ok(()),
            Poll::Ready(fetched) if !fetched.batches.is_empty() => continue,
            _ => std::thread::park_timeout(deadline.saturating_duration_since(Instant::now())),
        }
        assert!(Instant::now() < deadline, "the reader was not woken");
    }
}

/// The records that come before the reader says that it has caught up.
pub(crate) fn catch_up(reader: &mut dyn Reader) -> Result<Vec<(Offset, String)>> {
    let mut records = Vec::new();
    fetch_until(reader, |fetched| {
        let found = fetched.batches.iter().flat_map(|batch| batch.records());
        records.extend(
            found
                .map(Result::unwrap)
                .map(|record| (record.offset, show(record))),
        );
        assert!(!fetched.batches.is_empty() || fetched.next == fetched.end);
        fetched.batches.is_empty()
    })?;
    Ok(records)
}

pub(crate) fn next_lines(reader: &mut dyn Reader) -> Result<Vec<String>> {
    Ok(catch_up(reader)?
        .into_iter()
        .map(|(_, line)| line)
        .collect())
}

pub(crate) fn read(log: &dyn Log, partition: &TopicPartition) -> Result<Vec<String>> {
    next_lines(&mut *log.reader(partition, 0)?)
}

/// Lines of about 100 bytes.
pub(crate) fn numbered(numbers: std::ops::Range<usize>) -> Vec<String> {
    Vec::from_iter(numbers.map(|number| format!("{number}|k{number}|{number:0>90}|")))
}
