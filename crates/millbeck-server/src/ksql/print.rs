//! `PRINT`, which guesses the formats of a topic's keys and values by striking out those that fail.

use std::io::{self, Write};

use millbeck::log::RecordRef;
use millbeck_formats::{Describer, Schemas, SqlType, Value};
use millbeck_sql::SqlError;
use millbeck_sql::service::{Printed, RecordSink};
use serde::de::IgnoredAny;

use super::framing::Framing;
use crate::error::{ApiError, Code, Result};
use crate::outlet::Outlet;

type Read = fn(&[u8]) -> Option<String>;

/// The likeliest come first.
const FORMATS: [(&str, Read); 5] = [
    ("JSON", |bytes| {
        serde_json::from_slice::<IgnoredAny>(bytes)
            .ok()
            .and_then(|_| text(bytes))
    }),
    ("KAFKA_STRING", text),
    ("KAFKA_INT", |bytes| {
        Some(i32::from_be_bytes(bytes.try_into().ok()?).to_string())
    }),
    ("KAFKA_BIGINT", |bytes| {
        Some(i64::from_be_bytes(bytes.try_into().ok()?).to_string())
    }),
    ("KAFKA_DOUBLE", |bytes| {
        Some(f64::from_be_bytes(bytes.try_into().ok()?).to_string())
    }),
];

fn text(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes).ok()?;
    let is_binary = |character: char| character.is_control() && !character.is_whitespace();
    // A record is one line.
    (!text.contains(is_binary)).then(|| text.replace('\n', "\\n").replace('\r', "\\r"))
}

/// Shows keys, or values.
struct Printer {
    describer: Describer,
    may_be_windowed: bool,
    /// The formats that have read all so far. `None` until there has been something to read.
    candidates: Option<Vec<String>>,
}

impl Printer {
    fn new(schemas: &Schemas, may_be_windowed: bool) -> Self {
        Self {
            describer: Describer::new(schemas),
            may_be_windowed,
            candidates: None,
        }
    }

    fn show(&mut self, bytes: Option<&[u8]>) -> String {
        let Some(bytes) = bytes else {
            return "<null>".to_owned();
        };
        let mut readings = self.readings(bytes);
        if self.may_be_windowed {
            readings.extend(self.windowed_readings(bytes));
        }
        let names = || readings.iter().map(|(name, _)| name.clone()).collect();
        let candidates = self.candidates.get_or_insert_with(names);
        candidates.retain(|name| readings.iter().any(|(known, _)| known == name));
        let chosen = readings
            .iter()
            .find(|(name, _)| candidates.first() == Some(name))
            .or(readings.first());
        let in_hexadecimal = || {
            bytes
                .iter()
                .fold("0x".to_owned(), |text, byte| text + &format!("{byte:02X}"))
        };
        chosen.map_or_else(in_hexadecimal, |(_, text)| text.clone())
    }

    fn readings(&mut self, bytes: &[u8]) -> Vec<(String, String)> {
        let framed = self
            .describer
            .describe(bytes)
            .map(|(name, text)| (name.to_string(), text));
        let plain = FORMATS
            .iter()
            .filter_map(|(name, read)| Some(((*name).to_owned(), read(bytes)?)));
        framed.into_iter().chain(plain).collect()
    }

    fn windowed_readings(&mut self, bytes: &[u8]) -> Vec<(String, String)> {
        let mut readings = Vec::new();
        let split = |bytes| {
            let (key, time) = <[u8]>::split_last_chunk(bytes)?;
            Some((key, i64::from_be_bytes(*time)))
                .filter(|(key, time)| !key.is_empty() && *time >> 48 == 0)
        };
        let Some((rest, start)) = split(bytes) else {
            return readings;
        };
        if let Some((key, end)) = split(rest).filter(|(_, end)| *end >= start) {
            let wrap = |(name, key)| (format!("SESSION({name})"), format!("[{key}@{start}/{end}]"));
            readings.extend(self.readings(key).into_iter().map(wrap));
        }
        for (name, key) in self.readings(rest) {
            readings.extend(
                ["HOPPING", "TUMBLING"]
                    .map(|kind| (format!("{kind}({name})"), format!("[{key}@{start}/-]"))),
            );
        }
        readings
    }

    fn guess(&self) -> String {
        match &self.candidates {
            None => "unknown, as all have been null".to_owned(),
            Some(names) if names.is_empty() => "none that is known fits them all".to_owned(),
            Some(names) => names.join(" or "),
        }
    }
}

struct Lines<'a> {
    outlet: &'a mut Outlet,
    framing: Framing,
    printers: [Printer; 2],
    guesses: [String; 2],
}

pub(super) fn write(
    records: Printed,
    framing: Framing,
    outlet: &mut Outlet,
    refusal: impl Fn(SqlError) -> ApiError,
) -> Result<()> {
    if matches!(framing, Framing::Array | Framing::Protobuf) {
        return Err(Code::NotAcceptable
            .because("PRINT gives lines of text, and neither an array nor Protobuf"));
    }
    outlet.keeps_alive = framing == Framing::Frames;
    let printers = [true, false].map(|is_key| Printer::new(records.schemas(), is_key));
    let mut lines = Lines {
        outlet,
        framing,
        printers,
        guesses: Default::default(),
    };
    records.run(&mut lines).or_else(|error| {
        let frame = |error: &ApiError, out: &mut Vec<u8>| {
            out.extend(format!("{}\n", framing.failure(error)).bytes())
        };
        outlet.fail(refusal(error), frame)
    })
}

impl Lines<'_> {
    fn line(&mut self, text: &str) -> io::Result<()> {
        match self.framing {
            Framing::Messages => writeln!(self.outlet.buffer, "{}", serde_json::Value::from(text)),
            _ => writeln!(self.outlet.buffer, "{text}"),
        }
    }
}

impl RecordSink for Lines<'_> {
    fn record(&mut self, partition: u32, record: &RecordRef<'_>) -> io::Result<()> {
        let (key, value) = (
            self.printers[0].show(record.key),
            self.printers[1].show(record.value),
        );
        let guesses = self.printers.each_ref().map(Printer::guess);
        if guesses != self.guesses {
            self.line(&format!("Key format: {}", guesses[0]))?;
            self.line(&format!("Value format: {}", guesses[1]))?;
            self.guesses = guesses;
        }
        let time = Value::Timestamp(record.timestamp)
            .text(&SqlType::Timestamp)
            .to_string();
        let time = time.replace('-', "/").replace('T', " ");
        self.line(&format!(
            "rowtime: {time} Z, key: {key}, value: {value}, partition: {partition}"
        ))?;
        self.outlet.flush_if_full()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.outlet.flush()
    }
}
