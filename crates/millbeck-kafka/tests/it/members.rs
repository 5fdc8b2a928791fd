//! Groups of several members: rebalances, and the fencing of those that have been left behind.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use millbeck_log::{
    Assignment, Error, GroupSpec, Log, Member, Participant, Report, Transaction, Writer,
};

use crate::contract::support::assert_fails;
use crate::proxy::{Mishap, Proxy};
use crate::scene::{Scene, connect, eventually};

/// Reports its name, and as the leader tells each member the names of all.
#[derive(Default)]
pub(crate) struct Roll {
    name: String,
    heard: Mutex<Vec<String>>,
    writer: Mutex<Option<Arc<dyn Writer>>>,
}

impl Participant for Roll {
    fn report(&self) -> Report {
        Report {
            data: self.name.clone().into(),
            ..Report::default()
        }
    }

    fn assign(&self, reports: &[Vec<u8>]) -> Vec<Assignment> {
        let mut data = reports.concat();
        assert!(!data.contains(&b'!'), "as the test asks");
        data.sort_unstable();
        let partitions = Vec::new();
        vec![Assignment { partitions, data }; reports.len()]
    }

    fn assigned(&self, data: &[u8], writer: &Arc<dyn Writer>) {
        *self.writer.lock().unwrap() = Some(writer.clone());
        self.hear(String::from_utf8_lossy(data).into());
    }

    fn lost(&self, _: Error) {
        self.hear("lost".to_owned());
    }

    fn failed(&self, cause: Error) {
        self.hear(cause.to_string());
    }
}

impl Roll {
    fn hear(&self, news: String) {
        self.heard.lock().unwrap().push(news);
    }

    /// Waits for this, and returns all that has been heard since the last call.
    #[track_caller]
    pub(crate) fn until(&self, news: &str) -> Vec<String> {
        let is_it = |heard: &String| heard == news || heard.len() > 20 && heard.contains(news);
        eventually(|| self.heard.lock().unwrap().last().is_some_and(is_it));
        std::mem::take(&mut self.heard.lock().unwrap())
    }

    pub(crate) fn writer(&self) -> Arc<dyn Writer> {
        self.writer.lock().unwrap().clone().unwrap()
    }
}

/// The session outlasts the tests' patience, so no test passes by waiting one out.
pub(crate) fn spec(group: &str, process: u128) -> GroupSpec {
    let mut spec = GroupSpec::new(group, process);
    spec.session_timeout = Duration::from_secs(300);
    spec.heartbeat_interval = Duration::from_millis(50);
    spec
}

fn short_lived(group: &str, process: u128) -> GroupSpec {
    let mut spec = spec(group, process);
    spec.session_timeout = Duration::from_secs(4);
    spec
}

pub(crate) fn join(log: &dyn Log, name: &str, spec: &GroupSpec) -> (Arc<Roll>, Box<dyn Member>) {
    let roll = Arc::new(Roll {
        name: name.to_owned(),
        ..Roll::default()
    });
    (roll.clone(), log.join(spec, roll).unwrap())
}

