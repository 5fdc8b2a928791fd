//! Three brokers, each of which goes down in turn.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use millbeck_brokers::Cluster;
use millbeck_log::{Error, Log, Position, TopicSpec, Transaction};

use crate::contract::support::batch;
use crate::members::{join, spec};
use crate::peers::next_lines;
use crate::scene::{Scene, eventually};

/// So the leader of every partition changes, and so do both coordinators.
#[test]
#[ignore = "needs Kafka"]
fn every_commit_lands_once_while_brokers_stop_and_die() {
    let cluster = Cluster::builder()
        .brokers(3)
        .set("broker.heartbeat.interval.ms", 500)
        .set("broker.session.timeout.ms", 4000)
        .start();
    let scene = Scene::on(&cluster.bootstrap(), &TopicSpec::new(3));
    let (roll, _member) = join(&scene.log, "a", &spec(&scene.group, 1));
    roll.until("a");
    let mut readers = [0, 1, 2].map(|it| scene.log.reader(&scene.partition(it), 0).unwrap());
    let count = AtomicI64::new(0);
    let step = |number: i64| {
        let batches = (0..3).map(|it| (scene.partition(it), batch(&number.to_string())));
        Transaction {
            batches: batches.collect(),
            positions: vec![(scene.partition(0), Position::at(number + 1))],
            ..Transaction::default()
        }
    };
    std::thread::scope(|scope| {
        let faults = scope.spawn(|| {
            let some_commits = || {
                let before = count.load(SeqCst);
                eventually(|| count.load(SeqCst) > before + 5);
            };
            for (broker, end) in [
                (1, Cluster::kill as fn(&_, _)),
                (2, Cluster::stop),
                (3, Cluster::kill),
            ] {
                some_commits();
                end(&cluster, broker);
                some_commits();
                if broker < 3 {
                    cluster.restart(broker);
                }
            }
        });
        while !faults.is_finished() {
            match roll.writer().commit(step(count.load(SeqCst))).wait() {
                Ok(_) => drop(count.fetch_add(1, SeqCst)),
                Err(Error::Lost { .. }) => {
                    roll.until("a");
                    count.store(scene.position().unwrap_or(0), SeqCst);
                }
                Err(error) => panic!("{error}"),
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    });
    let count = count.into_inner();
    let expected = Vec::from_iter((0..count).map(|number| number.to_string())).join(" ");
    assert_eq!(scene.position(), Some(count));
    for partition in 0..3 {
        assert_eq!(scene.settled_keys(partition), expected);
        let lines = next_lines(&mut *readers[partition as usize]).unwrap();
        let keys = lines.iter().filter_map(|line| line.split('|').nth(1));
        let keys = keys.filter(|key| !key.starts_with("last-"));
        assert_eq!(Vec::from_iter(keys).join(" "), expected);
    }
}
