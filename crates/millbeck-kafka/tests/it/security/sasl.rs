use std::time::{Duration, Instant};

use millbeck_kafka::KafkaLog;
use millbeck_log::{Log, Result, TopicSpec};

use super::endpoint::{Endpoint, token};
use super::{MODULES, SESSION_MS, assert_refused, assert_works, broker_has_logged, file, open};
use crate::peers::{new_topic, next_lines, numbered, write};

const URL: &str = "sasl.oauthbearer.token.endpoint.url";

pub(super) fn plain(user: &'static str) -> [(&'static str, &'static str); 4] {
    [
        ("security.protocol", "SASL_PLAINTEXT"),
        ("sasl.mechanisms", "PLAIN"),
        ("sasl.username", user),
        ("sasl.password", format!("{user}-secret").leak()),
    ]
}

fn log_in(mechanism: &str, login: &str, settings: &[(&str, &str)]) -> Result<KafkaLog> {
    let common = [
        ("security.protocol", "SASL_SSL"),
        ("ssl.truststore.location", file("ca.crt")),
        ("sasl.mechanism", mechanism),
        ("sasl.jaas.config", &format!("{MODULES}.{login};")),
    ];
    open("BOTH", &[&common, settings].concat())
}

fn oauth(endpoint: &Endpoint, secret: &str, scope: &str) -> Result<KafkaLog> {
    let login = format!(
        "oauthbearer.OAuthBearerLoginModule required clientId=dave clientSecret='{secret}' scope={scope} \
         extension_cluster='a-1' ssl.truststore.location='{}'",
        file("ca.crt")
    );
    log_in("OAUTHBEARER", &login, &[(URL, &endpoint.url)])
}

#[test]
#[ignore = "needs Kafka"]
fn the_right_password_works_and_a_wrong_one_is_refused() {
    for (mechanism, module, user, password) in [
        ("PLAIN", "plain.PlainLoginModule", "alice", "alice-secret"),
        (
            "SCRAM-SHA-256",
            "scram.ScramLoginModule",
            "carol",
            "carol's, =secret",
        ),
        (
            "SCRAM-SHA-512",
            "scram.ScramLoginModule",
            "carol",
            "carol's, =secret",
        ),
    ] {
        let attempt = |user, password| {
            log_in(
                mechanism,
                &format!("{module} required username={user:?} password={password:?}"),
                &[],
            )
        };
        assert_works(attempt(user, password));
        assert_refused(
            attempt(user, "wrong-secret"),
            &format!("it refused user {user:?} under {mechanism}"),
        );
        assert_refused(attempt("no, =body", password), "it refused user");
    }
    let scram = [&plain("carol")[..], &[("sasl.mechanisms", "SCRAM-SHA-256")]].concat();
    assert_refused(open("SASL", &scram), "this listener has only PLAIN");
}

#[test]
#[ignore = "needs Kafka"]
fn a_token_is_shared_by_connections_and_refusals_say_whose_they_are() {
    let endpoint = Endpoint::start(3600);
    assert_works(oauth(&endpoint, "dave-secret", "kafka"));
    assert_eq!(endpoint.issued(), 1);
    let refusal = format!(
        "no token for client \"dave\" from {}: it answered 401 Unauthorized (invalid_client)",
        endpoint.url
    );
    assert_refused(oauth(&endpoint, "wrong-secret", "kafka"), &refusal);
    assert_refused(
        oauth(&endpoint, "dave-secret", "other"),
        "it refused the token",
    );

    let (module, path) = ("oauthbearer.OAuthBearerLoginModule required", file("token"));
    let untrusting = format!("{module} clientId=dave clientSecret=dave-secret scope=kafka");
    assert_refused(
        log_in("OAUTHBEARER", &untrusting, &[(URL, &endpoint.url)]),
        "certificate",
    );
    std::fs::write(path, token("kafka", 3600) + "\n").unwrap();
    log_in("OAUTHBEARER", module, &[(URL, &format!("file://{path}"))]).unwrap();
}

#[test]
#[ignore = "needs Kafka"]
fn work_goes_on_past_the_end_of_a_session_and_of_a_token() {
    let endpoint = Endpoint::start(SESSION_MS / 1000);
    let logs = [
        open("BRIEF", &plain("alice")),
        oauth(&endpoint, "dave-secret", "kafka"),
    ]
    .map(Result::unwrap);
    let partitions = new_topic(&logs[0], &TopicSpec::new(2));
    let mut readers = [0, 1].map(|index| logs[index].reader(&partitions[index], 0).unwrap());
    let (began, lines) = (Instant::now(), numbered(0..3));
    while began.elapsed() < Duration::from_millis(SESSION_MS * 5 / 2) {
        for (index, reader) in readers.iter_mut().enumerate() {
            write(&logs[index], &partitions[index], &lines);
            assert_eq!(next_lines(&mut **reader).unwrap(), lines);
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    assert!(endpoint.issued() >= 2);
    // Retries would hide that a connection had been cut off.
    assert!(!broker_has_logged("Disconnecting expired channel"));
}
