//! Commits through a network that loses and delays things, under both transaction protocols.

use kafka_protocol::messages::ApiKey;
use millbeck_log::{Error, Log, TopicSpec, Transaction};

use crate::contract::support::{assert_fails, batch};
use crate::proxy::{Mishap, Proxy};
use crate::scene::{Scene, connect, is_kafka_3};

macro_rules! under_both_protocols {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::*;

            #[test]
            #[ignore = "needs Kafka"]
            fn v1() {
                $case(&Scene::new(), &Proxy::with_transactions_v1());
            }

            #[test]
            #[ignore = "needs Kafka"]
            fn newest() {
                $case(&Scene::new(), &Proxy::new());
            }
        }
    )*};
}

under_both_protocols!(
    whatever_is_lost_each_commit_lands_once,
    batches_whose_answers_are_lost_land_once_and_in_order,
    a_late_commit_request_does_not_end_the_next_transaction,
    a_late_batch_does_not_join_the_next_transaction,
    a_successor_aborts_what_is_open_and_fences_its_writer,
    a_successor_that_has_only_begun_fences_the_writer_too,
    a_commit_in_doubt_is_not_aborted,
);

#[test]
#[ignore = "needs Kafka"]
fn the_cluster_decides_the_protocol() {
    for (proxy, is_v2) in [
        (Proxy::new(), !is_kafka_3()),
        (Proxy::with_transactions_v1(), false),
    ] {
        let scene = Scene::new();
        let writer = proxy.connect(&[]).writer(Some(&scene.group)).unwrap();
        writer.commit(scene.step("a", 1)).wait().unwrap();
        let speaks = |api, version| proxy.versions(api) == [version];
        assert_eq!(speaks(ApiKey::Produce, 12), is_v2);
        assert_eq!(speaks(ApiKey::TxnOffsetCommit, 5), is_v2);
        assert_eq!(speaks(ApiKey::EndTxn, 5), is_v2);
        assert_eq!(speaks(ApiKey::AddPartitionsToTxn, 3), !is_v2);
        assert_eq!(speaks(ApiKey::AddOffsetsToTxn, 3), !is_v2);
    }
}

fn whatever_is_lost_each_commit_lands_once(scene: &Scene, proxy: &Proxy) {
    proxy.after(0, ApiKey::FindCoordinator, Mishap::LostRequest);
    proxy.after(0, ApiKey::InitProducerId, Mishap::LostAnswers);
    let writer = proxy.connect(&[]).writer(Some(&scene.group)).unwrap();
    let mut keys = Vec::new();
    for api in [ApiKey::Produce, ApiKey::TxnOffsetCommit, ApiKey::EndTxn] {
        for mishap in [Mishap::LostRequest, Mishap::LostAnswers] {
            proxy.after(0, api, mishap);
            keys.push(format!("{api:?}-{mishap:?}"));
            let step = scene.step(&keys[keys.len() - 1], keys.len() as i64);
            writer.commit(step).wait().unwrap();
            assert!(proxy.has_played_its_script());
        }
    }
    assert_eq!(scene.settled_keys(0), keys.join(" "));
    assert_eq!(scene.position(), Some(6));
}

fn batches_whose_answers_are_lost_land_once_and_in_order(scene: &Scene, proxy: &Proxy) {
    let writer = proxy.connect(&[]).writer(None).unwrap();
    for (spared, mishap) in [
        (2, Mishap::LostAnswers),
        (1, Mishap::LostAnswers),
        (7, Mishap::LostRequest),
    ] {
        proxy.after(spared, ApiKey::Produce, mishap);
    }
    let keys = Vec::from_iter((0..30).map(|key| key.to_string()));
    let large = |key| batch(&format!("{key}={}", "x".repeat(20_000)));
    let batches = keys.iter().map(|key| (scene.partition(0), large(key)));
    let transaction = Transaction {
        batches: batches.collect(),
        ..Transaction::default()
    };
    let receipt = writer.commit(transaction).wait().unwrap();
    assert!(proxy.has_played_its_script());
    assert_eq!(receipt.ends[&scene.partition(0)], 30);
    assert_eq!(scene.settled_keys(0), keys.join(" "));
}

/// Under the first protocol nothing in a request says which transaction it is for (KAFKA-17754).
fn a_late_commit_request_does_not_end_the_next_transaction(scene: &Scene, proxy: &Proxy) {
    let writer = proxy.connect(&[]).writer(Some(&scene.group)).unwrap();
    proxy.after(0, ApiKey::EndTxn, Mishap::Stray);
    writer.commit(scene.step("a", 1)).wait().unwrap();

    proxy.hold(ApiKey::TxnOffsetCommit);
    let _half_done = writer.commit(scene.step("b", 2));
    proxy.wait_until_held(ApiKey::TxnOffsetCommit);
    proxy.deliver_strays();
    scene.log.writer(Some(&scene.group)).unwrap();
    assert_eq!(scene.settled_keys(0), "a");
    assert_eq!(scene.position(), Some(1));
}

