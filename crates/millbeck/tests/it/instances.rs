//! Several runtimes, each with its threads, that share one log and one application.

use std::sync::Arc;
use std::time::Duration;

use millbeck::log::{Log, MemoryLog, TopicSpec};
use millbeck::*;

use crate::support::produce;

struct Instance {
    application: Application,
    runtime: Runtime,
    _directory: tempfile::TempDir,
}

const KEYS: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];

fn counting() -> (Topology, StoreRef<String, i64>) {
    let builder = Builder::new();
    let stream = builder.stream::<String, i64>("in");
    let checked = stream.filter(|key, _| key != "poison" || panic!("poisoned"));
    let counts = checked.group_by_key().count().named("counts").queryable();
    (builder.build().unwrap(), counts)
}

fn log() -> MemoryLog {
    let log = MemoryLog::new();
    log.create_topic("in", &TopicSpec::new(4)).unwrap();
    log
}

fn start(log: &MemoryLog, server: &str, standbys: u32) -> Instance {
    let directory = tempfile::tempdir().unwrap();
    let options = RuntimeOptions::default().threads(2.try_into().unwrap());
    let runtime = Runtime::on(Arc::new(log.clone()), directory.path(), &options).unwrap();
    let settings = Settings::new("app").application_server(server);
    let application = runtime.start(&counting().0, settings.standby_replicas(standbys));
    Instance {
        application: application.unwrap(),
        runtime,
        _directory: directory,
    }
}

fn eventually(is_so: impl Fn() -> bool) {
    for _ in 0..6000 {
        if is_so() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("it never came about");
}

impl Instance {
    fn partitions(&self) -> Vec<u32> {
        let all = self.application.locate_all(&counting().1).unwrap();
        let is_own = |it: &&Location| it.active.as_ref().is_some_and(|owner| owner.is_local);
        all.iter().filter(is_own).map(|it| it.partition).collect()
    }
}

/// Two instances with two tasks each, which have counted each key once.
fn pair(log: &MemoryLog, standbys: u32) -> [Instance; 2] {
    let pair = ["one", "two"].map(|server| start(log, server, standbys));
    eventually(|| pair.iter().all(|it| it.partitions().len() == 2));
    produce(&pair[0].runtime, "in", &KEYS);
    pair.iter().for_each(|it| it.runtime.settle().unwrap());
    pair
}

#[test]
fn a_key_is_answered_by_its_owner_and_on_request_by_its_standby() {
    let (pair, counts) = (pair(&log(), 1), counting().1);
    let application = &pair[0].application;
    let stale = application.store_with(&counts, Reach::default().standbys());
    let mut elsewhere = 0;
    for (key, count) in KEYS
        .map(|key| (key, Some(1)))
        .into_iter()
        .chain([("z", None)])
    {
        let key = key.to_owned();
        let location = application.locate(&counts, &key).unwrap();
        let (owner, standby) = (location.active.unwrap(), &location.standbys[0]);
        assert_eq!((standby.is_local, standby.lag), (!owner.is_local, Some(0)));
        assert_eq!(stale.value(&key).unwrap(), count);
        let answer = application.store(&counts).value(&key);
        if owner.is_local {
            assert_eq!(answer.unwrap(), count);
        } else {
            elsewhere += 1;
            let partition = location.partition;
            assert_eq!(
                answer.unwrap_err().to_string(),
                format!(
                    "partition {partition} of `counts` is not in this instance; ask the one at two"
                )
            );
            assert_eq!(
                pair[1].application.store(&counts).value(&key).unwrap(),
                count
            );
        }
    }
    assert!((1..KEYS.len()).contains(&elsewhere));
}

#[test]
fn a_scan_is_whole_or_says_which_part_it_wants() {
    let (pair, counts) = (pair(&log(), 0), counting().1);
    let whole: Result<Vec<_>> = pair[0].application.store(&counts).scan().collect();
    assert!(matches!(whole, Err(Error::Elsewhere { .. })));
    let part = |instance: &Instance| {
        let reach = Reach::default().partitions(instance.partitions());
        let rows = instance.application.store_with(&counts, reach).scan();
        rows.map(Result::unwrap).count()
    };
    assert_eq!(pair.iter().map(part).sum::<usize>(), KEYS.len());
}

#[test]
fn settling_waits_for_the_other_instance() {
    let [one, two] = pair(&log(), 0);
    two.application.pause().unwrap();
    produce(&one.runtime, "in", &KEYS);
    std::thread::scope(|scope| {
        let settling = scope.spawn(|| one.runtime.settle());
        std::thread::sleep(Duration::from_millis(100));
        assert!(!settling.is_finished());
        two.application.resume();
    });
    let lags = Admin::new(one.runtime.log(), "app").inputs().unwrap();
    assert!(lags.iter().all(|input| input.lag() == 0));
}

#[test]
fn an_instance_that_closes_hands_its_tasks_over() {
    let [one, two] = pair(&log(), 1);
    produce(&one.runtime, "in", &KEYS);
    two.application.stop().unwrap();
    let closed = two.application.store(&counting().1).approximate_count();
    assert!(matches!(closed, Err(Error::Closed)));
    one.runtime.settle().unwrap();
    let rows = one.application.store(&counting().1).scan();
    assert_eq!(rows.count(), KEYS.len());
    let counts = one.application.store(&counting().1);
    assert_eq!(
        KEYS.map(|key| counts.value(&key.to_owned()).unwrap()),
        [Some(2); 12]
    );
}

#[test]
fn an_instance_that_fails_does_not_sit_on_its_tasks() {
    let log = log();
    let one = start(&log, "one", 0);
    produce(&one.runtime, "in", &["poison"]);
    one.runtime.settle().unwrap_err();
    eventually(|| log.members("app").is_empty());
}

#[test]
fn settings_that_could_not_work_are_refused() {
    let runtime = start(&log(), "one", 0).runtime;
    let settings = || Settings::new("other");
    for (settings, cause) in [
        (settings().max_warmup_replicas(0), "max.warmup.replicas"),
        (
            settings().session_timeout(Duration::ZERO),
            "heartbeat interval",
        ),
        (settings().instance_id(""), "group.instance.id"),
    ] {
        let refusal = runtime.start(&counting().0, settings).err().unwrap();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}
