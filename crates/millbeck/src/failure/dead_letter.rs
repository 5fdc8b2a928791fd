//! The record that tells of a failure: the input as it was, followed by the headers of KIP-1034.

use millbeck_log::{Headers, RecordRef};

use super::Failure;
use crate::operators::Context;
use crate::{Error, Result};

pub(super) fn write(context: &mut Context, topic: &str, failure: &Failure<'_>) -> Result<()> {
    let raw = failure.input.map(|(_, raw)| raw);
    // A negative time would fail whoever reads the dead letters.
    let timestamp = raw.map(|raw| raw.timestamp).filter(|&time| time >= 0);
    let headers = headers(failure);
    let letter = RecordRef {
        offset: 0,
        timestamp: timestamp.unwrap_or_else(|| context.wall_clock_ms()),
        key: raw.and_then(|raw| raw.key),
        value: raw.and_then(|raw| raw.value),
        headers: headers.as_raw(),
    };
    let writer = context.writer_for(topic)?;
    context.writers[writer].write_copy(letter, context.partition)
}

fn headers(failure: &Failure<'_>) -> Headers {
    let (mut headers, topic, offset) = match failure.input {
        Some((partition, raw)) => (raw.headers.into(), Some(&*partition.topic), raw.offset),
        None => (Headers::default(), None, -1),
    };
    let mut push = |name: &str, text: Option<&str>| {
        headers.push(&format!("__streams.errors.{name}"), text.map(str::as_bytes));
    };
    push("exception", Some(class_name(failure.error)));
    push("message", Some(&failure.error.to_string()));
    push("stacktrace", Some(&failure.located().to_string()));
    push("topic", topic);
    let partition = failure
        .input
        .map_or(failure.task.partition, |(from, _)| from.partition);
    push("partition", Some(&partition.to_string()));
    push("offset", Some(&offset.to_string()));
    headers
}

fn class_name(error: &Error) -> &'static str {
    match error {
        Error::Decode(_) => "millbeck::Error::Decode",
        Error::Encode(_) => "millbeck::Error::Encode",
        Error::Function { .. } => "millbeck::Error::Function",
        Error::Panic(_) => "millbeck::Error::Panic",
        Error::Undeliverable(_) => "millbeck::Error::Undeliverable",
        _ => "millbeck::Error",
    }
}