#[test]
#[ignore = "needs Kafka"]
fn commits_go_on_while_members_come_and_go() {
    for exactly_once in [true, false] {
        let scene = Scene::new();
        let mut first = spec(&scene.group, 1);
        first.exactly_once = exactly_once;
        let (a, _a) = join(&scene.log, "a", &first);
        a.until("a");
        let (writer, mut keys) = (a.writer(), Vec::new());
        std::thread::scope(|scope| {
            let churn = scope.spawn(|| {
                for process in 2..6 {
                    let (b, member) = join(&scene.log, "b", &spec(&scene.group, process));
                    assert_eq!((a.until("ab"), b.until("ab").len()), (vec!["ab".into()], 1));
                    member.request_rebalance();
                    assert_eq!((a.until("ab"), b.until("ab").len()), (vec!["ab".into()], 1));
                    member.leave();
                    assert_eq!(a.until("a"), ["a"]);
                    assert_fails!(
                        b.writer().commit(scene.writing("b")).wait(),
                        Error::Lost { .. }
                    );
                }
            });
            while !churn.is_finished() {
                keys.push(keys.len().to_string());
                let step = scene.step(&keys[keys.len() - 1], keys.len() as i64);
                writer.commit(step).wait().unwrap();
            }
        });
        assert_eq!(scene.settled_keys(0), keys.join(" "));
        assert_eq!(scene.position(), Some(keys.len() as i64));
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_commit_that_a_rebalance_overtakes_lands_in_the_new_generation() {
    for proxy in [Proxy::new(), Proxy::with_transactions_v1()] {
        let scene = Scene::new();
        let (a, member) = join(&proxy.connect(&[]), "a", &spec(&scene.group, 1));
        a.until("a");
        proxy.hold(ApiKey::TxnOffsetCommit);
        let mut overtaken = a.writer().commit(scene.step("a", 1));
        proxy.wait_until_held(ApiKey::TxnOffsetCommit);
        member.request_rebalance();
        assert_eq!(a.until("a"), ["a"]);
        proxy.release(ApiKey::TxnOffsetCommit);
        overtaken.wait().unwrap();
        assert_eq!((&*scene.settled_keys(0), scene.position()), ("a", Some(1)));
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_zombie_cannot_commit_and_comes_back_with_a_new_writer() {
    for (proxy, has_positions) in [
        (Proxy::new(), true),
        (Proxy::with_transactions_v1(), true),
        (Proxy::new(), false),
    ] {
        let scene = Scene::new();
        let (a, _a) = join(&proxy.connect(&[]), "a", &short_lived(&scene.group, 1));
        a.until("a");
        let old = a.writer();
        proxy.hold(ApiKey::Heartbeat);
        let (b, _b) = join(&scene.log, "b", &spec(&scene.group, 2));
        b.until("b");

        proxy.hold(ApiKey::JoinGroup);
        let work = Transaction {
            positions: Vec::from_iter(scene.step("", 1).positions.pop().filter(|_| has_positions)),
            ..scene.writing("zombie")
        };
        let mut refused = old.commit(work);
        if !has_positions {
            eventually(|| scene.log.offsets(&scene.partition(0)).unwrap().end > 0);
            proxy.release(ApiKey::Heartbeat);
        }
        assert_fails!(refused.wait(), Error::Lost { .. });
        proxy.release(ApiKey::Heartbeat);
        proxy.release(ApiKey::JoinGroup);
        assert_eq!(a.until("ab"), ["lost", "ab"]);
        assert_fails!(old.commit(scene.step("late", 2)).wait(), Error::Lost { .. });
        assert_eq!(scene.position(), None);
        a.writer().commit(scene.step("back", 3)).wait().unwrap();
        assert_eq!(scene.settled_keys(0), "back");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_successor_ends_the_open_transaction_of_the_dead_and_of_no_other_group() {
    for proxy in [Proxy::new(), Proxy::with_transactions_v1()] {
        let (scene, mut other) = (Scene::new(), Scene::new());
        other.group = format!("{}-eu", scene.group);
        let log = proxy.connect(&[]);
        let (a, dying) = join(&log, "a", &short_lived(&scene.group, 1));
        let (neighbour, _neighbour) = join(&log, "n", &spec(&other.group, 1));
        a.until("a");
        neighbour.until("n");
        a.writer().commit(scene.step("a", 1)).wait().unwrap();
        proxy.hold(ApiKey::EndTxn);
        let mut spared = neighbour.writer().commit(other.step("n", 1));
        proxy.wait_until_held(ApiKey::EndTxn);
        drop(a.writer().commit(scene.step("open", 2)));
        eventually(|| proxy.held_count(ApiKey::EndTxn) == 2);
        drop(dying);

        let (b, _b) = join(&scene.log, "b", &spec(&scene.group, 2));
        b.until("b");
        assert_eq!((&*scene.settled_keys(0), scene.position()), ("a", Some(1)));
        proxy.release(ApiKey::EndTxn);
        spared.wait().unwrap();
        assert_eq!(scene.settled_keys(0), "a");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_commit_in_doubt_is_settled_before_the_next_tenure() {
    for lands in [false, true] {
        let (scene, proxy) = (Scene::new(), Proxy::new());
        let log = proxy.connect(&[
            ("request.timeout.ms", "3000"),
            ("delivery.timeout.ms", "3000"),
        ]);
        let (a, _a) = join(&log, "a", &spec(&scene.group, 1));
        a.until("a");
        if lands {
            proxy.after(0, ApiKey::EndTxn, Mishap::LostAnswers);
        }
        for _ in 0..100 {
            proxy.after(0, ApiKey::EndTxn, Mishap::LostRequest);
        }
        assert_fails!(
            a.writer().commit(scene.step("a", 1)).wait(),
            Error::Lost { .. }
        );
        assert_eq!(a.until("a"), ["lost", "a"]);
        assert_eq!(scene.position(), lands.then_some(1));
        assert_eq!(scene.settled_keys(0), if lands { "a" } else { "" });
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_process_that_restarts_takes_its_own_place_at_once() {
    let scene = Scene::new();
    let (a, crashing) = join(&scene.log, "a", &spec(&scene.group, 1));
    let (b, _b) = join(&scene.log, "b", &spec(&scene.group, 2));
    a.until("ab");
    b.until("ab");
    drop(crashing);
    let (again, _again) = join(&scene.log, "c", &spec(&scene.group, 1));
    assert_eq!(again.until("bc"), ["bc"]);
    assert_eq!(b.until("bc"), ["bc"]);
    assert_eq!(scene.log.member_count(&scene.group).unwrap(), 2);
    assert_fails!(
        scene.log.delete_group(&scene.group),
        Error::GroupInUse { .. }
    );
}

#[test]
#[ignore = "needs Kafka"]
fn a_static_member_gets_its_assignment_back_and_fences_its_double() {
    let scene = Scene::new();
    let mut one = spec(&scene.group, 1);
    one.instance_id = Some("one".to_owned());
    let (a, _a) = join(&scene.log, "a", &one);
    a.until("a");
    let (b, _b) = join(&scene.log, "b", &spec(&scene.group, 2));
    a.until("ab");
    b.until("ab");
    one.process_id = 3;
    let (again, _again) = join(&connect(&scene.bootstrap, &[]), "c", &one);
    assert_eq!(again.until("ab"), ["ab"]);
    a.until("was fenced");
    assert_fails!(
        a.writer().commit(scene.step("a", 1)).wait(),
        Error::Fenced { .. }
    );
    again.writer().commit(scene.step("c", 1)).wait().unwrap();
    assert!(b.heard.lock().unwrap().is_empty());
}

#[test]
#[ignore = "needs Kafka"]
fn at_least_once_uses_no_transaction_and_moves_no_position_before_its_records() {
    let (scene, proxy) = (Scene::new(), Proxy::new());
    let mut spec = spec(&scene.group, 1);
    spec.exactly_once = false;
    let (a, _a) = join(&proxy.connect(&[]), "a", &spec);
    a.until("a");
    proxy.hold(ApiKey::Produce);
    proxy.after(0, ApiKey::Produce, Mishap::LostAnswers);
    let mut pending = a.writer().commit(scene.step("a", 1));
    proxy.wait_until_held(ApiKey::Produce);
    assert_eq!(scene.position(), None);
    proxy.release(ApiKey::Produce);
    pending.wait().unwrap();
    assert_eq!((&*scene.visible_keys(0), scene.position()), ("a", Some(1)));
    assert_eq!(scene.log.offsets(&scene.partition(0)).unwrap(), 0..1);
    assert!(proxy.versions(ApiKey::EndTxn).is_empty());
}

#[test]
#[ignore = "needs Kafka"]
fn a_refused_commit_is_aborted_and_does_not_end_the_tenure() {
    let scene = Scene::new();
    let (a, member) = join(&scene.log, "a", &spec(&scene.group, 1));
    a.until("a");
    let mut bad = scene.step("a", 1);
    bad.positions[0].0 = scene.partition(1);
    assert_fails!(
        a.writer().commit(bad).wait(),
        Error::UnknownPartition { .. }
    );
    assert_eq!(scene.settled_keys(0), "");
    member.request_rebalance();
    assert_eq!(a.until("a"), ["a"]);
}

#[test]
#[ignore = "needs Kafka"]
fn a_panic_in_a_rebalance_ends_the_membership() {
    let scene = Scene::new();
    let (roll, _member) = join(&scene.log, "!", &spec(&scene.group, 1));
    roll.until("a rebalance panicked");
    eventually(|| scene.log.member_count(&scene.group).unwrap() == 0);
}
