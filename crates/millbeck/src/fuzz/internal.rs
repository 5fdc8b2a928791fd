//! A fuzz target for all that an application reads back from the log: changelogs, repartition topics,
//! marks, its last topology, and the metadata of its positions.
//!
//! An input is a topic's number and a record, or else a position. It is written while the
//! application is down, which then restores all of its state and takes more input.

use std::ops::ControlFlow;
use std::time::Duration;

use millbeck_log::{BatchBuilder, Log, Position, RawHeaders, TopicPartition, Transaction};

use crate::cursor::read_through;
use crate::{
    Builder, JoinWindows, Result, SessionWindows, SlidingWindows, Suppress, TestDriver,
    TimeWindows, Topic,
};

const GROUP: &str = "test";
const POSITION: u8 = 0x80;
const SECOND: Duration = Duration::from_secs(1);

fn events() -> Topic<String, String> {
    Topic::new("events")
}

fn rows() -> Topic<String, Option<String>> {
    Topic::new("rows")
}

fn started() -> Result<TestDriver> {
    let (builder, out) = (Builder::new(), Topic::<String, String>::new("out"));
    let (events, rows) = (builder.stream(events()), builder.table(rows()));
    let shuffled = events.select_key(|_, value| value.clone());
    let (groups, keep_last) = (
        shuffled.group_by_key(),
        |_: &String, new: &String, old: &mut String| old.clone_from(new),
    );
    let tumbling = groups.windowed_by(TimeWindows::tumbling(SECOND, SECOND));
    let results = [
        tumbling
            .reduce(keep_last)
            .suppress(Suppress::until_window_closes()),
        groups
            .windowed_by(SessionWindows::new(SECOND, SECOND))
            .reduce(keep_last),
        groups
            .windowed_by(SlidingWindows::new(SECOND, SECOND))
            .reduce(keep_last),
    ];
    results
        .iter()
        .for_each(|table| table.to_stream().to(Topic::new("windows")));
    let windows = JoinWindows::new(SECOND, SECOND);
    events
        .outer_join(&shuffled, windows, |key, _, _| key.clone())
        .to(&out);
    let versions = rows.versioned(10 * SECOND);
    events
        .join_table(&versions, |_, _, row| row.clone())
        .to(&out);
    let last = groups.reduce(keep_last);
    let joined = rows.join_foreign(&last, |_, row| Some(row.clone()), |_, _, it| it.clone());
    joined.to_stream().to(Topic::new("joined"));

    let mut driver = TestDriver::options(&builder.build()?)
        .partitions(2)
        .start()?;
    send(&mut driver, [0, 500]).map(|()| driver)
}

fn send(driver: &mut TestDriver, times: [i64; 2]) -> Result<()> {
    for time in times {
        let record = crate::Record::new("a".to_owned(), "a".to_owned(), time);
        driver.enqueue(&events(), &record)?;
        driver.send(&rows(), record.key, Some(record.value), time)?;
    }
    Ok(())
}

/// Those that have records, in order.
fn partitions(log: &dyn Log) -> Result<Vec<TopicPartition>> {
    let mut found = Vec::new();
    for name in log.topic_names()? {
        for index in 0..log.topic(&name)?.map_or(0, |info| info.partitions) {
            let partition = TopicPartition::new(name.as_str(), index);
            found.extend((log.offsets(&partition)?.end > 0).then_some(partition));
        }
    }
    Ok(found)
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let gather = || -> Result<_> {
        let (log, mut seeds) = (started()?.abandoned_log(), Vec::new());
        let positions = log.positions(GROUP)?;
        for (number, partition) in (0..).zip(partitions(&*log)?) {
            let _all = read_through(&*log, &partition, |record| {
                let (key, value) = (
                    record.key.unwrap_or_default(),
                    record.value.unwrap_or_default(),
                );
                let (head, time) = ([number, key.len() as u8], record.timestamp.to_be_bytes());
                seeds.push([&head[..], &time, key, value].concat());
                ControlFlow::Continue(())
            })?;
            let metadata = positions
                .get(&partition)
                .map(|position| &position.metadata[..]);
            seeds.extend(metadata.map(|metadata| [&[POSITION | number], metadata].concat()));
        }
        Ok(seeds)
    };
    gather().expect("the application runs")
}

fn transaction(log: &dyn Log, input: &[u8]) -> Option<Transaction> {
    let (partitions, mut transaction) = (partitions(log).ok()?, Transaction::default());
    let (number, rest) = input.split_first()?;
    let partition = partitions.get(usize::from(number & !POSITION))?.clone();
    if number & POSITION != 0 {
        let offset = log.offsets(&partition).ok()?.end;
        let metadata = rest.to_vec();
        transaction
            .positions
            .push((partition, Position { offset, metadata }));
        return Some(transaction);
    }
    let ([key_length, time @ ..], rest) = rest.split_first_chunk::<9>()?;
    let (key, value) = rest.split_at_checked(usize::from(*key_length))?;
    let (mut builder, value) = (
        BatchBuilder::new(),
        Some(value).filter(|value| !value.is_empty()),
    );
    builder
        .push(
            i64::from_be_bytes(*time),
            Some(key),
            value,
            RawHeaders::NONE,
        )
        .ok()?;
    transaction.batches.push((partition, builder.finish()));
    Some(transaction)
}

pub(super) fn run(input: &[u8]) -> bool {
    let mut driver = started().expect("the application runs");
    let log = driver.abandoned_log();
    let Some(transaction) = transaction(&*log, input) else {
        return false;
    };
    let written = log
        .writer(Some(GROUP))
        .and_then(|writer| writer.commit(transaction).wait());
    written.is_ok()
        && driver.lose_state_and_recover().is_ok()
        && send(&mut driver, [900, 20_000]).is_ok()
}
