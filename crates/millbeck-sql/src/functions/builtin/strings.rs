//! Functions of strings.

use compact_str::CompactString;
use millbeck_formats::Value;

use super::limits::check_length;
use crate::expr::EvalError;
use crate::functions::{Arguments, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "UCASE",
            "In upper case.",
            [mapped(CompactString::from_str_to_uppercase)],
        ),
        Function::new(
            "LCASE",
            "In lower case.",
            [mapped(CompactString::from_str_to_lowercase)],
        ),
        Function::new(
            "TRIM",
            "Without spaces or control characters at either end.",
            [mapped(|text| text.trim_matches(|edge| edge <= ' ').into())],
        ),
        Function::new(
            "REPLACE",
            "`(text, old, new)`: replaces every occurrence. Growing the text beyond 16 MiB is an error.",
            [Overload::new([Type::STRING; 3], Type::STRING, replace)],
        ),
        Function::new(
            "INSTR",
            "`(text, part, start, nth)`: the position of the nth occurrence, or 0, also for a null. A negative start searches backward from the end.",
            [Overload::new(
                [
                    Type::STRING,
                    Type::STRING,
                    Type::INT.optional(),
                    Type::INT.optional(),
                ],
                Type::INT,
                position,
            )
            .takes_nulls()],
        ),
    ]
}

fn mapped(map: fn(&str) -> CompactString) -> Overload {
    Overload::new([Type::STRING], Type::STRING, move |arguments| {
        Ok(Value::String(map(arguments.text(0)?)))
    })
}

fn replace(arguments: &Arguments<'_>) -> Result<Value, EvalError> {
    let (text, old, new) = (arguments.text(0)?, arguments.text(1)?, arguments.text(2)?);
    if new.len() > old.len() {
        let growth = text
            .matches(old)
            .count()
            .saturating_mul(new.len() - old.len());
        if growth > 0 {
            check_length(text.len().saturating_add(growth))?;
        }
    }
    Ok(Value::String(text.replace(old, new).into()))
}

fn position(arguments: &Arguments<'_>) -> Result<Value, EvalError> {
    if arguments.values().any(Value::is_null) {
        return Ok(Value::Int(0));
    }
    let text: Vec<u16> = arguments.text(0)?.encode_utf16().collect();
    let part: Vec<u16> = arguments.text(1)?.encode_utf16().collect();
    let start = arguments.integer_or(2, 1)?;
    let skipped = (start.unsigned_abs() as usize).saturating_sub(1);
    let starts = 0..(text.len() + 1).saturating_sub(part.len());
    let is_match = |index: &usize| text[*index..].starts_with(&part);
    let found = usize::try_from(arguments.integer_or(3, 1)? - 1)
        .ok()
        .and_then(|earlier| {
            if start < 0 {
                starts.rev().skip(skipped).filter(is_match).nth(earlier)
            } else {
                starts.skip(skipped).filter(is_match).nth(earlier)
            }
        });
    Ok(Value::Int(found.map_or(0, |index| index as i32 + 1)))
}
