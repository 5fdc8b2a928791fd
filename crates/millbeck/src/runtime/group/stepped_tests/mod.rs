//! What happens between instances, at moments that threads would leave to chance.

mod cluster;
mod queues;

use std::time::Duration;

use millbeck_log::{Log, Participant, TopicSpec};

use self::cluster::{Cluster, GROUP};
use crate::runtime::Survey;
use crate::runtime::group::Duty;
use crate::{
    Builder, Reach, Settings, Source, StartAt, State, StoreReader, StoreRef, TimeWindows, Topology,
    Warning,
};

fn counting() -> (Topology, StoreRef<i64, i64>) {
    let builder = Builder::new();
    let counts = builder.stream::<i64, i64>("in").group_by_key().count();
    let counts = counts.named("counts");
    counts.to_stream().to("out");
    let counts = counts.queryable();
    (builder.build().unwrap(), counts)
}

fn settings() -> Settings {
    Settings::new(GROUP)
        .acceptable_recovery_lag(0)
        .idle_writer_delay(Duration::ZERO)
}

/// Counts each of 40 keys once.
fn send_round(cluster: &Cluster) {
    cluster.send("in", (0..40).map(|key| (key, 0, 0)));
}

/// Processes that have run these rounds, and come to rest.
fn counted(processes: u128, rounds: usize, settings: &Settings) -> Cluster {
    let mut cluster = Cluster::new(&["in", "out"]);
    for process in 1..=processes {
        cluster.start(process, &counting().0, settings);
    }
    for _ in 0..rounds {
        cluster.run();
        send_round(&cluster);
    }
    cluster.run();
    cluster
}

fn assert_counted(cluster: &Cluster, rounds: i64) {
    let mut counts = [0; 40];
    for record in cluster.read::<i64, i64>("out") {
        let last = std::mem::replace(&mut counts[record.key as usize], record.value);
        assert!(last < record.value, "{record:?} after {last}");
    }
    assert_eq!(counts, [rounds; 40]);
}

#[test]
fn a_task_stays_until_its_warm_up_has_caught_up_and_then_moves_with_no_restore() {
    let mut cluster = counted(1, 5, &settings().max_warmup_replicas(1));
    cluster.start(2, &counting().0, &settings());
    send_round(&cluster);
    cluster.run_only(&[1]);
    assert_counted(&cluster, 6);
    assert_eq!(cluster.active(1).len(), 4);
    assert_eq!(cluster.metrics(2).standby_lag.len(), 1);

    cluster.run();
    assert_eq!([1, 2].map(|it| cluster.active(it).len()), [2, 2]);
    send_round(&cluster);
    cluster.run();
    assert_counted(&cluster, 7);
    for metrics in [1, 2].map(|it| cluster.metrics(it)) {
        assert_eq!((metrics.records_restored, metrics.lag.len()), (0, 2));
        assert!(metrics.standby_lag.is_empty());
    }
}

#[test]
fn tasks_commit_all_through_a_rebalance() {
    let mut cluster = counted(1, 1, &settings());
    cluster.log.hold_groups(true);
    cluster.start(2, &counting().0, &settings());
    let mut rounds = 1;
    while cluster.log.step_groups() {
        send_round(&cluster);
        rounds += 1;
        cluster.run_only(&[1]);
        assert_counted(&cluster, rounds);
    }
    assert!(rounds > 4);
}

#[test]
fn a_standby_takes_over_from_a_crash_with_only_the_tail_to_replay() {
    let mut cluster = counted(2, 5, &settings().standby_replicas(1));
    send_round(&cluster);
    cluster.run_only(&[1]);
    let tail = cluster.metrics(1).records_in / 6;
    cluster.crash(1);
    cluster.log.expire(GROUP, 1);
    cluster.run();
    assert_counted(&cluster, 6);
    assert_eq!(cluster.active(2).len(), 4);
    assert_eq!(cluster.metrics(2).records_restored, tail);
}

