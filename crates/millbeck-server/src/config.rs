//! The settings that are the server's own, and not the engine's or the Kafka client's.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use axum::http::Uri;

use crate::Error;

type Entries = BTreeMap<String, String>;

const DEFAULT_LISTENER: &str = "http://127.0.0.1:8088";
/// As in ksqlDB, these serve both the listeners and the Kafka client.
const STORE_PREFIXES: [&str; 3] = ["ssl.keystore.", "ssl.key.password", "ssl.truststore."];

/// ksqlDB's settings for what is always on here, or is not needed.
const WITHOUT_EFFECT: [&str; 14] = [
    "access.control.allow.headers",
    "access.control.allow.methods",
    "authentication.realm",
    "authentication.roles",
    "ksql.heartbeat.enable",
    "ksql.internal.listener",
    "ksql.lag.reporting.enable",
    "ksql.logging.processing.stream.auto.create",
    "ksql.logging.processing.topic.auto.create",
    "ksql.logging.processing.topic.replication.factor",
    "ksql.log4j.opts",
    "ksql.query.push.v2.registry.installed",
    "ksql.server.command.response.timeout.ms",
    "confluent.support.metrics.enable",
];

/// How to run a [`Server`](crate::Server).
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// Statements to run at the start. With them, the server takes no others.
    pub queries_file: Option<PathBuf>,
    /// Whether to replay the bundled flights, with a few queries over them.
    pub is_demo: bool,
    pub(crate) listeners: Vec<Uri>,
    pub(crate) advertised: Option<Uri>,
    pub(crate) stores: Entries,
    pub(crate) users_file: Option<PathBuf>,
    pub(crate) open_paths: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) fixed_settings: Vec<String>,
    pub(crate) connect: Option<Uri>,
    pub(crate) connect_credentials: Option<PathBuf>,
    pub(crate) limits: Limits,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub request_bytes: usize,
    pub upload_bytes: u64,
    pub push_queries: usize,
    pub pull_queries: usize,
    pub pulls_a_second: Option<u32>,
    /// How long a client may leave its rows unread.
    pub stall: Duration,
}

impl Config {
    /// Takes the server's settings out of `settings`, and leaves those of the engine and of Kafka.
    ///
    /// # Errors
    ///
    /// If a value is not of the kind that its setting takes.
    pub fn take_from(settings: &mut BTreeMap<String, String>) -> Result<Self, Error> {
        settings.retain(|name, _| !WITHOUT_EFFECT.contains(&name.as_str()));
        let is_store = |name: &String| STORE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        let mut stores: Entries = settings.extract_if(.., |name, _| is_store(name)).collect();
        stores.retain(|_, value| !value.is_empty());
        if settings.contains_key("bootstrap.servers") {
            settings.extend(stores.clone());
        }
        let mut taker = Taker(settings);
        let mut listeners = taker.urls("listeners")?;
        if listeners.is_empty() {
            listeners.push(Uri::from_static(DEFAULT_LISTENER));
        }
        let users_file = taker.text("millbeck.users.file").map(PathBuf::from);
        let method = taker.text("authentication.method");
        if method.is_some_and(|method| !method.eq_ignore_ascii_case("none")) && users_file.is_none()
        {
            return Err(Error::new(
                "authentication.method needs millbeck.users.file, whose lines `millbeck user NAME` prints",
            ));
        }
        taker.text("ksql.connect.basic.auth.credentials.source");
        Ok(Self {
            queries_file: taker.text("ksql.queries.file").map(PathBuf::from),
            is_demo: false,
            listeners,
            advertised: taker.urls("ksql.advertised.listener")?.pop(),
            stores,
            users_file,
            open_paths: taker.list("authentication.skip.paths"),
            allowed_origins: taker.list("access.control.allow.origin"),
            allowed_hosts: taker.list("millbeck.allowed.hosts"),
            fixed_settings: taker.list("ksql.properties.overrides.denylist"),
            connect: taker.urls("ksql.connect.url")?.pop(),
            connect_credentials: taker
                .text("ksql.connect.basic.auth.credentials.file")
                .map(PathBuf::from),
            limits: taker.limits()?,
        })
    }

    /// The setting that an environment variable stands for: `KSQL_KSQL_SERVICE_ID` is `ksql.service.id`.
    pub fn setting_of_variable(variable: &str) -> Option<String> {
        let name = variable.strip_prefix("KSQL_")?.to_lowercase();
        // These are for the Java launcher, and Kubernetes makes the others for a service called ksql.
        let is_foreign = name.ends_with("opts")
            || ["config_dir", "host_name"].contains(&name.as_str())
            || ["jmx_", "log4j_", "cub_", "port", "service_", "server_"]
                .iter()
                .any(|prefix| name.starts_with(prefix));
        let name = name
            .replace("___", "-")
            .replace("__", "\0")
            .replace('_', ".");
        (!is_foreign).then(|| name.replace('\0', "_"))
    }
}

struct Taker<'a>(&'a mut Entries);

impl Taker<'_> {
    fn limits(&mut self) -> Result<Limits, Error> {
        let stall_seconds: Option<u32> = self.number("ksql.idle.connection.timeout.seconds")?;
        let count = |count: Option<u16>, default| count.unwrap_or(default).into();
        Ok(Limits {
            request_bytes: self
                .number("millbeck.max.request.bytes")?
                .unwrap_or(4 << 20),
            upload_bytes: self.number("millbeck.max.upload.bytes")?.unwrap_or(1 << 30),
            push_queries: count(self.number("ksql.max.push.queries")?, 100),
            pull_queries: count(self.number("ksql.query.pull.max.concurrent.requests")?, 256),
            pulls_a_second: self.number("ksql.query.pull.max.qps")?,
            stall: Duration::from_secs(stall_seconds.unwrap_or(600).into()),
        })
    }

    fn text(&mut self, name: &str) -> Option<String> {
        let value = self.0.remove(name)?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn list(&mut self, name: &str) -> Vec<String> {
        let text = self.text(name).unwrap_or_default();
        let items = text.split(',').map(str::trim);
        items
            .filter(|item| !item.is_empty())
            .map(str::to_owned)
            .collect()
    }

    fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, Error> {
        let refuse = |text: &str| {
            Error::new(format_args!(
                "{name} is {text:?}, which is not a whole number, or is too large"
            ))
        };
        let text = self.text(name);
        text.map(|text| text.parse().map_err(|_| refuse(&text)))
            .transpose()
    }

    fn urls(&mut self, name: &str) -> Result<Vec<Uri>, Error> {
        let parse = |text: String| {
            let whole = if text.contains("://") {
                text
            } else {
                format!("http://{text}")
            };
            let is_usable = |url: &Uri| {
                let authority = url.authority().map_or("", |authority| authority.as_str());
                let has_bad_port = url.port().is_none() && url.host() != Some(authority);
                matches!(url.scheme_str(), Some("http" | "https"))
                    && !authority.contains('@')
                    && !has_bad_port
            };
            whole.parse().ok().filter(is_usable).ok_or_else(|| {
                Error::new(format_args!(
                    "{name} must be like {DEFAULT_LISTENER}, with no password in it"
                ))
            })
        };
        self.list(name).into_iter().map(parse).collect()
    }
}
