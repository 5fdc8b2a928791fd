//! TLS, SASL, ACLs and quotas, on one broker with a listener of each kind.

mod endpoint;
mod sasl;
mod tls;

use std::process::Command;
use std::sync::LazyLock;

use millbeck_brokers::{Cluster, run, unique};
use millbeck_kafka::KafkaLog;
use millbeck_log::{Error, Log, Result, TopicPartition, TopicSpec};

use crate::peers::{java_peer, new_topic, numbered, read, write};
use crate::scene::try_connect;

const MODULES: &str = "org.apache.kafka.common.security";
const SESSION_MS: u64 = 3000;

/// The path of one of the files that `certificates` makes.
fn file(name: &str) -> &'static str {
    static DIRECTORY: LazyLock<String> = LazyLock::new(|| {
        let directory = format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), unique("keys"));
        std::fs::create_dir_all(&directory).unwrap();
        let script = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/it/security/certificates"
        );
        run(Command::new(script).current_dir(&directory), "");
        directory
    });
    format!("{}/{name}", *DIRECTORY).leak()
}

fn cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let mut builder = Cluster::builder()
            .listener("TLS", "SSL")
            .listener("MUTUAL", "SSL")
            .listener("ELSEWHERE", "SSL")
            .listener("STRANGER", "SSL")
            .listener("SASL", "SASL_PLAINTEXT")
            .listener("BOTH", "SASL_SSL")
            .listener("BRIEF", "SASL_PLAINTEXT")
            .set("ssl.keystore.type", "PEM")
            .set("ssl.keystore.location", file("broker.pem"))
            .set("ssl.truststore.type", "PEM")
            .set("ssl.truststore.location", file("ca.crt"))
            .set("listener.name.mutual.ssl.client.auth", "required")
            .set(
                "listener.name.elsewhere.ssl.keystore.location",
                file("elsewhere.pem"),
            )
            .set(
                "listener.name.stranger.ssl.keystore.location",
                file("stranger.pem"),
            )
            .set(
                "sasl.enabled.mechanisms",
                "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            )
            .set("listener.name.sasl.sasl.enabled.mechanisms", "PLAIN")
            .set(
                "authorizer.class.name",
                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            )
            .set("super.users", "User:ANONYMOUS")
            .set("allow.everyone.if.no.acl.found", true)
            .set("quota.window.num", 2)
            .debug("kafka.network.Processor")
            // Where quotas are kept depends on the release.
            .debug("kafka.server.ClientQuotaManager")
            .debug("org.apache.kafka.server.quota");
        let scram = "scram.ScramLoginModule required";
        for (mechanism, login) in [
            (
                "plain",
                "plain.PlainLoginModule required user_alice=\"alice-secret\" user_bob=\"bob-secret\"",
            ),
            ("scram-sha-256", scram),
            ("scram-sha-512", scram),
            (
                "oauthbearer",
                "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\" \
                 unsecuredValidatorRequiredScope=\"kafka\"",
            ),
        ] {
            for listener in ["sasl", "both", "brief"] {
                let key = format!("listener.name.{listener}.{mechanism}.sasl.jaas.config");
                builder = builder.set(&key, format!("{MODULES}.{login};"));
            }
            let key = format!("listener.name.brief.{mechanism}.connections.max.reauth.ms");
            builder = builder.set(&key, SESSION_MS);
        }
        let cluster = builder.start();
        java_peer(&["secure", &cluster.bootstrap()], "");
        cluster
    });
    &CLUSTER
}

fn broker_has_logged(text: &str) -> bool {
    let log = std::fs::read(cluster().directory(1).join("broker.log")).unwrap();
    String::from_utf8_lossy(&log).contains(text)
}

fn open(listener: &str, settings: &[(&str, &str)]) -> Result<KafkaLog> {
    try_connect(&cluster().listener(listener), settings)
}

#[track_caller]
fn assert_works(log: Result<KafkaLog>) {
    let (log, lines) = (log.unwrap(), numbered(0..1000));
    let partition = &new_topic(&log, &TopicSpec::new(1))[0];
    write(&log, partition, &lines);
    assert!(read(&log, partition).unwrap() == lines);
}

/// A refusal, unlike `Unavailable`, is never tried again.
#[track_caller]
fn assert_refused<T>(outcome: Result<T>, expected: &str) {
    let error = outcome.err().expect("a refusal");
    let text = error.to_string();
    assert!(
        matches!(error, Error::Refused { .. }) && text.contains(expected),
        "{error:?}"
    );
    assert!(!text.contains("-secret") && !text.contains('\n'), "{text}");
}

#[test]
#[ignore = "needs Kafka"]
fn the_wrong_security_protocol_is_pointed_out() {
    let trust = ("ssl.truststore.location", file("ca.crt"));
    assert_refused(open("SASL", &[]), "this listener requires SASL (PLAIN)");
    assert_refused(
        open("BOTH", &[("security.protocol", "SSL"), trust]),
        "requires SASL",
    );
    assert_refused(
        try_connect(&cluster().bootstrap(), &sasl::plain("alice")),
        "does not use SASL",
    );
    let brief = ("socket.connection.setup.timeout.ms", "3000");
    for (outcome, expected) in [
        (open("TLS", &[brief]), "security.protocol"),
        (
            open("SASL", &[brief, ("security.protocol", "SSL"), trust]),
            "this listener may not use TLS",
        ),
    ] {
        let error = outcome.err().unwrap().to_string();
        assert!(
            error.contains(expected) && error.contains("127.0.0.1"),
            "{error}"
        );
    }
}

#[test]
#[ignore = "needs Kafka"]
fn an_acl_that_denies_reading_is_named() {
    let owner = try_connect(&cluster().bootstrap(), &[]).unwrap();
    owner.create_topic("private", &TopicSpec::new(1)).unwrap();
    let partition = TopicPartition::new("private", 0);
    // One may describe the topic, and so gets as far as fetching. The other may not.
    for (user, action) in [("bob", "read private-0"), ("alice", "use topic 'private'")] {
        let log = open("SASL", &sasl::plain(user)).unwrap();
        assert_refused(
            read(&log, &partition),
            &format!("cannot {action}: the cluster's ACLs deny this"),
        );
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_reader_that_is_throttled_misses_nothing() {
    let settings = [
        ("client.id", "slow"),
        ("max.request.size", "10000"),
        ("max.partition.fetch.bytes", "30000"),
    ];
    let (log, lines) = (
        try_connect(&cluster().bootstrap(), &settings).unwrap(),
        numbered(0..4000),
    );
    let partition = &new_topic(&log, &TopicSpec::new(1))[0];
    write(&log, partition, &lines);
    assert!(read(&log, partition).unwrap() == lines);
    assert!(broker_has_logged("Quota violated"));
}
