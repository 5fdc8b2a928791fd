//! The settings that `SET` and `--set` take.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use millbeck::log::{Log, MemoryLog, TopicSpec};
use millbeck::{Emission, StartAt};

use crate::syntax::Span;
use crate::syntax::ast::Clause;
use crate::{SqlError, plan};

/// Stands, or not, before the names that ksqlDB passes on to Kafka Streams.
const STREAMS_PREFIX: &str = "ksql.streams.";
const TOPIC_PREFIX: &str = "topic.";
const FUNCTION_PREFIX: &str = "ksql.functions.";
const THREADS: &str = "num.stream.threads";
const PURGE_INTERVAL: &str = "millbeck.purge.interval.ms";
const SERVICE: &str = "ksql.service.id";

/// Given, as they are, to each query's application.
const OF_APPLICATIONS: &[&str] = &[
    "acceptable.recovery.lag",
    "application.server",
    "group.instance.id",
    "heartbeat.interval.ms",
    "max.task.idle.ms",
    "max.warmup.replicas",
    "millbeck.idle.timeout.ms",
    "millbeck.max.time.ahead.ms",
    "millbeck.skip.lost.input",
    "num.standby.replicas",
    "processing.guarantee",
    "replication.factor",
    "session.timeout.ms",
];

/// When a setting's value is taken.
#[derive(PartialEq)]
enum Taken {
    /// When a statement is first applied, for good.
    Once,
    /// In each process.
    EachRun,
}

/// Takes a value in lower case, or says what was expected.
type Take = fn(&mut Settings, &str) -> Result<(), &'static str>;

/// All settings but the [planner's](plan::Settings::NAMES) and those of topics.
const DECLARED: &[(&str, Taken, Take)] = &[
    ("auto.offset.reset", Taken::Once, |settings, value| {
        settings.starts_at_end = choose(value, "earliest", "latest").ok_or("earliest or latest")?;
        Ok(())
    }),
    ("cache.max.bytes.buffering", Taken::EachRun, take_cache_size),
    (
        "statestore.cache.max.bytes",
        Taken::EachRun,
        take_cache_size,
    ),
    ("commit.interval.ms", Taken::EachRun, |settings, value| {
        let interval_ms: u32 = value.parse().or(Err("a whole number of milliseconds"))?;
        settings.commit_interval = Some(Duration::from_millis(interval_ms.into()));
        Ok(())
    }),
    (THREADS, Taken::EachRun, |settings, value| {
        settings.threads = Some(value.parse().or(Err("a whole number above 0"))?);
        Ok(())
    }),
    (PURGE_INTERVAL, Taken::EachRun, |settings, value| {
        let interval_ms = value.parse().or(Err("a whole number of milliseconds"))?;
        settings.purge_interval = Some(Duration::from_millis(interval_ms));
        Ok(())
    }),
    ("millbeck.pipe.resume", Taken::EachRun, |settings, value| {
        settings.appends_pipes = choose(value, "verify", "append").ok_or("verify or append")?;
        Ok(())
    }),
    (
        "ksql.query.push.v2.enabled",
        Taken::EachRun,
        |settings, value| flag(value).map(|it| settings.serving.tails_tables = it),
    ),
    (
        "ksql.query.pull.enable.standby.reads",
        Taken::EachRun,
        |settings, value| flag(value).map(|it| settings.serving.reads_standbys = it),
    ),
    (
        "ksql.query.pull.max.allowed.offset.lag",
        Taken::EachRun,
        |settings, value| {
            settings.serving.most_standby_lag =
                value.parse().or(Err("a whole number of records"))?;
            Ok(())
        },
    ),
    (
        "ksql.query.retry.backoff.initial.ms",
        Taken::EachRun,
        |settings, value| milliseconds(value).map(|it| settings.serving.first_retry_ms = it),
    ),
    (
        "ksql.query.retry.backoff.max.ms",
        Taken::EachRun,
        |settings, value| milliseconds(value).map(|it| settings.serving.longest_retry_ms = it),
    ),
    (
        "ksql.fail.on.deserialization.error",
        Taken::EachRun,
        |settings, value| flag(value).map(|it| settings.failures.stops_at_undecodable = it),
    ),
    (
        "ksql.timestamp.throw.on.invalid",
        Taken::EachRun,
        |settings, value| flag(value).map(|it| settings.failures.stops_at_bad_time = it),
    ),
    (
        "ksql.logging.processing.rows.include",
        Taken::EachRun,
        |settings, value| flag(value).map(|it| settings.failures.logs_records = it),
    ),
];

