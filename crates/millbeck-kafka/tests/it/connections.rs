//! Finding brokers, and doing as they ask.

use std::time::{Duration, Instant};

use kafka_protocol::messages::ApiKey;
use millbeck_log::Log;

use crate::proxy::Proxy;
use crate::scene::Scene;

#[test]
#[ignore = "needs Kafka"]
fn when_no_known_broker_answers_the_bootstrap_address_is_asked_again() {
    let (scene, bootstrap, old, new) = (Scene::new(), Proxy::new(), Proxy::new(), Proxy::new());
    bootstrap.advertise(&old);
    let writer = bootstrap.connect(&[]).writer(Some(&scene.group)).unwrap();
    writer.commit(scene.step("a", 1)).wait().unwrap();
    bootstrap.advertise(&new);
    drop(old);
    writer.commit(scene.step("b", 2)).wait().unwrap();
    assert!(bootstrap.versions(ApiKey::Produce).is_empty());
    assert!(!new.versions(ApiKey::Produce).is_empty());
    assert_eq!(scene.settled_keys(0), "a b");
}

#[test]
#[ignore = "needs Kafka"]
fn nothing_is_sent_while_a_broker_throttles() {
    let proxy = Proxy::new();
    let log = proxy.connect(&[]);
    let before = Instant::now();
    proxy.throttle(1500);
    log.topic_names().unwrap();
    log.topic_names().unwrap();
    assert!(before.elapsed() >= Duration::from_millis(1500));
}
