//! Every key that is known, and what is done with it. The manual's tables are made from this.

pub(super) struct Row {
    /// Separated by spaces. A final `*` stands for anything. Those of an honoured row are spellings
    /// of one setting: Java's, then librdkafka's.
    names: &'static str,
    pub(super) treatment: Treatment,
    pub(super) note: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Treatment {
    Honoured {
        default: &'static str,
    },
    /// Accepted with a note, but for values that say what is done anyway.
    Needless {
        true_of: &'static [&'static str],
    },
    Refused {
        unless: &'static [&'static str],
    },
}

#[rustfmt::skip]
const ROWS: &[Row] = &[
    honoured("bootstrap.servers", "", "`host:port` of one or more brokers. Required."),
    honoured("client.id", "millbeck", "The name in the brokers' logs and quotas."),
    honoured("request.timeout.ms", "30000", "How long an answer may take."),
    honoured("socket.connection.setup.timeout.ms", "10000", "How long connecting may take, with TLS and SASL."),
    honoured("default.api.timeout.ms", "60000", "How long a call goes on trying."),
    honoured("delivery.timeout.ms", "120000", "How long a commit goes on trying."),
    honoured("transaction.timeout.ms", "30000", "When the broker aborts a transaction that is left open."),
    honoured("metadata.max.age.ms", "300000", "How long leaders are remembered, if no error shows a change."),
    honoured("max.request.size", "1048576", "The most bytes in a request that writes."),
    honoured("max.in.flight.requests.per.connection", "5", "How many writes may await an answer, from 1 to 5."),
    honoured("compression.type compression.codec", "none", "`none`, `gzip`, `snappy`, `lz4` or `zstd`, for writing. All are read."),
    honoured("compression.gzip.level", "6", "Up to 9."),
    honoured("compression.zstd.level", "3", "Up to 22."),
    honoured("fetch.max.wait.ms", "500", "How long a broker holds a fetch for which it has too little."),
    honoured("fetch.min.bytes", "1", "How much is enough."),
    honoured("fetch.max.bytes", "52428800", "The most in one fetch, if the memory budget allows it."),
    honoured("max.partition.fetch.bytes", "1048576", "The same, for each partition. A larger batch still comes whole."),
    honoured("fetch.max.decompressed.bytes", "134217728", "The most that one batch may expand to. Java has no such setting."),

    honoured("security.protocol", "PLAINTEXT", "`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`."),
    honoured("ssl.truststore.location ssl.ca.location", "", "A file of the certificates to trust. Without any, the system's are trusted."),
    honoured("ssl.truststore.certificates ssl.ca.pem", "", "The same, as PEM text."),
    honoured("ssl.truststore.password", "", "The file's password."),
    honoured("ssl.keystore.location ssl.key.location", "", "A file with the client's key and certificates."),
    honoured("ssl.keystore.key ssl.key.pem", "", "The key, as PEM text."),
    honoured("ssl.keystore.certificate.chain ssl.certificate.pem", "", "The key's certificates as PEM text, its own first."),
    honoured("ssl.certificate.location", "", "The same, in a file apart from the key's."),
    honoured("ssl.keystore.password", "", "The file's password."),
    honoured("ssl.key.password", "", "The password of an encrypted PEM key, or of a JKS key that has its own."),
    honoured("ssl.endpoint.identification.algorithm", "https", "Empty or `none` turns the check of the broker's host name off."),
    honoured("ssl.enabled.protocols", "TLSv1.2,TLSv1.3", "Older versions are never used."),
    honoured("ssl.protocol", "TLSv1.3", "The newest version to use."),
    honoured("ssl.cipher.suites", "", "Standard names. Only suites with ECDHE and AES-GCM or ChaCha20 are ever used."),
    honoured("sasl.mechanism sasl.mechanisms", "", "`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`."),
    honoured("sasl.jaas.config", "", "One login module of Kafka's, with its options."),
    honoured("sasl.username", "", "In place of the module's `username`."),
    honoured("sasl.password", "", "In place of the module's `password`."),
    honoured("sasl.oauthbearer.token.endpoint.url", "", "Where tokens come from: `https://`, `http://` or `file:`."),
    honoured("sasl.oauthbearer.client.credentials.client.id sasl.oauthbearer.client.id", "", "In place of the module's `clientId`."),
    honoured("sasl.oauthbearer.client.credentials.client.secret sasl.oauthbearer.client.secret", "", "In place of the module's `clientSecret`."),
    honoured("sasl.oauthbearer.scope", "", "In place of the module's `scope`."),
    honoured("sasl.oauthbearer.header.urlencode", "false", "Whether the id and secret are URL-encoded for the endpoint."),

    needless("ssl.truststore.type ssl.keystore.type", &["PEM", "PKCS12", "JKS"], "A store's type is told from its content."),
    needless("acks enable.idempotence retries", &["all", "-1", "true", "2147483647"], "Writes are idempotent, wait for all replicas in sync, and are tried until `delivery.timeout.ms`."),
    needless("isolation.level check.crcs", &["read_committed", "true"], "Only committed records are read, and checksums are always checked."),
    needless("client.dns.lookup", &["use_all_dns_ips"], "Each address of a name is tried."),
    needless("allow.auto.create.topics", &["false"], "Topics are never made by being named."),
    needless("batch.size linger.ms buffer.memory max.block.ms max.poll.records", &[], "Batches and buffers are sized by commits and by the memory budget."),
    needless("retry.backoff.* reconnect.backoff.*", &[], "Pauses double from 5 ms to a second."),
    needless("compression.lz4.level", &[], "There is one level."),
    needless("send.buffer.bytes receive.buffer.bytes connections.max.idle.ms socket.connection.setup.timeout.max.ms", &[], "The system sizes sockets' buffers, and connections are kept."),
    needless("metadata.max.idle.ms metadata.recovery.*", &["rebootstrap"], "When no known broker answers, `bootstrap.servers` is tried again."),
    needless("client.rack", &[""], "Records are read from leaders."),
    needless("group.id group.instance.id group.protocol transactional.id session.timeout.ms heartbeat.interval.ms max.poll.interval.ms partition.assignment.strategy auto.offset.reset enable.auto.commit auto.commit.interval.ms", &[], "An application's own settings decide its group and its positions."),
    needless("key.serializer value.serializer key.deserializer value.deserializer", &[], "A topic's codecs decide."),
    needless("schema.registry.* basic.auth.* bearer.auth.*", &[], "It is for a Schema Registry, not for brokers."),
    needless("metrics.* metric.reporters enable.metrics.push", &[], "Figures go to the `metrics` recorder."),
    needless("ssl.keymanager.algorithm ssl.trustmanager.algorithm ssl.secure.random.implementation", &[], "It chooses among Java's implementations."),
    needless("sasl.login.refresh.* sasl.login.retry.* sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.oauthbearer.scope.claim.name sasl.oauthbearer.sub.claim.name", &[], "A token is fetched as part of connecting, once 70% of the last one's life has passed. Only the broker checks it."),

    refused("sasl.kerberos.*", &[], "Kerberos (GSSAPI) is not supported; use SCRAM, OAUTHBEARER or mutual TLS."),
    refused("sasl.login.callback.handler.class", &["", "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler", "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler"], "Java classes cannot be run. Another program can keep a token in a `file:`."),
    refused("sasl.oauthbearer.jwt.* sasl.oauthbearer.assertion.* sasl.oauthbearer.method", &["", "oidc", "org.apache.kafka.common.security.oauthbearer.ClientCredentialsJwtRetriever"], "Tokens come from client credentials, or from a file."),
    refused("sasl.client.callback.handler.class sasl.login.class ssl.engine.factory.class ssl.provider security.providers interceptor.classes partitioner.class", &[""], "Java classes cannot be run."),
    refused("partitioner.*", &["false"], "The application chooses each record's partition."),
    refused("config.providers*", &[""], "Values are taken as they are written."),
];

