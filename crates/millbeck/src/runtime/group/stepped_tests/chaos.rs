//! Seeded faults at any step, under input that goes through a global table, a shuffle and two stores.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::cluster::{Cluster, GROUP};
use crate::{Builder, Emission, Settings, TimeWindows, Topology};

const PROCESSES: u128 = 4;
const GROUPS: i64 = 5;

/// The later version has one more filter, and a sub-topology that renumbers the others.
fn topology(is_later: bool) -> Topology {
    let builder = Builder::new();
    if is_later {
        builder.stream::<i64, i64>("spare").to("windows");
    }
    let groups = builder.global_table::<i64, i64>("groups");
    let mut input = builder.stream::<i64, i64>("in");
    if is_later {
        input = input.filter(|_, value| *value >= 0);
    }
    let grouped = input
        .join_global(&groups, |_, value| *value, |_, _, _, group| *group)
        .group_by(|_, group| *group);
    grouped.count().named("counts").to_stream().to("out");
    let windows = TimeWindows::tumbling(Duration::from_millis(10), Duration::ZERO);
    let counts = grouped.windowed_by(windows).count().named("windows");
    let counts = counts.to_stream();
    (counts.map(|key, count| (key.window.start * GROUPS + key.key, count))).to("windows");
    builder.build().unwrap()
}

fn disturb(cluster: &mut Cluster, settings: &Settings, random: &mut Rng) {
    let process = random.u128(0..PROCESSES);
    match (cluster.nodes.contains_key(&process), random.u32(0..8)) {
        (false, 0..2) => cluster.log.expire(GROUP, process),
        (false, _) => {
            let mut settings = settings.clone();
            if process == 0 {
                settings = settings.instance_id("static");
            }
            cluster.start(process, &topology(random.bool()), &settings);
        }
        (true, 0) => cluster.crash(process),
        (true, 1) => cluster.close(process),
        (true, 2) => cluster.log.expire(GROUP, process),
        (true, 3) => cluster.log.doubt_next_commit(GROUP, process, random.bool()),
        (true, 4) => {
            cluster.log.freeze(GROUP, process, true);
            cluster.log.expire(GROUP, process);
        }
        (true, _) => cluster.log.freeze(GROUP, process, false),
    }
}

/// Each update must be one more than the last, so no record is lost or counted twice.
fn last_counts(cluster: &Cluster, topic: &str) -> BTreeMap<i64, i64> {
    let mut counts = BTreeMap::new();
    for record in cluster.read::<i64, i64>(topic) {
        let last = counts.insert(record.key, record.value).unwrap_or(0);
        assert_eq!(record.value, last + 1, "key {} of {topic}", record.key);
    }
    counts
}

fn run(random: &mut Rng) {
    let mut cluster = Cluster::new(&["in", "spare", "groups", "out", "windows"]);
    cluster.send("groups", (0..20).map(|key| (key, key % GROUPS, 0)));
    let settings = Settings::new(GROUP)
        .emission(Emission::EveryUpdate)
        .idle_writer_delay(Duration::ZERO)
        .standby_replicas(random.u32(0..3))
        .acceptable_recovery_lag(random.u64(0..20))
        .state_cleanup_delay(Duration::from_millis(random.u64(0..5000)));
    let (mut counts, mut windows, mut time) = (BTreeMap::new(), BTreeMap::new(), 0);
    cluster.log.hold_groups(true);
    for _ in 0..2500 {
        let process = random.u128(0..PROCESSES);
        match random.u32(0..100) {
            0..2 => disturb(&mut cluster, &settings, random),
            2..6 => {
                let value = random.i64(0..20);
                time += random.i64(0..5);
                cluster.send("in", [(random.i64(..), value, time)]);
                *counts.entry(value % GROUPS).or_default() += 1;
                *windows
                    .entry(time / 10 * 10 * GROUPS + value % GROUPS)
                    .or_default() += 1;
            }
            6..12 => cluster.clock.advance(random.i64(0..200)),
            12..35 => _ = cluster.log.step_groups(),
            _ if cluster.nodes.contains_key(&process) => _ = cluster.step(process),
            _ => {}
        }
    }
    cluster.log.hold_groups(false);
    for process in 0..PROCESSES {
        if !cluster.nodes.contains_key(&process) {
            cluster.start(process, &topology(true), &settings);
        }
        cluster.log.freeze(GROUP, process, false);
    }
    cluster.run();
    assert_eq!(last_counts(&cluster, "out"), counts);
    assert_eq!(last_counts(&cluster, "windows"), windows);
}

#[test]
fn every_record_counts_once_whatever_happens() {
    let seeds = std::env::var("MILLBECK_SEEDS").map_or(25, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        run(&mut Rng::with_seed(seed));
    }
}
