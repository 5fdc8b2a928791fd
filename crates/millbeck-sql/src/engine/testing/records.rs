//! A test whose records are in JSON files, as `ksql-test-runner` takes them.

use std::sync::Arc;

use millbeck::{BoxError, Headers, Record};
use millbeck_formats::{Format, Row, SqlType, Value};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::assertions::{Found, Payload};
use super::bench::Bench;
use super::{Mode, TestFailure};
use crate::catalog::{Column, RecordPart, Source};
use crate::syntax::quote_name;
use crate::{Engine, EngineOptions, Script, SqlError};

type Result<T, E = BoxError> = std::result::Result<T, E>;

/// Doubles that are this near are the same.
const TOLERANCE: f64 = 1e-6;

/// Statements, the records to send once they have run, and those that must come out.
#[derive(Debug, Clone, Copy)]
pub struct RecordTest<'a> {
    /// The statements.
    pub statements: &'a Script,
    /// The text of `{"inputs": [...]}`. Without it, the statements insert the records.
    pub inputs: Option<&'a str>,
    /// The text of `{"outputs": [...]}`.
    pub outputs: &'a str,
}

#[derive(Deserialize)]
struct Inputs {
    inputs: Vec<Written>,
}

#[derive(Deserialize)]
struct Outputs {
    outputs: Vec<Written>,
}

/// A record as a file gives it. Its key and value stay text, so that no number is rounded.
#[derive(Deserialize)]
struct Written {
    topic: String,
    key: Option<Box<RawValue>>,
    value: Option<Box<RawValue>>,
    timestamp: Option<i64>,
    window: Option<Window>,
    #[serde(default)]
    headers: Vec<Header>,
}

#[derive(Deserialize)]
struct Window {
    start: i64,
    end: i64,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
struct Header {
    key: String,
    value: Option<String>,
}

impl RecordTest<'_> {
    /// Runs it as [`Test::run`](super::Test::run) would.
    pub fn run(self, options: &EngineOptions, mode: Mode) -> Result<(), TestFailure> {
        let script = self.statements;
        let fail = |place: &str, cause: BoxError| {
            TestFailure::new(SqlError::runtime(format_args!("{place}: {cause}")), script)
        };
        let inputs = self.inputs.map(serde_json::from_str::<Inputs>).transpose();
        let inputs = inputs.map_err(|cause| fail("cannot read the inputs", cause.into()))?;
        let outputs = serde_json::from_str::<Outputs>(self.outputs);
        let mut outputs = outputs
            .map_err(|cause| fail("cannot read the outputs", cause.into()))?
            .outputs;
        let mut bench =
            Bench::new(options, mode).map_err(|error| TestFailure::new(error, script))?;
        bench.run(script, 0..script.text.len())?;
        for (index, input) in inputs.iter().flat_map(|it| &it.inputs).enumerate() {
            let record = input.encode(&bench.engine);
            let record = record.map_err(|cause| fail(&format!("input {}", index + 1), cause))?;
            let sent = bench.send(script, &input.topic, &record);
            sent.map_err(|errors| TestFailure::new(errors, script))?;
        }
        for (index, output) in outputs.iter_mut().enumerate() {
            // An inserted row has the time of day, for which such files have a 0.
            output.timestamp = output.timestamp.filter(|ms| *ms != 0 || inputs.is_some());
            let checked = output.check_next(&mut bench);
            checked.map_err(|cause| fail(&format!("output {}", index + 1), cause))?;
        }
        let mut checked = outputs
            .iter()
            .map(|output| output.check_none_left(&mut bench));
        checked.try_for_each(|it| it.map_err(|cause| fail("after the last output", cause)))
    }
}

impl Written {
    fn source(&self, engine: &Engine) -> Result<Arc<Source>> {
        let mut sources = engine.catalog().sources();
        let found = sources.find(|source| source.topic == self.topic).cloned();
        Ok(found.ok_or_else(|| format!("no stream or table has the topic {}", self.topic))?)
    }

    fn headers(&self) -> Result<Headers> {
        let header = |Header { key, value }: &Header| {
            let value = value
                .as_deref()
                .map(|text| Value::parse(text, &SqlType::Bytes));
            Ok(match value.transpose()? {
                Some(Value::Bytes(bytes)) => (key.clone(), Some(bytes)),
                _ => (key.clone(), None),
            })
        };
        self.headers.iter().map(header).collect()
    }

