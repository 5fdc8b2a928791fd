//! Groups of several members, on the memory log, and the embedded log's group of one.

use std::sync::{Arc, Mutex};

use millbeck_log::{
    Assignment, EmbeddedLog, Error, GroupSpec, Log, Member, MemoryLog, Participant, Receipt,
    Report, Result, TopicPartition, TopicSpec, Transaction, Writer,
};

use crate::support::batch;

/// Reports its name, and as the leader tells each member the names of all.
#[derive(Default)]
struct Roll {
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
        let all = Assignment {
            data: reports.concat(),
            ..Assignment::default()
        };
        vec![all; reports.len()]
    }

    fn assigned(&self, data: &[u8], writer: &Arc<dyn Writer>) {
        self.hear(&String::from_utf8_lossy(data));
        *self.writer.lock().unwrap() = Some(writer.clone());
    }

    fn lost(&self, _: Error) {
        self.hear("lost");
    }

    fn failed(&self, _: Error) {
        self.hear("failed");
    }
}

impl Roll {
    fn hear(&self, news: &str) {
        self.heard.lock().unwrap().push(news.to_owned());
    }

    fn news(&self) -> Vec<String> {
        std::mem::take(&mut self.heard.lock().unwrap())
    }

    fn writer(&self) -> Arc<dyn Writer> {
        self.writer.lock().unwrap().clone().unwrap()
    }
}

fn join_as(log: &dyn Log, name: &str, spec: &GroupSpec) -> (Arc<Roll>, Box<dyn Member>) {
    let roll = Arc::new(Roll {
        name: name.to_owned(),
        ..Roll::default()
    });
    (roll.clone(), log.join(spec, roll).unwrap())
}

fn join(log: &dyn Log, name: &str, process: u128) -> (Arc<Roll>, Box<dyn Member>) {
    join_as(log, name, &GroupSpec::new("g", process))
}

fn write(writer: &dyn Writer) -> Result<Receipt> {
    let batches = vec![(TopicPartition::new("t", 0), batch("a=1"))];
    let transaction = Transaction {
        batches,
        ..Transaction::default()
    };
    writer.commit(transaction).wait()
}

fn log() -> MemoryLog {
    let log = MemoryLog::new();
    log.create_topic("t", &TopicSpec::new(1)).unwrap();
    log
}

#[test]
fn members_come_and_go_while_a_writer_lasts() {
    let log = log();
    let (a, _a) = join(&log, "a", 1);
    let writer = a.writer();
    log.hold_groups(true);
    let (b, member) = join(&log, "b", 2);
    while log.step_groups() {
        write(&*writer).unwrap();
    }
    log.hold_groups(false);
    member.request_rebalance();
    member.leave();
    assert_eq!(a.news(), ["a", "ab", "ab", "a"]);
    assert_eq!(b.news(), ["ab", "ab"]);
    write(&*writer).unwrap();
    assert!(write(&*b.writer()).is_err());
}

#[test]
fn a_zombie_is_fenced_and_comes_back_with_a_new_writer() {
    let log = log();
    let ((a, _a), (b, _b)) = (join(&log, "a", 1), join(&log, "b", 2));
    let old = b.writer();
    log.freeze("g", 2, true);
    log.expire("g", 2);
    assert_eq!(a.news(), ["a", "ab", "a"]);
    assert!(matches!(write(&*old), Err(Error::Lost { .. })));
    log.freeze("g", 2, false);
    assert_eq!(b.news(), ["ab", "lost", "ab"]);
    assert!(matches!(write(&*old), Err(Error::Lost { .. })));
    write(&*b.writer()).unwrap();
}

#[test]
fn a_rebalance_waits_for_a_crashed_member_to_expire() {
    let log = log();
    drop(join(&log, "a", 1));
    let (b, _b) = join(&log, "b", 2);
    assert!(b.news().is_empty());
    log.expire("g", 1);
    assert_eq!(b.news(), ["b"]);
    assert_eq!(log.members("g"), [2]);
}

#[test]
fn a_static_member_gets_its_assignment_back_and_fences_its_double() {
    let log = log();
    let mut spec = GroupSpec::new("g", 1);
    spec.instance_id = Some("one".to_owned());
    let ((a, _a), (b, _b)) = (join_as(&log, "a", &spec), join(&log, "b", 2));
    spec.process_id = 3;
    let (again, _again) = join_as(&log, "c", &spec);
    assert_eq!(again.news(), ["ab"]);
    assert_eq!(b.news(), ["ab"]);
    assert_eq!(a.news(), ["a", "ab", "failed"]);
    assert!(matches!(write(&*a.writer()), Err(Error::Fenced { .. })));
}

#[test]
fn a_commit_in_doubt_ends_the_tenure() {
    for lands in [false, true] {
        let log = log();
        let (a, _a) = join(&log, "a", 1);
        log.doubt_next_commit("g", 1, lands);
        assert!(matches!(write(&*a.writer()), Err(Error::Lost { .. })));
        assert_eq!(a.news(), ["a", "lost", "a"]);
        let end = log.offsets(&TopicPartition::new("t", 0)).unwrap().end;
        assert_eq!(end, i64::from(lands));
    }
}

#[test]
fn the_embedded_log_has_groups_of_one() {
    let directory = tempfile::tempdir().unwrap();
    let log = EmbeddedLog::open(directory.path()).unwrap();
    log.create_topic("t", &TopicSpec::new(1)).unwrap();
    let ((a, _a), (b, member)) = (join(&log, "a", 1), join(&log, "b", 2));
    member.request_rebalance();
    assert_eq!(b.news(), ["b", "b"]);
    assert!(matches!(write(&*a.writer()), Err(Error::Fenced { .. })));
    write(&*b.writer()).unwrap();
}

#[test]
fn writers_without_a_group_fence_nobody_and_have_no_positions() {
    let log = log();
    let (first, second) = (log.writer(None).unwrap(), log.writer(None).unwrap());
    write(&*first).unwrap();
    let transaction = Transaction {
        positions: vec![(TopicPartition::new("t", 0), Default::default())],
        ..Transaction::default()
    };
    let refused = second.commit(transaction).wait();
    assert!(matches!(refused, Err(Error::InvalidPosition { .. })));
}