#[test]
fn a_zombie_commits_nothing_and_comes_back_by_itself() {
    let cluster = counted(2, 1, &settings());
    cluster.log.freeze(GROUP, 1, true);
    cluster.log.expire(GROUP, 1);
    send_round(&cluster);
    cluster.run_only(&[2]);
    cluster.run();
    assert_counted(&cluster, 2);
    let zombie = &cluster.nodes[&1].instance;
    assert_eq!(zombie.lifecycle.state(), State::Rebalancing);

    cluster.log.freeze(GROUP, 1, false);
    cluster.run();
    send_round(&cluster);
    cluster.run();
    assert_counted(&cluster, 3);
    assert_eq!(
        (cluster.active(1).len(), cluster.metrics(1).rejoins),
        (2, 1)
    );
    assert_eq!(zombie.lifecycle.state(), State::Running);
}

#[test]
fn a_zombie_does_not_take_its_successors_trims_for_lost_input() {
    let builder = Builder::new();
    let shuffled = builder.stream::<i64, i64>("in").group_by(|key, _| *key);
    shuffled.count().to_stream().to("out");
    let (topology, mut cluster) = (builder.build().unwrap(), Cluster::new(&["in", "out"]));
    cluster.start(1, &topology, &settings());
    cluster.run();
    cluster.log.freeze(GROUP, 1, true);
    cluster.log.expire(GROUP, 1);
    cluster.start(2, &topology, &settings());
    send_round(&cluster);
    cluster.run_only(&[2]);
    cluster.run();
    assert_eq!(cluster.metrics(1).rejoins, 1);
    assert_counted(&cluster, 1);
}

#[test]
fn after_a_commit_in_doubt_only_the_tail_is_replayed() {
    for lands in [false, true] {
        let mut cluster = counted(1, 5, &settings());
        cluster.close(1);
        cluster.start(1, &counting().0, &settings());
        cluster.run();
        cluster.log.doubt_next_commit(GROUP, 1, lands);
        send_round(&cluster);
        cluster.run();
        assert_counted(&cluster, 6);
        let metrics = cluster.metrics(1);
        assert_eq!(
            (metrics.rejoins, metrics.records_restored),
            (1, 40 * u64::from(lands))
        );
    }
}

#[test]
fn a_static_member_keeps_its_tasks_across_a_restart_and_another_does_not() {
    let mut cluster = counted(1, 1, &settings());
    let fixed = settings().instance_id("two");
    cluster.start(2, &counting().0, &fixed);
    cluster.run();
    let (tasks, rebalances) = (cluster.active(2), cluster.metrics(1).rebalances);
    cluster.close(2);
    cluster.run();
    cluster.start(2, &counting().0, &fixed);
    cluster.run();
    assert_eq!(
        (cluster.active(2), cluster.metrics(1).rebalances),
        (tasks, rebalances)
    );

    cluster.close(1);
    send_round(&cluster);
    cluster.run();
    assert_counted(&cluster, 2);
}

#[test]
fn a_static_member_that_comes_back_with_other_tasks_asks_again() {
    let fixed = settings().instance_id("one");
    let mut cluster = counted(1, 1, &fixed);
    cluster.close(1);
    // The count becomes the second sub-topology.
    let builder = Builder::new();
    builder
        .stream::<i64, i64>("out")
        .filter(|_, _| false)
        .to("out");
    let counts = builder.stream::<i64, i64>("in").group_by_key().count();
    counts.named("counts").to_stream().to("out");
    cluster.start(1, &builder.build().unwrap(), &fixed);
    send_round(&cluster);
    cluster.run();
    assert_counted(&cluster, 2);
}

#[test]
fn the_stores_of_a_task_that_has_gone_are_deleted_after_a_while() {
    let mut cluster = counted(1, 1, &settings());
    cluster.start(2, &counting().0, &settings());
    cluster.run();
    let gone = cluster.trees(1);
    assert_eq!(gone.len(), 2);
    cluster.clock.advance(600_000);
    cluster.run();
    // By now the tasks that stayed have had their first checkpoints.
    let kept = cluster.trees(1);
    assert_eq!(kept.len(), cluster.active(1).len());
    assert!(!kept.iter().any(|tree| gone.contains(tree)));
}

