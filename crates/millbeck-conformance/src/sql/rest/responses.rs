//! Compares a server's replies with those that a case expects.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use millbeck_formats::registry::{Language, Resolved, Schema, protobuf};
use prost_reflect::DynamicMessage;

use crate::sql::json::Json;
use crate::suite::Result;

pub(super) fn check(expected: &[Json], actual: &[Json]) -> Result<()> {
    if actual.len() < expected.len() {
        return Err(format!("{} responses, expected {}", actual.len(), expected.len()).into());
    }
    for (number, (expected, actual)) in (1..).zip(expected.iter().zip(actual)) {
        let checked = match expected.members() {
            [(kind, frames)] if kind == "query" => check_frames(frames.items(), actual.items()),
            [(kind, frames)] if kind == "queryProto" => {
                check_protobuf(frames.items(), actual.items())
            }
            [(_, entity)] => require(covers(entity, actual), "it differs"),
            _ => Err("it is not of one kind".into()),
        };
        checked.map_err(|cause| {
            format!("response {number}: {cause}\n     got {actual}\nexpected {expected}")
        })?;
    }
    Ok(())
}

fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Rows may come in any order, and all else in that which is given.
fn check_frames(expected: &[Json], actual: &[Json]) -> Result<()> {
    require(
        expected.len() == actual.len(),
        "the count of frames differs",
    )?;
    require(
        expected
            .iter()
            .zip(actual)
            .all(|(expected, actual)| covers(expected, actual)),
        "a frame differs",
    )?;
    fn rows(frames: &[Json]) -> Vec<&Json> {
        frames
            .iter()
            .map(|frame| frame.get("row").get("columns"))
            .filter(|row| !row.is_null())
            .collect()
    }
    require(
        is_among(&rows(expected), rows(actual), |a, b| equals(a, b)),
        "the rows differ",
    )
}

fn check_protobuf(expected: &[Json], actual: &[Json]) -> Result<()> {
    require(
        expected.len() == actual.len(),
        "the count of frames differs",
    )?;
    let text = actual
        .first()
        .map(|frame| frame.get("header").get("protoSchema").text());
    let schema = Resolved::unregistered(Schema::new(Language::Protobuf, text.unwrap_or_default()));
    let message = protobuf::Schema::parse(&schema)?.message(None)?;
    let (mut wanted, mut found) = (Vec::new(), Vec::new());
    for (expected, actual) in expected.iter().zip(actual) {
        match expected.get("row").as_str() {
            Some(row) => {
                let bytes =
                    BASE64_STANDARD.decode(actual.get("row").get("protobufBytes").text())?;
                found.push(DynamicMessage::decode(message.clone(), &*bytes)?.to_text_format());
                wanted.push(
                    DynamicMessage::parse_text_format(message.clone(), row)?.to_text_format(),
                );
            }
            None => require(covers(expected, actual), "a frame differs")?,
        }
    }
    require(is_among(&wanted, found, String::eq), "the rows differ")
}

/// Whether each of `expected` has an equal of its own in `actual`.
fn is_among<T>(expected: &[T], mut actual: Vec<T>, equals: impl Fn(&T, &T) -> bool) -> bool {
    expected.iter().all(|expected| {
        let found = actual.iter().position(|actual| equals(expected, actual));
        found.map(|index| actual.swap_remove(index)).is_some()
    })
}

/// Whether `actual` has all that `expected` has, but for rows' columns.
fn covers(expected: &Json, actual: &Json) -> bool {
    let Json::Object(members) = expected else {
        return equals(expected, actual);
    };
    matches!(actual, Json::Object(_))
        && members
            .iter()
            .all(|(name, expected)| match name.strip_suffix("|starts_with") {
                Some(name) => actual.get(name).text().starts_with(&expected.text()),
                None => name == "columns" || covers(expected, actual.get(name)),
            })
}

/// `1`, `1.0` and `1.00` all differ, and the order of members does not count.
fn equals(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Decimal(a), Json::Decimal(b)) => {
            a.as_bigint_and_exponent() == b.as_bigint_and_exponent()
        }
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equals(a, b))
        }
        (Json::Object(a), Json::Object(b)) => {
            is_among(a, b.clone(), |a, b| a.0 == b.0 && equals(&a.1, &b.1)) && a.len() == b.len()
        }
        _ => a == b,
    }
}