/// Switches that scripts for ksqlDB turn on, and that here are never off.
const ALWAYS_ON: &[&str] = &[
    "ksql.create.or.replace.enabled",
    "ksql.fail.on.production.error",
    "ksql.headers.columns.enabled",
    "ksql.insert.into.values.enabled",
    "ksql.lambdas.enabled",
    "ksql.source.table.materialization.enabled",
    "ksql.suppress.enabled",
];

/// Settings that choose among ksqlDB's ways of working, and change no result. Any value is accepted.
const WITHOUT_EFFECT: &[&str] = &[
    "__emit.interval.ms.kstreams.windowed.aggregation__",
    "ksql.new.query.planner.enabled",
    "ksql.runtime.feature.shared.enabled",
    "ksql.sink.partitions",
    "ksql.sink.replicas",
    "ksql.windowed.session.key.legacy",
    "topology.optimization",
];

fn flag(value: &str) -> Result<bool, &'static str> {
    choose(value, "false", "true").ok_or("true or false")
}

fn milliseconds(value: &str) -> Result<i64, &'static str> {
    value
        .parse::<u32>()
        .map(i64::from)
        .or(Err("a whole number of milliseconds"))
}

fn choose(value: &str, no: &str, yes: &str) -> Option<bool> {
    (value == no || value == yes).then_some(value == yes)
}

fn take_cache_size(settings: &mut Settings, value: &str) -> Result<(), &'static str> {
    settings.emission = Some(match value.parse::<u64>() {
        Ok(0) => Emission::EveryUpdate,
        Ok(_) => Emission::Coalesced,
        Err(_) => return Err("a whole number of bytes"),
    });
    Ok(())
}

/// Values by their settings' names, without the prefix that may be left out.
pub(super) type Given = BTreeMap<String, String>;

/// What a query does about a record that it cannot read.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Failures {
    pub stops_at_undecodable: bool,
    pub stops_at_bad_time: bool,
    /// Whether the processing log is given its bytes.
    pub logs_records: bool,
}

/// What matters only in a server.
#[derive(Debug, Clone, Copy)]
pub(super) struct Serving {
    /// Whether a push query may follow a table's topic, in place of keeping its own state.
    pub tails_tables: bool,
    pub reads_standbys: bool,
    pub most_standby_lag: u64,
    pub first_retry_ms: i64,
    pub longest_retry_ms: i64,
}

