//! Splitting JSON text into its members, one level at a time.
//!
//! Numbers stay text, so no digit is lost before the column's type is known, and nothing here
//! recurses. It also takes what common writers emit beyond the standard: `NaN`, `Infinity` and a
//! comma before a closing bracket.

use memchr::{memchr, memchr2};

use super::numbers::parse_non_finite;
use super::record::{Kind, Record};
use crate::text::excerpt;

/// The members of an object, or the items of an array, which have no keys.
#[derive(Debug, Default)]
pub(super) struct Members {
    pub(super) keys: Record,
    pub(super) values: Record,
}

impl Members {
    /// Reads a trimmed array or object. The error says what is wrong with it.
    pub(super) fn read(&mut self, text: &str) -> Result<(), String> {
        self.keys.clear();
        self.values.clear();
        let is_object = text.starts_with('{');
        let closer = if is_object { '}' } else { ']' };
        let mut rest = text
            .strip_prefix(['{', '['])
            .ok_or_else(|| expected("'{' or '['", text))?;
        loop {
            rest = rest.trim_ascii_start();
            if let Some(after) = rest.strip_prefix(closer) {
                return if after.is_empty() {
                    Ok(())
                } else {
                    Err(expected("nothing more", after))
                };
            }
            if is_object {
                if !rest.starts_with('"') {
                    return Err(expected("a name in double quotes", rest));
                }
                rest = take_value(rest, &mut self.keys)?;
                rest = rest
                    .strip_prefix(':')
                    .ok_or_else(|| expected("':'", rest))?;
            }
            rest = take_value(rest.trim_ascii_start(), &mut self.values)?;
            if !rest.starts_with(closer) {
                rest = rest
                    .strip_prefix(',')
                    .ok_or_else(|| expected(&format!("',' or '{closer}'"), rest))?;
            }
        }
    }
}

fn expected(wanted: &str, found: &str) -> String {
    match found {
        "" => format!("is not valid JSON: it ends where {wanted} should be"),
        _ => format!(
            "is not valid JSON: expected {wanted} at '{}'",
            excerpt(found)
        ),
    }
}

/// Adds the value at the start of `text` to `record`, and returns what follows it.
fn take_value<'a>(text: &'a str, record: &mut Record) -> Result<&'a str, String> {
    let length = value_length(text).unwrap_or(0);
    let (value, rest) = text.split_at(length);
    match value.as_bytes() {
        [b'"', inner @ .., b'"'] if memchr(b'\\', inner).is_none() => {
            record.push(&value[1..length - 1], Kind::JsonString);
        }
        [b'"', ..] => match serde_json::from_str::<String>(value) {
            Ok(unescaped) => record.push(&unescaped, Kind::JsonString),
            Err(_) => return Err(expected("a string with valid escapes", value)),
        },
        [b'{' | b'[', ..] => record.push(value, Kind::JsonNested),
        b"null" => record.push(value, Kind::JsonNull),
        b"true" | b"false" => record.push(value, Kind::JsonLiteral),
        [b'-' | b'0'..=b'9', ..] if value.parse::<f64>().is_ok() => {
            record.push(value, Kind::JsonLiteral)
        }
        _ if parse_non_finite(value).is_some() => record.push(value, Kind::JsonLiteral),
        _ => return Err(expected("a whole value", text)),
    }
    Ok(rest.trim_ascii_start())
}

/// The length of the value at the start of `text`, unless the text ends first.
pub(super) fn value_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    if !matches!(bytes.first()?, b'"' | b'{' | b'[') {
        return bytes
            .iter()
            .position(|byte| matches!(byte, b',' | b'}' | b']') || byte.is_ascii_whitespace());
    }
    let (mut depth, mut place) = (0_usize, 0);
    loop {
        match bytes.get(place)? {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => loop {
                place += 1 + memchr2(b'"', b'\\', bytes.get(place + 1..)?)?;
                if bytes[place] == b'"' {
                    break;
                }
                place += 1;
            },
            _ => {}
        }
        place += 1;
        if depth == 0 {
            return Some(place);
        }
    }
}
