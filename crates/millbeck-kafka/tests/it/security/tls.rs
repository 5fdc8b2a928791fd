use millbeck_kafka::KafkaLog;
use millbeck_log::Result;

use super::{assert_refused, assert_works, file, open};

const KEY_PASSWORD: (&str, &str) = ("ssl.key.password", "key-secret");
const STORE_PASSWORD: (&str, &str) = ("ssl.keystore.password", "store-secret");

fn tls(listener: &str, settings: &[(&str, &str)]) -> Result<KafkaLog> {
    let common = [
        ("security.protocol", "SSL"),
        ("ssl.truststore.location", file("ca.crt")),
    ];
    open(listener, &[&common, settings].concat())
}

fn trust(name: &str) -> (&'static str, &'static str) {
    ("ssl.truststore.location", file(name))
}

fn keys(name: &str) -> (&'static str, &'static str) {
    ("ssl.keystore.location", file(name))
}

/// As a properties file's continued lines give it.
fn inline(name: &str) -> String {
    std::fs::read_to_string(file(name))
        .unwrap()
        .replace('\n', " ")
}

#[test]
#[ignore = "needs Kafka"]
fn the_broker_is_trusted_through_each_kind_of_store() {
    assert_works(tls("TLS", &[]));
    let suite = (
        "ssl.cipher.suites",
        "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    );
    assert_works(tls("TLS", &[("ssl.protocol", "TLSv1.2"), suite]));
    for name in ["trust.p12", "openssl-trust.p12", "trust.jks"] {
        tls(
            "TLS",
            &[trust(name), ("ssl.truststore.password", "store-secret")],
        )
        .unwrap();
    }
    tls("TLS", &[trust("trust.jks")]).unwrap();
    tls(
        "TLS",
        &[
            ("ssl.truststore.location", ""),
            ("ssl.truststore.certificates", &inline("ca.crt")),
        ],
    )
    .unwrap();
    tls("STRANGER", &[trust("stranger.crt")]).unwrap();
}

#[test]
#[ignore = "needs Kafka"]
fn a_broker_that_is_not_trusted_or_is_another_host_is_refused() {
    let (untrusted, unchecked) = (
        "not from a trusted issuer",
        ("ssl.endpoint.identification.algorithm", ""),
    );
    assert_refused(tls("TLS", &[trust("stranger.crt")]), untrusted);
    assert_refused(tls("TLS", &[("ssl.truststore.location", "")]), untrusted);
    assert_refused(tls("STRANGER", &[]), untrusted);
    assert_refused(tls("STRANGER", &[unchecked]), untrusted);
    assert_refused(
        tls("ELSEWHERE", &[]),
        "certificate not valid for name \"127.0.0.1\"",
    );
    assert_refused(
        tls("ELSEWHERE", &[trust("elsewhere.crt")]),
        "elsewhere.invalid",
    );
    tls("ELSEWHERE", &[unchecked]).unwrap();
}

#[test]
#[ignore = "needs Kafka"]
fn the_client_is_known_through_each_kind_of_store() {
    assert_works(tls("MUTUAL", &[keys("client.pem")]));
    tls("MUTUAL", &[keys("client.p12"), STORE_PASSWORD]).unwrap();
    tls("MUTUAL", &[keys("legacy.p12"), STORE_PASSWORD]).unwrap();
    tls(
        "MUTUAL",
        &[keys("client.jks"), STORE_PASSWORD, KEY_PASSWORD],
    )
    .unwrap();
    for name in ["client.key", "pkcs1.key", "pbes1.key", "pbes2.key"] {
        let (key, chain) = (inline(name), inline("client.crt"));
        let texts = [
            ("ssl.keystore.key", &*key),
            ("ssl.keystore.certificate.chain", &chain),
            KEY_PASSWORD,
        ];
        tls("MUTUAL", &texts).unwrap();
    }
    let as_for_kcat = [
        ("ssl.key.location", file("client.key")),
        ("ssl.certificate.location", file("client.crt")),
    ];
    tls("MUTUAL", &as_for_kcat).unwrap();
}

#[test]
#[ignore = "needs Kafka"]
fn a_missing_or_untrusted_client_certificate_is_named() {
    for version in ["TLSv1.3", "TLSv1.2"] {
        let version = ("ssl.protocol", version);
        assert_refused(
            tls("MUTUAL", &[version]),
            "it requires a client certificate",
        );
        assert_refused(
            tls("MUTUAL", &[version, keys("stranger.pem")]),
            "does not accept this client's certificate",
        );
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_store_that_cannot_be_used_is_named() {
    let wrong_key_password = ("ssl.key.password", "wrong-secret");
    for (settings, expected) in [
        (
            &[trust("missing")][..],
            "missing (`ssl.truststore.location`): No such file",
        ),
        (&[trust("client.key")], "it holds no certificate"),
        (&[trust("trust.p12")], "it needs a password"),
        (&[trust("short.jks")], "a damaged JKS file"),
        (
            &[("ssl.truststore.location", "/dev/null")],
            "not PEM, PKCS12 or JKS",
        ),
        (
            &[
                keys("client.p12"),
                ("ssl.keystore.password", "wrong-secret"),
            ],
            "the store's password is wrong",
        ),
        (
            &[
                keys("client.jks"),
                ("ssl.keystore.password", "wrong-secret"),
            ],
            "the store's password is wrong",
        ),
        (
            &[keys("client.jks"), STORE_PASSWORD],
            "`ssl.key.password` does not decrypt",
        ),
        (&[keys("client.jceks")], "keytool -importkeystore"),
        (&[keys("client.crt")], "it holds no private key"),
        (&[keys("client.key")], "its key has no certificate"),
        (&[keys("pbes2.key")], "set `ssl.key.password`"),
        (
            &[keys("pbes2.key"), wrong_key_password],
            "`ssl.key.password` does not decrypt",
        ),
        (&[keys("old.key"), KEY_PASSWORD], "openssl pkcs8 -topk8"),
        (
            &[
                keys("ca.key"),
                ("ssl.certificate.location", file("broker.crt")),
            ],
            "not that of its first certificate",
        ),
    ] {
        assert_refused(tls("MUTUAL", settings), expected);
    }
}
