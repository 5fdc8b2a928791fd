//! What cannot be done gives one error, which names the thing.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use millbeck_brokers::{Cluster, java, run};
use millbeck_kafka::{KafkaConfig, KafkaLog};
use millbeck_log::{Error, Log, TopicChange, TopicPartition, TopicSpec};

use crate::contract::support::assert_fails;
use crate::members::{join, spec};
use crate::scene::{Scene, eventually, is_kafka_3};

/// The error of connecting to a server that gives this answer, or none, to whatever it is sent.
fn meeting(answer: Option<&'static [u8]>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            if let (Ok(1..), Some(answer)) = (client.read(&mut [0; 1000]), answer) {
                drop(client.write_all(answer));
            }
            drop(client.read(&mut [0]));
        }
    });
    let config = KafkaConfig::from_properties([
        ("bootstrap.servers", &*address),
        ("socket.connection.setup.timeout.ms", "1000"),
    ]);
    let error = KafkaLog::connect(config.unwrap()).map(drop).unwrap_err();
    error.to_string().replace(&address, "ADDRESS")
}

#[test]
fn a_server_that_is_silent_is_named() {
    let expected = "cannot connect to Kafka: the broker at ADDRESS: no answer in 1s";
    assert_eq!(meeting(None), expected);
}

#[test]
fn a_server_that_is_not_kafka_is_named() {
    let error = meeting(Some(b"HTTP/1.1 400 Bad Request\r\n\r\n"));
    assert!(
        error.contains("ADDRESS") && error.contains("not in Kafka's protocol"),
        "{error}"
    );
}

#[test]
fn an_old_broker_is_named() {
    let error = meeting(Some(b"\0\0\0\x0a\0\0\0\0\0\x23\0\0\0\0"));
    assert!(
        error.contains("ADDRESS") && error.contains("Kafka 3.0 or later"),
        "{error}"
    );
}

#[test]
#[ignore = "needs Kafka"]
fn a_missing_topic_is_named() {
    let (scene, missing) = (Scene::new(), TopicPartition::new("missing", 0));
    let (mut writing, mut moving) = (scene.writing("a"), scene.step("b", 1));
    (writing.batches[0].0, moving.positions[0].0) = (missing.clone(), missing.clone());
    for transaction in [writing, moving] {
        let outcome = scene
            .log
            .writer(Some(&scene.group))
            .unwrap()
            .commit(transaction)
            .wait();
        assert_fails!(outcome, Error::UnknownTopic(name) if name == "missing");
    }
    assert_fails!(scene.log.offsets(&missing), Error::UnknownTopic(_));
    assert_eq!(scene.settled_keys(0), "");

    let writer = scene.log.writer(None).unwrap();
    scene.log.delete_topic(&scene.topic).unwrap();
    assert_fails!(
        writer.commit(scene.writing("c")).wait(),
        Error::UnknownTopic(_)
    );
}

#[test]
#[ignore = "needs Kafka"]
fn a_record_that_the_topic_refuses_is_explained() {
    let spec = TopicSpec::new(1).set("cleanup.policy", "compact");
    let scene = Scene::on(millbeck_brokers::shared(), &spec);
    let outcome = scene
        .log
        .writer(None)
        .unwrap()
        .commit(scene.writing("=1"))
        .wait();
    let error = outcome.unwrap_err().to_string();
    assert!(
        error.starts_with(&format!("cannot write to {}-0: ", scene.topic)),
        "{error}"
    );
    assert!(error.contains("without key"), "{error}");
}

#[test]
#[ignore = "needs Kafka"]
fn a_session_timeout_that_the_broker_refuses_is_named() {
    let scene = Scene::new();
    let mut spec = spec(&scene.group, 1);
    spec.session_timeout = Duration::from_secs(86_400);
    join(&scene.log, "a", &spec)
        .0
        .until("group.max.session.timeout.ms");
}

#[test]
#[ignore = "needs Kafka"]
fn what_the_acls_deny_is_named() {
    let cluster = Cluster::builder()
        .set(
            "authorizer.class.name",
            "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        )
        .set("allow.everyone.if.no.acl.found", true)
        .start();
    let scene = Scene::on(&cluster.bootstrap(), &TopicSpec::new(1));
    let package = if is_kafka_3() {
        "kafka.admin"
    } else {
        "org.apache.kafka.tools"
    };
    let mut only_describing = java();
    only_describing
        .args([&format!("{package}.AclCommand"), "--add"])
        .args(["--bootstrap-server", &cluster.bootstrap()])
        .args([
            "--allow-principal",
            "User:ANONYMOUS",
            "--operation",
            "Describe",
        ])
        .args(["--topic", &scene.topic, "--group", "closed"])
        .args(["--transactional-id", "locked-writer"]);
    run(&mut only_describing, "");
    let log = &scene.log;
    eventually(|| {
        log.topic(&scene.topic)
            .unwrap()
            .unwrap()
            .defaults
            .is_empty()
    });

    let denied = |outcome: Result<(), Error>, thing: &str| {
        let error = outcome.expect_err(thing).to_string();
        assert!(
            error.contains(thing) && error.contains("ACLs deny"),
            "{error}"
        );
    };
    let written = log.writer(None).unwrap().commit(scene.writing("a")).wait();
    denied(written.map(drop), &scene.topic);
    let change = TopicChange {
        partitions: Some(2),
        ..TopicChange::default()
    };
    denied(log.alter_topic(&scene.topic, &change), &scene.topic);
    denied(log.writer(Some("locked")).map(drop), "'locked-writer'");
    let (roll, _member) = join(log, "a", &spec("closed", 1));
    roll.until("cannot take part in group 'closed': the cluster's ACLs deny");

    cluster.kill(1);
    let config = KafkaConfig::from_properties([
        ("bootstrap.servers", &*cluster.bootstrap()),
        ("socket.connection.setup.timeout.ms", "500"),
    ]);
    assert_fails!(
        KafkaLog::connect(config.unwrap()),
        Error::Unavailable { reason, .. } if reason.contains(&cluster.bootstrap())
    );
}
