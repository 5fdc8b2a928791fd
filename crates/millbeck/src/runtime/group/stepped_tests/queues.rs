//! Operators that keep rows in one store, and a queue of them in another.

use std::ops::ControlFlow;
use std::time::Duration;

use millbeck_log::{Log, TopicPartition, Transaction};

use super::cluster::{Cluster, GROUP};
use super::settings;
use crate::cursor::read_through;
use crate::{Builder, Guarantee, Settings, Suppress, TimeWindows, Topology};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

fn daily_counts(suppresses: bool) -> Topology {
    let builder = Builder::new();
    let days = TimeWindows::tumbling(Duration::from_millis(DAY_MS as u64), Duration::ZERO);
    let windowed = builder
        .stream::<i64, i64>("in")
        .group_by_key()
        .windowed_by(days);
    let counts = match suppresses {
        true => windowed.count().suppress(Suppress::until_window_closes()),
        false => windowed.emit_final().count(),
    };
    let counts = counts.named("finals").to_stream();
    counts.map(|key, count| (key.key, count)).to("out");
    builder.build().unwrap()
}

fn at_least_once() -> Settings {
    settings().guarantee(Guarantee::AtLeastOnce)
}

/// It has counted one record, and crashed. Returns the partitions of the last operator's changelogs.
fn with_an_open_window(suppresses: bool) -> (Cluster, Vec<TopicPartition>) {
    let mut cluster = Cluster::new(&["in", "out"]);
    cluster.start(1, &daily_counts(suppresses), &at_least_once());
    cluster.send("in", [(7, 0, 5)]);
    cluster.run();
    cluster.crash(1);
    cluster.log.expire(GROUP, 1);
    let topics = cluster.log.topic_names().unwrap().into_iter();
    let written: Vec<_> = topics
        .filter(|topic| topic.starts_with("app-finals"))
        .flat_map(|topic| (0..4).map(move |index| TopicPartition::new(&*topic, index)))
        .filter(|partition| cluster.log.offsets(partition).unwrap().end > 0)
        .collect();
    assert_eq!(written.len(), 2, "{written:?}");
    (cluster, written)
}

#[test]
fn no_changelog_record_is_stamped_later_than_the_input() {
    for suppresses in [false, true] {
        let (cluster, changelogs) = with_an_open_window(suppresses);
        for changelog in changelogs {
            let _all = read_through(&cluster.log, &changelog, |raw| {
                assert!(raw.timestamp <= 5, "{} in {changelog}", raw.timestamp);
                ControlFlow::Continue(())
            })
            .unwrap();
        }
    }
}

/// The results, if one changelog's part of a commit has not landed and these times come next.
fn results_after_a_torn_commit(suppresses: bool, lost: usize, times: &[i64]) -> usize {
    let (mut cluster, changelogs) = with_an_open_window(suppresses);
    let end = cluster.log.offsets(&changelogs[lost]).unwrap().end;
    let loss = Transaction {
        trims: vec![(changelogs[lost].clone(), end)],
        ..Transaction::default()
    };
    (cluster.log.writer(None).unwrap().commit(loss).wait()).unwrap();
    cluster.start(2, &daily_counts(suppresses), &at_least_once());
    cluster.send("in", times.iter().map(|&time| (7, 0, time)));
    cluster.run();
    cluster.read::<i64, i64>("out").len()
}

#[test]
fn a_final_result_survives_a_commit_that_lands_in_one_changelog() {
    for (suppresses, lost) in [(false, 0), (false, 1), (true, 0), (true, 1)] {
        let results = |times| results_after_a_torn_commit(suppresses, lost, times);
        // The record comes again, as it does when the positions have not landed.
        assert_eq!(results(&[5, DAY_MS]), 1, "{suppresses} {lost}");
        assert_eq!(results(&[DAY_MS]), 0, "{suppresses} {lost}");
    }
}
