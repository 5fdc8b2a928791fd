//! Fuzzes the client's settings.

use millbeck_mutation::fuzz;

use crate::KafkaConfig;

fn settings_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "compression.type=zstd\ncompression.zstd.level=3\nrequest.timeout.ms=30000\nretry.backoff.ms=100",
        "fetch.max.bytes=1000\nfetch.max.decompressed.bytes=1000\ntransaction.timeout.ms=10000",
        "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-256\nssl.enabled.protocols=TLSv1.3\n\
         sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
         username=\"a\\\"b\" password='c';",
    ];
    seeds
        .map(|seed| format!("bootstrap.servers=broker.invalid:9092,[::1]:1\n{seed}").into())
        .into()
}

/// Reading settings opens no file and no connection.
fn settings(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    KafkaConfig::from_properties(pairs)
        .map_err(|error| error.to_string())
        .is_ok()
}

#[test]
fn client_settings() {
    fuzz(150, settings_seeds(), settings);
}
