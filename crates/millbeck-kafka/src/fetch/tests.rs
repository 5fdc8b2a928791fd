//! The table and the session, with a made-up broker.

use std::task::Waker;
use std::time::Duration;

use kafka_protocol::messages::FetchResponse;
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use millbeck_log::{Offset, TopicPartition};

use super::chunk::Chunk;
use super::chunk::tests::plain;
use super::session::{Answer, Ends, Plan, Session};
use super::slot::{Route, Taken};
use super::table::{Key, Lane, Table};
use crate::KafkaConfig;
use crate::cluster::Leader;
use crate::net::Address;

const LONG: Duration = Duration::from_millis(500);

fn broker() -> Address {
    Address::parse("broker:1").unwrap()
}

fn table() -> Table {
    Table::new(KafkaConfig::new("broker:1").unwrap().fetch)
}

fn open(table: &mut Table, partition: u32, from: Offset) -> Key {
    let key = table.open(&TopicPartition::new("t", partition), from);
    let leader = Leader {
        broker: broker(),
        epoch: 0,
        topic_id: 7,
    };
    let ended = tokio::sync::oneshot::channel().0;
    table.route(&key, Route { leader, ended });
    key
}

/// Answers each partition with one batch of about `bytes`, if it is not at the stable end.
fn answer(
    table: &mut Table,
    lane: Lane,
    plan: &Plan,
    (stable, high_watermark): (Offset, Offset),
    bytes: usize,
) {
    let answers = plan.wanted.iter().map(|wanted| {
        let records = (wanted.ask.offset < stable).then(|| plain(wanted.ask.offset, bytes));
        let chunk = Chunk::new(records.unwrap_or_default().into(), vec![], 0).unwrap();
        Answer::Data(
            Ends {
                high_watermark,
                stable,
            },
            chunk,
        )
    });
    table.settle(&broker(), lane, plan, answers.collect());
}

fn round(table: &mut Table, ends: (Offset, Offset), bytes: usize) -> Option<Plan> {
    let plan = table.plan(&broker(), Lane::Main)?;
    answer(table, Lane::Main, &plan, ends, bytes);
    Some(plan)
}

fn drain(table: &mut Table, key: &Key) -> bool {
    loop {
        if let Taken::Nothing { is_caught_up } = table.take(key, Some(Waker::noop())) {
            return is_caught_up;
        }
    }
}

fn asked(plan: &Plan) -> Vec<(u32, Offset)> {
    let wanted = plan.wanted.iter();
    wanted
        .map(|wanted| (wanted.partition.partition, wanted.ask.offset))
        .collect()
}

#[test]
fn a_reader_catches_up_only_past_its_first_high_watermark_and_our_own_writes() {
    let table = &mut table();
    let key = open(table, 0, 0);
    assert!(!drain(table, &key));
    round(table, (0, 1), 1);
    assert!(!drain(table, &key));
    round(table, (1, 5), 1);
    assert!(
        drain(table, &key),
        "a later open transaction is not waited for"
    );
    table.expect(&key.0, 2);
    assert!(!drain(table, &key));
    round(table, (2, 5), 1);
    assert!(drain(table, &key));
}

#[test]
fn a_new_reader_goes_round_a_held_fetch_and_then_joins_it() {
    let table = &mut table();
    open(table, 0, 0);
    assert_eq!(round(table, (0, 0), 0).unwrap().wait, Duration::ZERO);
    let held = table.plan(&broker(), Lane::Main).unwrap();
    assert_eq!(held.wait, LONG);

    let key = open(table, 1, 0);
    let first = table.plan(&broker(), Lane::Spare).unwrap();
    assert_eq!((asked(&first), first.wait), (vec![(1, 0)], Duration::ZERO));
    answer(table, Lane::Spare, &first, (0, 0), 0);
    assert!(drain(table, &key));

    let second = table.plan(&broker(), Lane::Spare).unwrap();
    answer(table, Lane::Main, &held, (0, 0), 0);
    let meanwhile = table.plan(&broker(), Lane::Main).unwrap();
    assert!(second.wait < LONG && meanwhile.wait < LONG);
    answer(table, Lane::Spare, &second, (0, 0), 0);
    assert!(table.plan(&broker(), Lane::Spare).is_none());
    answer(table, Lane::Main, &meanwhile, (0, 0), 0);
    let both = round(table, (0, 0), 0).unwrap();
    assert_eq!((both.wanted.len(), both.wait), (2, LONG));
}

