//! Functions of strings.

use compact_str::CompactString;
use millbeck_formats::SqlString;
use millbeck_formats::{Value, java};

use super::limits::{check_length, few_enough};
use crate::expr::{EvalError, order};
use crate::functions::{Arguments, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    let search = [
        Type::STRING,
        Type::STRING,
        Type::INT.optional(),
        Type::INT.optional(),
    ];
    let map = Type::map(Type::STRING, Type::STRING);
    vec![
        mapped(
            "UCASE",
            "In upper case.",
            CompactString::from_str_to_uppercase,
        )
        .example("UCASE('Straße')", "STRASSE"),
        mapped(
            "LCASE",
            "In lower case.",
            CompactString::from_str_to_lowercase,
        )
        .example("LCASE('ÉTÉ')", "été"),
        mapped(
            "INITCAP",
            "In lower case, but for the start of each word.",
            capitalised,
        )
        .example("INITCAP('the OLD water-mill')", "The Old Water-mill"),
        mapped(
            "TRIM",
            "Without spaces or control characters at either end.",
            |text| text.trim_matches(|edge| edge <= ' ').into(),
        )
        .example("TRIM('  a b ')", "a b"),
        Function::new(
            "REPLACE",
            "Replaces every occurrence.",
            [Overload::of(replace)],
        )
        .parameters("text, old, new")
        .example("REPLACE('1.2.3', '.', '-')", "1-2-3"),
        Function::new(
            "INSTR",
            "The position of the nth occurrence, or 0, also for a null. A negative start searches \
             backward from the end.",
            [Overload::new(search, Type::INT, position).takes_nulls()],
        )
        .parameters("text, part, start, nth")
        .example("INSTR('banana', 'an', 1, 2)", "4"),
        Function::new(
            "SPLIT_TO_MAP",
            "Splits text into entries, and those into keys and values. An entry with no key \
             delimiter is dropped, and so is what follows a second one. Null if a delimiter is \
             empty, or they are equal.",
            [Overload::new([Type::STRING; 3], map, split_to_map)],
        )
        .parameters("text, entry_delimiter, key_delimiter")
        .example("SPLIT_TO_MAP('a:1;b:2;c', ';', ':')", "{a=1, b=2}"),
        Function::new(
            "CHR",
            "The character of a code point, or the characters of `\\uXXXX` escapes. Null if there \
             are none such.",
            [
                Overload::of(|code: i32| char::from_u32(code.cast_unsigned()).map(String::from)),
                Overload::of(unescaped),
            ],
        )
        .example("CHR(65)", "A")
        .example(r"CHR('\u00e9')", "é"),
    ]
}

fn mapped(name: &str, description: &str, map: fn(&str) -> CompactString) -> Function {
    let map = move |text: &str| SqlString::from(map(text));
    Function::new(name, description, [Overload::of(map)])
}

fn capitalised(text: &str) -> CompactString {
    let mut result = CompactString::default();
    let lower = text.to_lowercase();
    for word in lower.split_inclusive([' ', '\t', '\n', '\x0B', '\x0C', '\r']) {
        let mut characters = word.chars();
        result.extend(characters.next().into_iter().flat_map(char::to_uppercase));
        result.push_str(characters.as_str());
    }
    result
}

fn replace(text: &str, old: &str, new: &str) -> Result<String, EvalError> {
    if new.len() > old.len() {
        let count = text.matches(old).count();
        check_length(
            text.len()
                .saturating_add(count.saturating_mul(new.len() - old.len())),
        )?;
    }
    Ok(text.replace(old, new))
}

fn split_to_map(arguments: &Arguments<'_>) -> Result<Value, EvalError> {
    let (between, within) = (arguments.text(1)?, arguments.text(2)?);
    if between.is_empty() || within.is_empty() || between == within {
        return Ok(Value::Null);
    }
    let entries = arguments.text(0)?.split(between).filter_map(|entry| {
        let mut parts = entry.split(within).map(|part| Value::String(part.into()));
        parts.next().zip(parts.next())
    });
    Ok(order::map_of(few_enough(entries)?, java::DEFAULT_CAPACITY))
}

fn unescaped(text: &str) -> Option<String> {
    let mut units = Vec::new();
    for escape in text.strip_prefix(r"\u")?.split(r"\u") {
        let (digits, rest) = escape.split_at_checked(4)?;
        units.push(u16::from_str_radix(digits, 16).ok()?);
        units.extend(rest.encode_utf16());
    }
    String::from_utf16(&units).ok()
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
    // Each place that begins well may cost the length of the part, until the steps run out.
    let is_match = |index: &usize| {
        part.first().is_none_or(|first| text[*index] == *first)
            && arguments.meter.spend(part.len() / 32).is_ok()
            && text[*index..].starts_with(&part)
    };
    let found = usize::try_from(arguments.integer_or(3, 1)? - 1)
        .ok()
        .and_then(|earlier| {
            if start < 0 {
                starts.rev().skip(skipped).filter(is_match).nth(earlier)
            } else {
                starts.skip(skipped).filter(is_match).nth(earlier)
            }
        });
    arguments.meter.spend(0)?;
    Ok(Value::Int(found.map_or(0, |index| index as i32 + 1)))
}