impl Default for Serving {
    fn default() -> Self {
        Self {
            tails_tables: false,
            reads_standbys: false,
            most_standby_lag: u64::MAX,
            first_retry_ms: 1000,
            longest_retry_ms: 300_000,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Settings {
    /// What `UNSET` goes back to.
    initial: Given,
    pub given: Given,
    pub planner: plan::Settings,
    pub topic_config: Given,
    pub threads: Option<NonZero<usize>>,
    pub purge_interval: Option<Duration>,
    /// Whether the rows of a pipe are new even though its statement has run before.
    pub appends_pipes: bool,
    pub failures: Failures,
    pub serving: Serving,
    pub service: Option<Arc<str>>,
    pub is_on_cluster: bool,
    /// Whether a script's input ends with its last load.
    pub closes_windows: bool,
    starts_at_end: bool,
    emission: Option<Emission>,
    commit_interval: Option<Duration>,
}

impl Settings {
    pub(super) fn set_initial(&mut self, name: &str, value: &str) -> Result<(), SqlError> {
        let nowhere = Span {
            start: usize::MAX,
            end: usize::MAX,
        };
        self.take(plain(name), value, nowhere, nowhere)?;
        self.initial = self.given.clone();
        *self = self.with(&Given::new())?;
        Ok(())
    }

    /// Carries out `SET` or `UNSET`. Returns a warning if it comes too late to have an effect.
    pub(super) fn set(
        &mut self,
        name: &Clause<String>,
        value: Option<&Clause<String>>,
    ) -> Result<Option<String>, SqlError> {
        let plain = plain(&name.value);
        if plain == SERVICE {
            let message =
                format!("{SERVICE} chooses the catalogue, which is open already; use --set");
            return Err(SqlError::mistake(message, name.span));
        }
        if plain == PURGE_INTERVAL {
            let message = format!("{plain} is for the stores, which are open already; use --set");
            return Err(SqlError::mistake(message, name.span));
        }
        let Some(value) = value else {
            if !is_known(plain) {
                return Err(unknown(plain, name.span));
            }
            let mut given = self.given.clone();
            given.remove(plain);
            *self = self.with(&given)?;
            return Ok(None);
        };
        self.take(plain, &value.value, name.span, value.span)?;
        *self = self.with(&self.given)?;
        Ok((plain == THREADS).then(|| {
            format!("SET cannot change {THREADS}, as the threads have started; use --threads")
        }))
    }

    /// The settings of a statement that was applied under `then`, perhaps by another process.
    pub(super) fn as_applied(&self, then: &Given, keeps_windows: bool) -> Result<Self, SqlError> {
        let mut given = then.clone();
        given.extend(
            self.initial
                .clone()
                .into_iter()
                .filter(|(name, _)| !lasts(name) && !then.contains_key(name)),
        );
        let mut settings = Self::default().with(&given)?;
        settings.planner.keeps_windows = keeps_windows;
        settings.is_on_cluster = self.is_on_cluster;
        settings.closes_windows = self.closes_windows;
        Ok(settings)
    }

    /// What another process needs to do the same. It has its own threads, address and the like.
    pub(super) fn without_those_of_process(&self) -> Given {
        let mut given = self.given.clone();
        given.retain(|name, value| {
            name != SERVICE && (lasts(name) || self.initial.get(name) != Some(value))
        });
        given
    }

    /// A setting that is taken once, and had another value under `then`.
    pub(super) fn differs_from<'a>(&'a self, then: &'a Given) -> Option<&'a String> {
        let mut names = self.given.keys().chain(then.keys());
        names.find(|name| lasts(name) && self.given.get(*name) != then.get(*name))
    }

    /// Every setting, with its value if it has been given one.
    pub(super) fn all(&self) -> BTreeMap<String, Option<String>> {
        let given = self
            .given
            .clone()
            .into_iter()
            .map(|(name, value)| (name, Some(value)));
        names()
            .map(|name| (name.to_owned(), None))
            .chain(given)
            .collect()
    }

    pub(super) fn for_functions(&self) -> impl Iterator<Item = (&String, &String)> {
        self.given
            .iter()
            .filter(|(name, _)| name.starts_with(FUNCTION_PREFIX))
    }

    pub(super) fn start_at(&self) -> StartAt {
        if self.starts_at_end {
            StartAt::Latest
        } else {
            StartAt::Earliest
        }
    }

    pub(super) fn application(&self, id: &str, default_emission: Emission) -> millbeck::Settings {
        let mut settings =
            millbeck::Settings::new(id).emission(self.emission.unwrap_or(default_emission));
        // On the embedded log every producer is ours, and commits all partitions together.
        if !self.is_on_cluster {
            settings = settings.idle_writer_delay(Duration::ZERO);
        }
        // A deleted row is in the internal topics too.
        for key in ["max.compaction.lag.ms", "delete.retention.ms"] {
            if let Some(value) = self.topic_config.get(key) {
                settings = settings.topic_config(key, value);
            }
        }
        // Its readers are to wait for its last windows.
        if self.closes_windows {
            settings = settings.idle_timeout(Duration::MAX);
        }
        for (name, value) in &self.given {
            if OF_APPLICATIONS.contains(&name.as_str()) {
                settings = give(settings, name, value).expect("it was tried when it was set");
            }
        }
        match self.commit_interval {
            Some(interval) => settings.commit_interval(interval),
            None => settings,
        }
    }

    /// The initial settings, and then these.
    fn with(&self, given: &Given) -> Result<Self, SqlError> {
        let mut settings = Self {
            initial: self.initial.clone(),
            is_on_cluster: self.is_on_cluster,
            closes_windows: self.closes_windows,
            ..Self::default()
        };
        settings.planner.keeps_windows = self.planner.keeps_windows;
        let mut all: Vec<_> = self.initial.iter().chain(given).collect();
        // It changes other settings' defaults, and must not undo their values.
        all.sort_by_key(|(name, _)| *name != plan::STRICT);
        for (name, value) in all {
            settings.take(name, value, Span::default(), Span::default())?;
        }
        Ok(settings)
    }

    fn take(
        &mut self,
        name: &str,
        value: &str,
        name_span: Span,
        span: Span,
    ) -> Result<(), SqlError> {
        if let Some((_, _, take)) = DECLARED.iter().find(|(known, ..)| *known == name) {
            take(self, &value.trim().to_lowercase()).map_err(|expected| {
                SqlError::mistake(format!("{name} must be {expected}"), span)
            })?;
        } else if ALWAYS_ON.contains(&name) {
            if !value.trim().eq_ignore_ascii_case("true") {
                return Err(SqlError::mistake(format!("{name} must be true"), span));
            }
        } else if WITHOUT_EFFECT.contains(&name) || name.starts_with(FUNCTION_PREFIX) {
            // A function reads its own settings when a call of it is planned.
        } else if OF_APPLICATIONS.contains(&name) {
            let trial = give("trial".into(), name, value);
            trial.map_err(|error| SqlError::mistake(error.to_string(), span))?;
        } else if name == SERVICE {
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
            if value.is_empty() || !value.bytes().all(is_allowed) {
                let message = format!("{name} must be of ASCII letters, digits, '.', '_' and '-'");
                return Err(SqlError::mistake(message, span));
            }
            self.service = Some(value.into());
        } else if let Some(key) = name.strip_prefix(TOPIC_PREFIX) {
            let trial = MemoryLog::new().create_topic("trial", &TopicSpec::new(1).set(key, value));
            trial.map_err(|error| SqlError::mistake(error.to_string(), name_span.to(span)))?;
            self.topic_config.insert(key.to_owned(), value.to_owned());
        } else if !self.planner.set(name, Some(value), span)? {
            return Err(unknown(name, name_span));
        }
        self.given.insert(name.to_owned(), value.to_owned());
        Ok(())
    }
}

fn give(to: millbeck::Settings, name: &str, value: &str) -> millbeck::Result<millbeck::Settings> {
    match name {
        "processing.guarantee" => to.set(name, &value.to_lowercase()),
        _ => to.set(name, value),
    }
}

fn plain(name: &str) -> &str {
    name.strip_prefix(STREAMS_PREFIX).unwrap_or(name)
}

fn names() -> impl Iterator<Item = &'static str> {
    let declared = DECLARED.iter().map(|(name, ..)| *name);
    let others = OF_APPLICATIONS.iter().chain(plan::Settings::NAMES);
    declared.chain(others.copied()).chain([SERVICE])
}

pub(super) fn is_known(name: &str) -> bool {
    let name = plain(name);
    names().any(|known| known == name)
        || [ALWAYS_ON, WITHOUT_EFFECT]
            .iter()
            .any(|list| list.contains(&name))
        || [TOPIC_PREFIX, FUNCTION_PREFIX]
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// Whether it says who this process is, which no statement in it can change.
pub(super) fn is_of_process(name: &str) -> bool {
    [SERVICE, "application.server", "group.instance.id"].contains(&plain(name))
}

fn lasts(name: &str) -> bool {
    !ALWAYS_ON.contains(&name)
        && !OF_APPLICATIONS.contains(&name)
        && !WITHOUT_EFFECT.contains(&name)
        && !DECLARED
            .iter()
            .any(|(known, taken, _)| *known == name && *taken == Taken::EachRun)
}

fn unknown(name: &str, span: Span) -> SqlError {
    let error =
        SqlError::mistake(format!("there is no setting {name}"), span).suggest(name, names());
    match error.label() {
        Some(_) => error,
        None => error.with_help("SHOW PROPERTIES lists them"),
    }
}
