//! What every log must do for its operator. The cases are run with those of the contract.

use std::sync::Arc;

use millbeck_log::{
    Assignment, BatchBuilder, Error, GroupSpec, Log, Participant, Position, RawHeaders, Report,
    TopicChange, Transaction, Writer,
};

use super::support::*;

pub(crate) fn change(partitions: Option<u32>, config: &[(&str, Option<&str>)]) -> TopicChange {
    let owned = |&(key, value): &(&str, Option<&str>)| (key.to_owned(), value.map(str::to_owned));
    let config = config.iter().map(owned).collect();
    TopicChange { partitions, config }
}

pub(crate) fn a_topic_is_altered_and_keeps_its_records(log: Arc<dyn Log>) {
    append(&*log, "a=1");
    let before = log.topic("topic").unwrap().unwrap();
    let both = [("retention.ms", Some("-1")), ("segment.ms", Some("9000"))];
    log.alter_topic("topic", &change(Some(3), &both)).unwrap();
    log.alter_topic("topic", &change(None, &[("segment.ms", None)]))
        .unwrap();
    commit(&*log, "writer", writing(2, "b=2")).unwrap();

    for bad in [
        change(Some(2), &[]),
        change(None, &[("retention.ms", Some("soon"))]),
    ] {
        assert!(log.alter_topic("topic", &bad).is_err(), "{bad:?}");
    }
    assert_fails!(
        log.alter_topic("missing", &change(Some(3), &[])),
        Error::UnknownTopic(_)
    );
    let after = log.topic("topic").unwrap().unwrap();
    assert_eq!((after.id, after.partitions), (before.id, 3));
    assert_eq!(after.setting("retention.ms"), Some("-1"));
    assert!(!after.config.contains_key("segment.ms"));
    assert_eq!(contents(&*log, 0).unwrap(), "0:a=1");
    assert_eq!(contents(&*log, 2).unwrap(), "0:b=2");
}

pub(crate) fn a_time_is_found_at_the_first_record_to_reach_it(log: Arc<dyn Log>) {
    log.alter_topic("topic", &change(None, &[("retention.ms", Some("-1"))]))
        .unwrap();
    assert_eq!(log.offset_at_time(&partition(0), 0).unwrap(), 0);
    let mut builder = BatchBuilder::new();
    for timestamp in [10, 30, 20, 40] {
        builder
            .push(timestamp, None, Some(b"value"), RawHeaders::NONE)
            .unwrap();
    }
    let transaction = Transaction {
        batches: vec![(partition(0), builder.finish())],
        ..Transaction::default()
    };
    commit(&*log, "writer", transaction).unwrap();
    let found = [0, 10, 20, 31].map(|time| log.offset_at_time(&partition(0), time).unwrap());
    assert_eq!(found, [0, 0, 1, 3]);
    assert!(log.offset_at_time(&partition(0), 41).unwrap() >= 4);
}

struct Bystander;

impl Participant for Bystander {
    fn report(&self) -> Report {
        Report::default()
    }

    fn assign(&self, reports: &[Vec<u8>]) -> Vec<Assignment> {
        vec![Assignment::default(); reports.len()]
    }

    fn assigned(&self, _: &[u8], _: &Arc<dyn Writer>) {}

    fn lost(&self, _: Error) {}

    fn failed(&self, _: Error) {}
}

pub(crate) fn only_a_stopped_group_has_its_positions_set(log: Arc<dyn Log>) {
    append(&*log, "a=1 b=2");
    let moved = |offset| vec![(partition(0), Position::at(offset))];
    log.set_positions("group", moved(1)).unwrap();
    assert!(log.group_names().unwrap().contains(&"group".to_owned()));
    assert_eq!(log.member_count("group").unwrap(), 0);

    let spec = GroupSpec::new("group", 1);
    let member = log.join(&spec, Arc::new(Bystander)).unwrap();
    soon(&*log, || log.member_count("group").unwrap() == 1);
    assert_fails!(
        log.set_positions("group", moved(2)),
        Error::GroupInUse { .. }
    );
    assert_eq!(Vec::from_iter(log.positions("group").unwrap()), moved(1));

    member.leave();
    drop(member);
    log.set_positions("group", moved(0)).unwrap();
    assert_eq!(Vec::from_iter(log.positions("group").unwrap()), moved(0));
    log.delete_group("group").unwrap();
    assert!(!log.group_names().unwrap().contains(&"group".to_owned()));
}
