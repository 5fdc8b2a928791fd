//! Functions that treat strings and bytes alike.

use std::ops::Range;

use compact_str::CompactString;
use millbeck_formats::Value;

use super::limits::{check_length, few_enough};
use crate::expr::EvalError;
use crate::functions::{Arguments, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "LEN",
            "The length.",
            both(|each| {
                Overload::new([each], Type::INT, |arguments| {
                    Ok(Value::Int(length(arguments.value(0)) as i32))
                })
            }),
        )
        .example("LEN('café')", "4"),
        Function::new(
            "CONCAT",
            "The arguments joined, skipping nulls. The operator `||` does the same.",
            both(concat),
        )
        .example("CONCAT('mill', NULL, 'beck')", "millbeck"),
        Function::new(
            "CONCAT_WS",
            "The parts joined by a separator, skipping null parts.",
            both(concat_with),
        )
        .parameters("separator, parts")
        .example("CONCAT_WS(', ', 'a', NULL, 'b')", "a, b"),
        Function::new(
            "SUBSTRING",
            "As much of that part as there is. A negative start counts from the end.",
            both(|each| {
                let parameters = [each.clone(), Type::INT, Type::INT.optional()];
                Overload::new(parameters, each, substring)
            }),
        )
        .parameters("whole, start, length")
        .example("SUBSTRING('millbeck', -4, 3)", "bec"),
        Function::new(
            "SPLIT",
            "The pieces, empty ones too. An empty delimiter splits into characters or bytes.",
            both(|each| {
                Overload::new([each.clone(), each.clone()], each.array(), |arguments| {
                    split(arguments.value(0), arguments.value(1))
                })
            }),
        )
        .parameters("whole, delimiter")
        .example("SPLIT('a//b', '/')", "[a, , b]"),
        Function::new(
            "LPAD",
            "Padded at the start, or cut at the end. Null for empty padding or a negative length.",
            both(|each| padded(each, true)),
        )
        .parameters("whole, length, padding")
        .example("LPAD('7', 3, '0')", "007"),
        Function::new(
            "RPAD",
            "Like `LPAD`, but padded at the end.",
            both(|each| padded(each, false)),
        )
        .parameters("whole, length, padding")
        .example("RPAD('a', 4, 'xy')", "axyx"),
    ]
}

fn both(overload: fn(Type) -> Overload) -> [Overload; 2] {
    [Type::STRING, Type::BYTES].map(overload)
}

fn concat(each: Type) -> Overload {
    Overload::new([each.clone(), each.clone().repeated()], each, |arguments| {
        check_length(arguments.values().map(|part| bytes(part).len()).sum())?;
        Ok(join(arguments, &Value::Null, arguments.values()))
    })
    .takes_nulls()
}

fn concat_with(each: Type) -> Overload {
    Overload::new([each.clone(), each.clone().repeated()], each, |arguments| {
        let separator = bytes(arguments.value(0)).len();
        let parts = arguments.values().skip(1).filter(|part| !part.is_null());
        let length: usize = parts.map(|part| separator + bytes(part).len()).sum();
        check_length(length.saturating_sub(separator))?;
        Ok(match arguments.value(0) {
            Value::Null => Value::Null,
            separator => join(arguments, separator, arguments.values().skip(1)),
        })
    })
    .takes_nulls()
}

fn bytes(value: &Value) -> &[u8] {
    match value {
        Value::String(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => &[],
    }
}

fn length(value: &Value) -> usize {
    match value {
        Value::String(text) if !text.is_ascii() => text.encode_utf16().count(),
        other => bytes(other).len(),
    }
}

/// Half of a surrogate pair becomes U+FFFD.
fn slice(value: &Value, range: Range<usize>) -> Value {
    match value {
        Value::String(text) if text.is_ascii() => Value::String(text[range].into()),
        Value::String(text) => {
            let units: Vec<u16> = text
                .encode_utf16()
                .take(range.end)
                .skip(range.start)
                .collect();
            Value::String(CompactString::from_utf16_lossy(units).into())
        }
        other => Value::Bytes(bytes(other)[range].into()),
    }
}

/// Joins the parts that are not null, as the call's result type.
fn join<'a>(
    arguments: &Arguments<'_>,
    separator: &'a Value,
    parts: impl Iterator<Item = &'a Value>,
) -> Value {
    let pieces = parts
        .filter(|part| !part.is_null())
        .flat_map(|part| [separator, part])
        .skip(1);
    if *arguments.call().result_type() == millbeck_formats::SqlType::Bytes {
        return Value::Bytes(pieces.flat_map(bytes).copied().collect());
    }
    let texts = pieces.filter_map(|piece| match piece {
        Value::String(text) => Some(text.as_str()),
        _ => None,
    });
    Value::String(texts.collect())
}

fn substring(arguments: &Arguments<'_>) -> Result<Value, EvalError> {
    let whole = length(arguments.value(0)) as i64;
    let position = arguments.integer(1)?;
    let start = if position < 0 {
        whole + position
    } else {
        position - 1
    }
    .clamp(0, whole);
    let end = (start + arguments.integer_or(2, whole)?).clamp(start, whole);
    Ok(slice(arguments.value(0), start as usize..end as usize))
}

fn split(whole: &Value, delimiter: &Value) -> Result<Value, EvalError> {
    let text = |piece: &str| Value::String(piece.into());
    let raw = |piece: &[u8]| Value::Bytes(piece.into());
    let pieces =
        match (whole, delimiter) {
            _ if bytes(whole).is_empty() => Ok(vec![whole.clone()]),
            (Value::String(whole), Value::String(empty)) if empty.is_empty() => {
                few_enough(whole.split_inclusive(|_| true).map(text))
            }
            (Value::String(whole), Value::String(delimiter)) => {
                few_enough(whole.split(delimiter.as_str()).map(text))
            }
            _ if bytes(delimiter).is_empty() => few_enough(bytes(whole).chunks(1).map(raw)),
            _ => {
                let (whole, delimiter) = (bytes(whole), bytes(delimiter));
                let mut start = 0;
                let ends = memchr::memmem::find_iter(whole, delimiter).chain([whole.len()]);
                few_enough(ends.map(|end| {
                    raw(&whole[std::mem::replace(&mut start, end + delimiter.len())..end])
                }))
            }
        };
    Ok(Value::Array(pieces?.into()))
}

fn padded(each: Type, at_start: bool) -> Overload {
    Overload::new(
        [each.clone(), Type::INT, each.clone()],
        each,
        move |arguments| {
            let (value, padding) = (arguments.value(0), arguments.value(2));
            let (Ok(wanted), period @ 1..) =
                (usize::try_from(arguments.integer(1)?), length(padding))
            else {
                return Ok(Value::Null);
            };
            check_length(wanted)?;
            let Some(missing) = wanted.checked_sub(length(value)) else {
                return Ok(slice(value, 0..wanted));
            };
            let last = slice(padding, 0..missing % period);
            let whole = match padding {
                Value::String(text) => Value::String(text.as_str().repeat(missing / period).into()),
                other => Value::Bytes(bytes(other).repeat(missing / period).into()),
            };
            let fill = [&whole, &last];
            let (before, after) = if at_start {
                (None, Some(value))
            } else {
                (Some(value), None)
            };
            Ok(join(
                arguments,
                &Value::Null,
                before.into_iter().chain(fill).chain(after),
            ))
        },
    )
}