#[test]
fn readers_of_one_partition_take_turns_until_they_meet_and_then_share() {
    let table = &mut table();
    let keys = [open(table, 0, 0), open(table, 0, 2)];
    let offsets = Vec::from_iter(
        (0..5)
            .map(|_| round(table, (3, 3), 1).unwrap())
            .map(|plan| {
                assert_eq!(plan.wanted.len(), 1);
                (plan.wanted[0].ask.offset, plan.wanted[0].readers.len())
            }),
    );
    assert_eq!(offsets, [(0, 1), (2, 1), (1, 1), (3, 1), (2, 1)]);
    assert_eq!(round(table, (4, 4), 1).unwrap().wanted[0].readers.len(), 2);
    assert!(
        keys.iter()
            .all(|key| drain(table, key) && table.slot(key).offset == 4)
    );
}

#[test]
fn readers_that_are_not_polled_stay_within_the_limit_and_starve_no_other() {
    // Batches that are smaller than a reader's share, and batches that are far larger.
    for batch_bytes in [1000, 70_000] {
        let table = &mut table();
        table.limit_bytes = 1 << 18;
        let keys = Vec::from_iter((0..16).map(|partition| open(table, partition, 0)));
        while let Some(plan) = table.plan(&broker(), Lane::Main) {
            // As a broker does, with only the first batch allowed over the limits.
            let ends = Ends {
                high_watermark: 1000,
                stable: 1000,
            };
            let answers = plan.wanted.iter().enumerate().map(|(index, wanted)| {
                let fits = index == 0 || batch_bytes < wanted.ask.max_bytes;
                let records = if fits {
                    plain(wanted.ask.offset, batch_bytes)
                } else {
                    Vec::new()
                };
                let chunk = Chunk::new(records.clone().into(), vec![], records.len());
                Answer::Data(ends, chunk.unwrap())
            });
            table.settle(&broker(), Lane::Main, &plan, answers.collect());
        }
        let held_bytes: usize = keys.iter().map(|key| table.slot(key).held_bytes()).sum();
        assert!(
            (30_000..(1 << 18) + batch_bytes).contains(&held_bytes),
            "{held_bytes}"
        );
        drain(table, &keys[15]);
        let plan = table.plan(&broker(), Lane::Main).unwrap();
        assert_eq!(plan.wanted[0].partition, keys[15].0);
    }
}

#[test]
fn a_session_names_only_changes_and_remembers_the_ends() {
    let (table, mut session) = (&mut table(), Session::new(true));
    let keys = [open(table, 0, 0), open(table, 1, 0)];
    let response = |partitions: &[i32]| {
        let data = |&index| {
            PartitionData::default()
                .with_partition_index(index)
                .with_high_watermark(9)
        };
        let topic = FetchableTopicResponse::default()
            .with_topic_id(uuid::Uuid::from_u128(7))
            .with_partitions(partitions.iter().map(data).collect());
        FetchResponse::default()
            .with_session_id(42)
            .with_responses(vec![topic])
    };
    let mut exchange = |table: &mut Table, response: FetchResponse| {
        let plan = table.plan(&broker(), Lane::Main).unwrap();
        let request = session.request(&plan);
        let answers = session.answers(&plan, &response);
        let told = answers
            .iter()
            .filter(|it| matches!(it, Answer::Data(Ends { stable: 9, .. }, _)));
        let named: usize = request
            .topics
            .iter()
            .map(|topic| topic.partitions.len())
            .sum();
        let forgotten = request.forgotten_topics_data.len();
        let seen = (
            request.session_id,
            request.session_epoch,
            named,
            forgotten,
            told.count(),
        );
        table.settle(&broker(), Lane::Main, &plan, answers);
        seen
    };
    assert_eq!(exchange(table, response(&[0, 1])), (0, 0, 2, 0, 2));
    assert_eq!(exchange(table, response(&[])), (42, 1, 0, 0, 2));
    assert_eq!(
        exchange(table, response(&[]).with_throttle_time_ms(5)),
        (42, 2, 0, 0, 0)
    );
    table.close(&keys[1]);
    assert_eq!(
        exchange(table, response(&[]).with_session_id(0)),
        (42, 3, 0, 1, 1)
    );
    assert_eq!(exchange(table, response(&[0])), (0, 0, 1, 0, 1));
}