    fn encode(&self, engine: &Engine) -> Result<Record<Payload, Payload>> {
        let source = self.source(engine)?;
        let bytes = |part: &RecordPart, json: &Option<Box<RawValue>>| -> Result<Payload> {
            let Some(json) = json.as_deref().filter(|_| !part.columns.is_empty()) else {
                return Ok(None);
            };
            if let Some(text) = as_it_stands(part, json) {
                return Ok(Some(text.into_bytes()));
            }
            let (encoder, mut bytes) = (
                part.encoder_for_subject(engine.catalog().schemas())?,
                Vec::new(),
            );
            Ok(encoder
                .encode(&columns(part, Some(json))?, &mut bytes)?
                .then_some(bytes))
        };
        let mut key = bytes(&source.key, &self.key)?;
        if let (Some(key), Some(window)) = (&mut key, &self.window) {
            if window.kind.eq_ignore_ascii_case("session") {
                key.extend(window.end.to_be_bytes());
            }
            key.extend(window.start.to_be_bytes());
        }
        Ok(Record {
            key,
            value: bytes(&source.value, &self.value)?,
            timestamp: self.timestamp.unwrap_or(0),
            headers: self.headers()?,
        })
    }

    fn check_next(&self, bench: &mut Bench) -> Result<()> {
        let source = self.source(&bench.engine)?;
        let found = bench.assertions.next(&source, &bench.engine)?;
        let found =
            found.ok_or_else(|| format!("{} has no more records", quote_name(&source.name)))?;
        self.compare(&found, &source)
            .map_err(|cause| format!("{cause}; the record is {}", found.text(&source)).into())
    }

    fn compare(&self, found: &Found, source: &Source) -> Result<()> {
        if found.is_deletion != self.value.is_none() {
            return Err(if found.is_deletion {
                "expected a value"
            } else {
                "expected a null value"
            }
            .into());
        }
        let keys = source
            .key_columns()
            .zip(columns(&source.key, self.key.as_deref())?);
        let values = source
            .value_columns()
            .zip(columns(&source.value, self.value.as_deref())?);
        let mut times = Vec::from_iter(self.timestamp.map(|ms| (Column::RowTime, ms)));
        match (&self.window, source.window) {
            (Some(window), Some(_)) => times.extend([
                (Column::WindowStart, window.start),
                (Column::WindowEnd, window.end),
            ]),
            (Some(_), None) => return Err("expected a window".into()),
            (None, _) => {}
        }
        let times = times
            .into_iter()
            .map(|(column, ms)| (column, Value::BigInt(ms)));
        for (column, wanted) in keys.chain(values).chain(times) {
            found.compare(column, &wanted, source, TOLERANCE)?;
        }
        let (wanted, actual) = (self.headers()?, &found.headers);
        if wanted != *actual {
            return Err(format!("expected the headers {wanted:?}, but they are {actual:?}").into());
        }
        Ok(())
    }

    fn check_none_left(&self, bench: &mut Bench) -> Result<()> {
        let source = self.source(&bench.engine)?;
        Ok(bench.assertions.check_none_left(&source, &bench.engine)?)
    }
}

/// The payload, in the formats for which a file gives it directly.
fn as_it_stands(part: &RecordPart, json: &RawValue) -> Option<String> {
    match part.format {
        Format::Json => Some(json.get().to_owned()),
        Format::Delimited { .. } => {
            Some(serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()))
        }
        _ => None,
    }
}

/// The values of the columns that a key or a value in a file stands for.
fn columns(part: &RecordPart, json: Option<&RawValue>) -> Result<Row> {
    let Some(json) = json.filter(|_| !part.columns.is_empty()) else {
        return Ok(part.columns.iter().map(|_| Value::Null).collect());
    };
    let (decoder, text) = match as_it_stands(part, json) {
        Some(text) => (part.decoder()?, text),
        None => {
            let as_json = RecordPart::new(part.columns.clone(), Format::Json, !part.is_bare());
            (as_json.decoder()?, json.get().to_owned())
        }
    };
    let mut row = Row::new();
    decoder.decode(text.as_bytes(), &mut row)?;
    Ok(row)
}