const fn honoured(names: &'static str, default: &'static str, note: &'static str) -> Row {
    row(names, Treatment::Honoured { default }, note)
}

const fn needless(
    names: &'static str,
    true_of: &'static [&'static str],
    note: &'static str,
) -> Row {
    row(names, Treatment::Needless { true_of }, note)
}

const fn refused(names: &'static str, unless: &'static [&'static str], note: &'static str) -> Row {
    row(names, Treatment::Refused { unless }, note)
}

const fn row(names: &'static str, treatment: Treatment, note: &'static str) -> Row {
    Row {
        names,
        treatment,
        note,
    }
}

impl Row {
    pub(super) fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split(' ')
    }
}

pub(super) fn find(key: &str) -> Option<&'static Row> {
    let matches = |name: &str| {
        name.strip_suffix('*')
            .map_or(name == key, |start| key.starts_with(start))
    };
    ROWS.iter().find(|row| row.names().any(matches))
}

pub(super) fn suggest(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase().replace(['_', '-'], ".");
    let names = ROWS.iter().flat_map(Row::names);
    let scored = names.map(|name| (strsim::osa_distance(&key, name), name));
    let near = scored.filter(|(distance, name)| *distance <= name.len() / 5);
    near.min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADING: &str = "\n### Honoured\n";

    fn tables() -> String {
        let mut tables = [
            format!("{HEADING}\n| key | default | meaning |\n|---|---|---|\n"),
            "\n### Without effect\n\n| key | why |\n|---|---|\n".into(),
            "\n### Refused\n\n| key | why |\n|---|---|\n".into(),
        ];
        let code = |texts: &mut dyn Iterator<Item = &str>| {
            let texts = texts.filter(|text| !text.is_empty());
            Vec::from_iter(texts.map(|text| format!("`{text}`"))).join(", ")
        };
        for row in ROWS {
            let (table, rest) = match row.treatment {
                Treatment::Honoured { default } => {
                    let default = code(&mut [default].into_iter());
                    (0, format!("{default} | {}", row.note))
                }
                Treatment::Needless { .. } => (1, row.note.into()),
                Treatment::Refused { unless } => match code(&mut unless.iter().copied()) {
                    none if none.is_empty() => (2, row.note.into()),
                    harmless => (2, format!("{} Accepted: {harmless}.", row.note)),
                },
            };
            tables[table] += &format!("| {} | {rest} |\n", code(&mut row.names()));
        }
        tables.concat()
    }

    #[test]
    fn the_manual_is_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/kafka-client.md");
        let page = std::fs::read_to_string(path).unwrap();
        let current = page.split(HEADING).next().unwrap().to_owned() + &tables();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(path, current).unwrap();
        }
        assert!(
            page == current,
            "docs/kafka-client.md is stale; run the tests with UPDATE_DOCS=1"
        );
    }
}