fn a_late_batch_does_not_join_the_next_transaction(scene: &Scene, proxy: &Proxy) {
    let writer = proxy.connect(&[]).writer(None).unwrap();
    proxy.after(0, ApiKey::Produce, Mishap::Stray);
    writer.commit(scene.writing("a")).wait().unwrap();

    proxy.hold(ApiKey::EndTxn);
    let mut next = writer.commit(scene.writing("b"));
    proxy.wait_until_held(ApiKey::EndTxn);
    proxy.deliver_strays();
    proxy.release(ApiKey::EndTxn);
    next.wait().unwrap();
    assert_eq!(scene.settled_keys(0), "a b");
}

fn a_successor_aborts_what_is_open_and_fences_its_writer(scene: &Scene, proxy: &Proxy) {
    let writer = proxy.connect(&[]).writer(Some(&scene.group)).unwrap();
    writer.commit(scene.step("a", 1)).wait().unwrap();
    proxy.hold(ApiKey::EndTxn);
    let mut open = writer.commit(scene.step("b", 2));
    proxy.wait_until_held(ApiKey::EndTxn);

    let successor = scene.log.writer(Some(&scene.group)).unwrap();
    assert_eq!(scene.position(), Some(1));
    proxy.release(ApiKey::EndTxn);
    assert_fails!(open.wait(), Error::Fenced { .. });
    assert_fails!(
        writer.commit(scene.writing("c")).wait(),
        Error::Fenced { .. }
    );
    successor.commit(scene.step("d", 3)).wait().unwrap();
    assert_eq!(scene.settled_keys(0), "a d");
}

/// Its first request aborts what is open, and only its second takes an epoch.
fn a_successor_that_has_only_begun_fences_the_writer_too(scene: &Scene, proxy: &Proxy) {
    let writer = proxy.connect(&[]).writer(Some(&scene.group)).unwrap();
    proxy.hold(ApiKey::EndTxn);
    let mut open = writer.commit(scene.step("a", 1));
    proxy.wait_until_held(ApiKey::EndTxn);

    proxy.after(1, ApiKey::InitProducerId, Mishap::LostRequest);
    (0..1000).for_each(|_| proxy.after(0, ApiKey::InitProducerId, Mishap::LostRequest));
    let successor = proxy.connect(&[("default.api.timeout.ms", "3000")]);
    assert!(successor.writer(Some(&scene.group)).is_err());
    proxy.release(ApiKey::EndTxn);
    assert_fails!(open.wait(), Error::Fenced { .. });
    assert_eq!(scene.position(), None);
}

fn a_commit_in_doubt_is_not_aborted(scene: &Scene, proxy: &Proxy) {
    let impatient = [
        ("request.timeout.ms", "3000"),
        ("delivery.timeout.ms", "3000"),
    ];
    let writer = proxy
        .connect(&impatient)
        .writer(Some(&scene.group))
        .unwrap();
    proxy.hold(ApiKey::EndTxn);
    let error = writer.commit(scene.step("a", 1)).wait().unwrap_err();
    assert!(
        error.to_string().contains("may or may not have landed"),
        "{error}"
    );
    assert_fails!(
        writer.commit(scene.writing("b")).wait(),
        Error::Unavailable { .. }
    );
    proxy.release(ApiKey::EndTxn);
    assert_eq!(scene.settled_keys(0), "a");
    assert_eq!(scene.position(), Some(1));
}

#[test]
#[ignore = "needs Kafka"]
fn transactions_that_wait_land_together_in_order() {
    let (scene, proxy) = (Scene::new(), Proxy::new());
    let writer = proxy.connect(&[]).writer(Some(&scene.group)).unwrap();
    proxy.hold(ApiKey::EndTxn);
    drop(writer.commit(scene.step("a", 1)));
    proxy.wait_until_held(ApiKey::EndTxn);
    let waiting = [("b", 2), ("c", 3)].map(|(key, at)| writer.commit(scene.step(key, at)));
    drop(writer);
    proxy.release(ApiKey::EndTxn);
    // One marker follows "a", and none comes between "b" and "c".
    for mut pending in waiting {
        assert_eq!(pending.wait().unwrap().ends[&scene.partition(0)], 4);
    }
    assert_eq!(scene.settled_keys(0), "a b c");
    assert_eq!(scene.position(), Some(3));
}

#[test]
#[ignore = "needs Kafka"]
fn batches_are_split_to_the_topics_limit_and_a_record_over_it_is_refused() {
    let spec = TopicSpec::new(1).set("max.message.bytes", 5000);
    let scene = Scene::on(millbeck_brokers::shared(), &spec);
    let log = connect(&scene.bootstrap, &[("compression.type", "none")]);
    let writer = log.writer(None).unwrap();
    let keys = Vec::from_iter((0..200).map(|key| key.to_string()));
    let records = |keys: &[String]| keys.join(&format!("={} ", "x".repeat(1000)));
    let batches = keys
        .chunks(50)
        .map(|keys| (scene.partition(0), batch(&records(keys))));
    let transaction = Transaction {
        batches: batches.collect(),
        ..Transaction::default()
    };
    writer.commit(transaction).wait().unwrap();

    let too_large = scene.writing(&format!("small large={}", "x".repeat(6000)));
    let error = writer.commit(too_large).wait().unwrap_err().to_string();
    let expected = format!(
        "cannot write a record of 6075 bytes to {}-0: it is over the topic's max.message.bytes \
         (MESSAGE_TOO_LARGE)",
        scene.topic
    );
    assert_eq!(error, expected);
    assert_eq!(scene.settled_keys(0), keys.join(" "));
}
