//! Functions of regular expressions.

use millbeck_formats::Value;
use millbeck_formats::java::{Match, Regex};

use super::limits::{MAX_LENGTH, check_length, few_enough};
use crate::functions::{Arguments, EvalError, Function, Overload, Prepared, Type};

type Outcome = Result<Value, EvalError>;

pub(super) fn all() -> Vec<Function> {
    let search = || [Type::STRING, Type::STRING, Type::INT.optional()];
    vec![
        Function::new(
            "REGEXP_EXTRACT",
            "The first match, or a group of it; null if there is none. The pattern comes first.",
            [with_pattern(search(), Type::STRING, 0, extract)],
        )
        .parameters("pattern, text, group")
        .example(r"REGEXP_EXTRACT('(\d+)-(\d+)', 'pages 12-34', 2)", "34"),
        Function::new(
            "REGEXP_EXTRACT_ALL",
            "All the matches, or a group of each; null if the pattern has no such group.",
            [with_pattern(search(), Type::STRING.array(), 0, extract_all)],
        )
        .parameters("pattern, text, group")
        .example(r"REGEXP_EXTRACT_ALL('\d+', 'pages 12-34')", "[12, 34]"),
        Function::new(
            "REGEXP_REPLACE",
            "Replaces every match. In the replacement, `$1` and `${name}` stand for groups.",
            [with_pattern([Type::STRING; 3], Type::STRING, 1, replace)],
        )
        .parameters("text, pattern, replacement")
        .example(
            r"REGEXP_REPLACE('Ann Lee', '(\w+) (\w+)', '$2, $1')",
            "Lee, Ann",
        ),
        Function::new(
            "REGEXP_SPLIT_TO_ARRAY",
            "The pieces between matches, empty ones too.",
            [with_pattern(
                [Type::STRING; 2],
                Type::STRING.array(),
                1,
                split,
            )],
        )
        .parameters("text, pattern")
        .example(r"REGEXP_SPLIT_TO_ARRAY('a, b;c', '[,;]\s*')", "[a, b, c]"),
    ]
}

fn with_pattern(
    parameters: impl Into<Vec<Type>>,
    result: Type,
    index: usize,
    body: fn(&Regex, &Arguments<'_>) -> Outcome,
) -> Overload {
    Overload::prepared(parameters, result, move |call| {
        let regex = Prepared::new(call, index, |text| Regex::new(text).map_err(EvalError::new));
        let varies = call.constant(index).is_none();
        Ok(move |arguments: &Arguments<'_>| {
            regex.with(arguments, |regex| {
                // It may have just been compiled.
                arguments
                    .meter
                    .spend(if varies { 16 * regex.size() } else { 0 })?;
                body(regex, arguments)
            })
        })
    })
}

fn group_index(arguments: &Arguments<'_>) -> Result<usize, EvalError> {
    usize::try_from(arguments.integer_or(2, 0)?)
        .map_err(|_| EvalError::new("a group's number cannot be negative"))
}

fn group(found: &Match<'_>, index: usize) -> Value {
    let text = found.group(index);
    text.map_or(Value::Null, |text| Value::String(text.into()))
}

fn extract(regex: &Regex, arguments: &Arguments<'_>) -> Outcome {
    let index = group_index(arguments)?;
    let first = regex
        .matches(arguments.text(1)?, arguments.meter.steps_left())
        .next()
        .transpose();
    let first = first.map_err(EvalError::new)?;
    Ok(first.map_or(Value::Null, |found| group(&found, index)))
}

fn extract_all(regex: &Regex, arguments: &Arguments<'_>) -> Outcome {
    let index = group_index(arguments)?;
    if index > regex.group_count() {
        return Ok(Value::Null);
    }
    // Groups inside look-ahead can overlap, and so add up to far more than the text.
    let mut length = 0;
    let groups = regex
        .matches(arguments.text(1)?, arguments.meter.steps_left())
        .map(|found| {
            let found = found.map_err(EvalError::new)?;
            length += found.group(index).map_or(0, str::len);
            check_length(length).map(|()| group(&found, index))
        });
    groups.collect::<Result<_, _>>().map(Value::Array)
}

fn replace(regex: &Regex, arguments: &Arguments<'_>) -> Outcome {
    let replaced = regex
        .replace_all(
            arguments.text(0)?,
            arguments.text(2)?,
            MAX_LENGTH,
            arguments.meter.steps_left(),
        )
        .map_err(EvalError::new)?;
    check_length(replaced.len())?;
    Ok(Value::String(replaced.into()))
}

fn split(regex: &Regex, arguments: &Arguments<'_>) -> Outcome {
    let pieces = regex
        .split(arguments.text(0)?, arguments.meter.steps_left())
        .map_err(EvalError::new)?;
    let pieces = pieces.into_iter().map(|piece| Value::String(piece.into()));
    Ok(Value::Array(few_enough(pieces)?.into()))
}
