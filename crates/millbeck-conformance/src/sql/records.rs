//! Feeds a case's inputs to its queries, and checks what they write.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use millbeck::{Headers, Topic};
use millbeck_sql::Engine;
use millbeck_sql::catalog::{Catalog, KeyWindow, Source};
use millbeck_sql::plan::PersistentQuery;

use super::case::{Case, topic_of};
use super::codecs::Side;
use super::compare;
use super::json::Json;
use super::schemas::Schemas;
use crate::suite::Result;

type Payload = Option<Vec<u8>>;
type Record = millbeck::Record<Payload, Payload>;

/// A window as a case gives it.
#[derive(Debug, PartialEq)]
struct Window {
    start: i64,
    end: i64,
    is_session: bool,
}

pub(super) struct Topics<'a> {
    case: &'a Case,
    catalog: &'a Catalog,
    schemas: &'a Schemas,
    pub written: BTreeMap<&'a str, Vec<Record>>,
}

impl<'a> Topics<'a> {
    pub(super) fn new(case: &'a Case, catalog: &'a Catalog, schemas: &'a Schemas) -> Self {
        Self {
            case,
            catalog,
            schemas,
            written: BTreeMap::new(),
        }
    }

    /// Runs the queries one after another. The inner error is that of one which has stopped.
    pub(super) fn run_queries(&mut self, engine: &Engine) -> Result<millbeck::Result<()>> {
        for query in self.catalog.queries() {
            let mut driver = engine.isolate(query)?;
            for (topic, record) in self.inputs_of(query)? {
                driver.enqueue(&Topic::new(topic), &record)?;
                if let Err(error) = driver.run() {
                    return Ok(Err(error));
                }
            }
            if query.writes() {
                let records = driver.read(&Topic::new(&query.sink.topic))?;
                self.written
                    .entry(&query.sink.topic)
                    .or_default()
                    .extend(records);
            }
        }
        Ok(Ok(()))
    }

    fn inputs_of(&self, query: &'a PersistentQuery) -> Result<Vec<(&'a str, Record)>> {
        let mut topics: Vec<&str> = Vec::new();
        for source in query.plan.sources() {
            if !topics.contains(&source.topic.as_str()) {
                topics.push(&source.topic);
            }
        }
        let mut records = Vec::new();
        for (index, input) in self.case.inputs().iter().enumerate() {
            if topics.contains(&topic_of(input)) {
                let record = self.encode(input);
                let record = record.map_err(|cause| format!("input {}: {cause}", index + 1))?;
                records.push((topic_of(input), record));
            }
        }
        topics.retain(|topic| records.iter().all(|(other, _)| other != topic));
        for topic in topics {
            let written = self.written.get(topic).into_iter().flatten();
            records.extend(written.map(|record| (topic, record.clone())));
        }
        Ok(records)
    }

    fn source(&self, topic: &str) -> Result<&'a Source> {
        let found = self.catalog.sources().find(|source| source.topic == topic);
        Ok(found.ok_or_else(|| format!("no stream or table has the topic {topic}"))?)
    }

    pub(super) fn encode(&self, input: &Json) -> Result<Record> {
        let [keys, values] = Side::both(self.source(topic_of(input))?);
        let mut key = keys.encode(input.get("key"), self.schemas)?;
        if let (Some(key), Some(window)) = (&mut key, window_of(input)) {
            if window.is_session {
                key.extend(window.end.to_be_bytes());
            }
            key.extend(window.start.to_be_bytes());
        }
        Ok(Record {
            key,
            value: values.encode(input.get("value"), self.schemas)?,
            timestamp: input.get("timestamp").as_i64().unwrap_or(0),
            headers: headers_of(input)?,
        })
    }

    pub(super) fn check_outputs(&self) -> Result<()> {
        let outputs = self.case.outputs();
        for topic in outputs.iter().map(topic_of).collect::<BTreeSet<_>>() {
            let expected: Vec<&Json> = outputs.iter().filter(|it| topic_of(it) == topic).collect();
            let actual = self.written.get(topic).map_or(&[][..], Vec::as_slice);
            let counts = format!("expected {}, got {}", expected.len(), actual.len());
            let is_uneven = expected.len() != actual.len();
            for (index, (expected, actual)) in expected.iter().zip(actual).enumerate() {
                self.check(expected, actual).map_err(|cause| {
                    let aside = is_uneven.then(|| format!(" ({counts})"));
                    let aside = aside.unwrap_or_default();
                    format!("{topic} record {}{aside}: {cause}", index + 1)
                })?;
            }
            if is_uneven {
                return Err(format!("{topic} has the wrong count of records: {counts}").into());
            }
        }
        Ok(())
    }

    fn check(&self, expected: &Json, actual: &Record) -> Result<()> {
        let source = self.source(topic_of(expected))?;
        let (key, window) = split_key(actual.key.as_deref(), source.window)?;
        let is_exact = self.case.property("use.exact.numeric.comparison") != Some("false");
        for (side, bytes) in Side::both(source)
            .into_iter()
            .zip([key, actual.value.as_deref()])
        {
            let (name, mut found) = (side.name(), side.decode(bytes, self.schemas)?);
            if !is_exact {
                found = compare::inexact(found);
            }
            if !compare::matches(expected.get(name), &found) {
                return Err(format!("{name} {found}, expected {}", expected.get(name)).into());
            }
        }
        let timestamp = expected.get("timestamp").as_i64();
        same("window", &window, &window_of(expected))?;
        same(
            "time",
            &actual.timestamp,
            &timestamp.unwrap_or(actual.timestamp),
        )?;
        same("headers", &actual.headers, &headers_of(expected)?)
    }
}

pub(super) fn same<T: PartialEq + std::fmt::Debug>(
    what: &str,
    actual: &T,
    expected: &T,
) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    Err(format!("{what} {actual:?}, expected {expected:?}").into())
}

fn window_of(record: &Json) -> Option<Window> {
    let window = record.get("window");
    Some(Window {
        start: window.get("start").as_i64()?,
        end: window.get("end").as_i64()?,
        is_session: window.get("type").text().eq_ignore_ascii_case("session"),
    })
}

fn split_key(
    key: Option<&[u8]>,
    kind: Option<KeyWindow>,
) -> Result<(Option<&[u8]>, Option<Window>)> {
    fn last_time(bytes: &[u8]) -> Result<(&[u8], i64)> {
        let (rest, time) = bytes.split_last_chunk().ok_or("the key has no window")?;
        Ok((rest, i64::from_be_bytes(*time)))
    }
    let (Some(key), Some(kind)) = (key, kind) else {
        return Ok((key, None));
    };
    let (key, start) = last_time(key)?;
    let (key, end) = match kind {
        KeyWindow::Time { size_ms, .. } => (key, start + size_ms),
        KeyWindow::Session | KeyWindow::Calendar => last_time(key)?,
    };
    let is_session = kind == KeyWindow::Session;
    Ok((
        Some(key),
        Some(Window {
            start,
            end,
            is_session,
        }),
    ))
}

fn headers_of(record: &Json) -> Result<Headers> {
    let header = |header: &Json| {
        let value = header
            .get("VALUE")
            .as_str()
            .map(|text| BASE64_STANDARD.decode(text));
        Ok((header.get("KEY").text(), value.transpose()?))
    };
    record.get("headers").items().iter().map(header).collect()
}
