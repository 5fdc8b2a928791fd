//! Client properties.

use millbeck_kafka::{ConfigError, KafkaConfig};

const SCRAM: &str = "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-256\nsasl.jaas.config=";
const OAUTH: &str =
    "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=";

fn parse(lines: &str) -> Result<KafkaConfig, ConfigError> {
    let properties = lines.lines().map(|line| line.split_once('=').unwrap());
    KafkaConfig::from_properties(
        [("bootstrap.servers", "broker:9092")]
            .into_iter()
            .chain(properties),
    )
}

#[test]
fn the_manuals_examples_load_without_a_note() {
    let manual = include_str!("../../../../docs/kafka-client.md");
    let examples = Vec::from_iter(manual.split("```properties\n").skip(1));
    assert_eq!(examples.len(), 3);
    for example in examples {
        let config = parse(example.split("```").next().unwrap()).unwrap();
        assert_eq!(config.notes(), [""; 0]);
        assert!(!format!("{config:?}").contains("changeit"));
    }
}

#[test]
fn every_key_without_effect_has_a_note() {
    for (lines, expected) in [
        ("linger.ms=5", "`linger.ms` has no effect. Batches"),
        ("producer.acks=1", "`producer.acks` has no effect. Writes"),
        ("ssl.truststore.location=a", "with this `security.protocol`"),
        ("compression.zstd.level=1", "with this `compression.type`"),
        (
            "fetch.min.bytes=1\nconsumer.fetch.min.bytes=2",
            "`consumer.fetch.min.bytes` overrides it",
        ),
        (
            "restore.consumer.fetch.min.bytes=2\nfetch.min.bytes=1",
            "`fetch.min.bytes` overrides it",
        ),
        (
            &format!("{SCRAM}ScramLoginModule required username=a password=b debug=true;"),
            "The option `debug`",
        ),
    ] {
        let config = parse(lines).unwrap();
        assert!(
            matches!(config.notes(), [note] if note.contains(expected)),
            "{:?}",
            config.notes()
        );
    }
    assert!(
        parse("acks=all\nisolation.level=read_committed")
            .unwrap()
            .notes()
            .is_empty()
    );
}

/// The secret in these tests is `hunter2`.
fn assert_is_refused(lines: &str, expected: &str) {
    let error = parse(lines).unwrap_err().to_string();
    assert!(
        error.contains(expected) && !error.contains("hunter2"),
        "{lines}: {error}"
    );
}

#[test]
fn a_bad_setting_is_named_and_no_secret_is() {
    for (lines, expected) in [
        ("bootstrap.servers=", "`bootstrap.servers` is missing"),
        ("bootstrap.servers=a:1,b", "must be a list such as"),
        (
            "producer.compresion.type=lz4",
            "did you mean `compression.type`?",
        ),
        ("MIIEvQIBADANBgkqhkiG9w0BAQEFhunter2=", "is a `\\` missing"),
        ("sasl.pasword=hunter2", "did you mean `sasl.password`?"),
        (
            "compression.type=brotli",
            "`compression.type` is \"brotli\", but must be one of",
        ),
        (
            "admin.request.timeout.ms=0",
            "`admin.request.timeout.ms` is \"0\", but must be a whole number from 1",
        ),
        (
            "interceptor.classes=a.B",
            "`interceptor.classes` is refused",
        ),
        ("sasl.kerberos.service.name=kafka", "Kerberos"),
        (
            "consumer.sasl.password=hunter2\nproducer.sasl.password=b",
            "differ",
        ),
        (
            "security.protocol=SSL\nssl.enabled.protocols=TLSv1.1",
            "a list with TLSv1.2",
        ),
        (
            "security.protocol=SSL\nssl.cipher.suites=TLS_RSA_WITH_RC4_128_MD5",
            "TLS_AES_128_GCM_SHA256",
        ),
        (
            "security.protocol=SSL\nssl.keystore.location=-----BEGIN hunter2",
            "takes a path",
        ),
        (
            "security.protocol=SSL\nssl.keystore.location=a\nssl.keystore.key=hunter2",
            "only one of",
        ),
        (
            "security.protocol=SSL\nssl.certificate.location=a",
            "needs its key",
        ),
    ] {
        assert_is_refused(lines, expected);
    }
    let error = parse("a=1\nfetch.min.bytes=x").unwrap_err();
    assert_eq!(error.to_string().lines().count(), 2);
}

#[test]
fn a_bad_login_is_explained_without_its_secrets() {
    for (lines, expected) in [
        ("security.protocol=SASL_SSL", "`sasl.mechanism` is missing"),
        (
            "security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI",
            "Kerberos",
        ),
        (
            "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM",
            "but must be PLAIN",
        ),
        (
            &format!("{SCRAM}com.sun.security.auth.module.Krb5LoginModule required;"),
            "Kerberos",
        ),
        (
            &format!("{SCRAM}a.OtherModule required;"),
            "needs Kafka's PlainLoginModule or ScramLoginModule",
        ),
        (
            &format!("{SCRAM}ScramLoginModule required password=hunter2;"),
            "needs `username`",
        ),
        (
            &format!("{SCRAM}ScramLoginModule required password=\"hunter2\""),
            "must end with `;`",
        ),
        (
            &format!("{SCRAM}ScramLoginModule required password=\"hunter2;"),
            "a quote is not closed",
        ),
        (
            &format!("{SCRAM}ScramLoginModule required password hunter2;"),
            "name=\"value\"",
        ),
        (
            &format!("{OAUTH}https://a:hunter2@login/token"),
            "with no user in it",
        ),
        (&format!("{OAUTH}https://login/token"), "needs `clientId`"),
        (
            &format!(
                "{OAUTH}file:/t\nsasl.jaas.config=OAuthBearerLoginModule required extension_auth=a;"
            ),
            "other than `auth`",
        ),
    ] {
        assert_is_refused(lines, expected);
    }
}