#[test]
fn a_standby_never_shows_part_of_a_commit() {
    let cluster = counted(2, 1, &settings().standby_replicas(1));
    // Far more than one batch of each changelog.
    cluster.send("in", (40..40_000).map(|key| (key, 0, 0)));
    let commits = |process| cluster.metrics(process).commit_latency.count;
    let before = commits(1);
    cluster.run_only(&[1]);
    let partitions: Vec<_> = cluster.active(1).iter().map(|it| it.partition).collect();
    let rows = |process| {
        let reach = Reach::default().standbys().partitions(partitions.clone());
        let reader = StoreReader::new(&cluster.nodes[&process], &counting().1, reach);
        reader.approximate_count().unwrap()
    };
    assert_eq!(commits(1), before + 1);
    cluster.step(2);
    cluster.step(2);
    assert!(cluster.metrics(2).standby_lag.values().all(|&lag| lag > 0));
    assert_eq!(rows(2), rows(1));
}

#[test]
fn an_instance_that_is_behind_holds_time_for_the_others() {
    let builder = Builder::new();
    let grouped = builder.stream::<i64, i64>("in").group_by(|_, value| *value);
    let windows = TimeWindows::tumbling(Duration::from_millis(10), Duration::ZERO);
    let counts = grouped.windowed_by(windows).count().to_stream();
    counts.map(|key, count| (key.key, count)).to("out");
    let (topology, mut cluster) = (builder.build().unwrap(), Cluster::new(&["in", "out"]));
    cluster.start(1, &topology, &settings());
    cluster.start(2, &topology, &settings());
    cluster.run();
    cluster.send("in", (0..1000).map(|time| (time, time % 7, time)));
    cluster.run_only(&[1]);
    assert!(!cluster.metrics(1).time_held_by.is_empty());
    cluster.close(2);
    cluster.run();
    let metrics = cluster.metrics(1);
    assert_eq!((metrics.records_in, metrics.dropped.len()), (1000, 0));
}

#[test]
fn a_pattern_takes_in_new_topics_that_fit_its_tasks() {
    let builder = Builder::new();
    let counts = builder.stream::<i64, i64>(Source::matching("in.*"));
    counts.group_by_key().count().to_stream().to("out");
    let (topology, mut cluster) = (builder.build().unwrap(), Cluster::new(&["in", "out"]));
    for process in [1, 2] {
        cluster.start(process, &topology, &settings().start_at(StartAt::Latest));
    }
    send_round(&cluster);
    cluster.run();
    for (topic, partitions) in [("in-late", 4), ("in-narrow", 2), ("other", 4)] {
        (cluster.log.create_topic(topic, &TopicSpec::new(partitions))).unwrap();
        cluster.send(topic, (0..40).map(|key| (key, 0, 0)));
    }
    for _ in 0..2 {
        cluster.clock.advance(10_000);
        cluster.run();
        assert_counted(&cluster, 2);
    }
    let metrics = cluster.metrics(1);
    assert_eq!(metrics.records_restored, 0);
    assert!(matches!(
        &metrics.warnings[..],
        [Warning::TopicNotRead { topic, .. }] if topic == "in-narrow"
    ));
}

#[test]
fn no_task_is_opened_on_a_changelog_that_was_made_again() {
    let cluster = counted(1, 1, &settings());
    let deployment = &cluster.nodes[&1].instance.deployment;
    let tasks = [(cluster.active(1)[0], Duty::Run)].into();
    let refusal = || Survey::take(&cluster.log, deployment, &tasks, 0).err();
    assert!(refusal().is_none());
    let changelog = "app-counts-changelog";
    cluster.log.delete_topic(changelog).unwrap();
    (cluster.log.create_topic(changelog, &TopicSpec::new(4))).unwrap();
    assert!(refusal().unwrap().to_string().contains("made again"));
}

#[test]
fn a_member_refuses_the_orders_of_a_later_release() {
    let cluster = counted(1, 0, &settings());
    let roster = &cluster.nodes[&1].instance.roster;
    let writer = cluster.log.writer(None).unwrap().into();
    roster.assigned(br#"{"version":3,"readable_by":2,"body":{}}"#, &writer);
    let refusal = roster.duties(0).err().unwrap().to_string();
    assert!(refusal.contains("it has version 3"), "{refusal}");
}
