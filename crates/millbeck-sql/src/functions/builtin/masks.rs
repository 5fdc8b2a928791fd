//! Functions that hide characters.

use std::ops::Range;

use millbeck_formats::Value;

use crate::functions::{Arguments, EvalError, Function, Overload, Type};

/// Which characters to hide, given the count argument and the length.
type Extent = fn(usize, usize) -> Range<usize>;

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "MASK",
            "Replaces upper-case letters, lower-case letters, digits and other characters, by \
             default with `X`, `x`, `n` and `-`. A null mask leaves that kind alone.",
            overloads(&[Type::STRING], |_, length| 0..length),
        )
        .parameters("text, upper, lower, digit, other")
        .example("MASK('Flat 4b')", "Xxxx-nx")
        .example("MASK('Flat 4b', '*', '*', '#', NULL)", "**** #*"),
        partial("MASK_LEFT", "only the first", "Xx-nCd", |count, _| 0..count),
        partial("MASK_RIGHT", "only the last", "Ab-nXx", |count, length| {
            length.saturating_sub(count)..length
        }),
        partial(
            "MASK_KEEP_LEFT",
            "all but the first",
            "Ab 1Xx",
            |count, length| count..length,
        ),
        partial(
            "MASK_KEEP_RIGHT",
            "all but the last",
            "Xx 1Cd",
            |count, length| 0..length.saturating_sub(count),
        ),
    ]
}

fn partial(name: &str, which: &str, of_sample: &str, extent: Extent) -> Function {
    Function::new(
        name,
        &format!("Like `MASK`, for {which} so many characters. A negative count is an error."),
        overloads(&[Type::STRING, Type::INT], extent),
    )
    .parameters("text, count, upper, lower, digit, other")
    .example(&format!("{name}('Ab 1Cd', 4)"), of_sample)
}

fn overloads(leading: &[Type], extent: Extent) -> [Overload; 2] {
    let first_mask = leading.len();
    [leading.to_vec(), [leading, &[Type::STRING; 4]].concat()].map(|parameters| {
        Overload::new(parameters, Type::STRING, move |arguments| {
            mask(arguments, first_mask, extent)
        })
        .takes_nulls()
    })
}

fn mask(arguments: &Arguments<'_>, first_mask: usize, extent: Extent) -> Result<Value, EvalError> {
    if arguments.values().take(first_mask).any(Value::is_null) {
        return Ok(Value::Null);
    }
    let count = match *arguments.value(1) {
        Value::Int(..0) => return Err(EvalError::new("the count cannot be negative")),
        Value::Int(count) => count as usize,
        _ => 0,
    };
    let mut masks = ['X', 'x', 'n', '-'].map(Some);
    for (mask, given) in masks.iter_mut().zip(arguments.values().skip(first_mask)) {
        *mask = match given {
            Value::String(text) if text.is_empty() => {
                return Err(EvalError::new(
                    "a mask is empty; write one character, or NULL",
                ));
            }
            Value::String(text) => text.chars().next(),
            _ => None,
        };
    }
    let [upper, lower, digit, other] = masks;
    let text = arguments.text(0)?;
    let hidden = extent(count, text.chars().count());
    let masked = text.chars().enumerate().map(|(index, character)| {
        let mask = match character {
            _ if !hidden.contains(&index) => None,
            _ if character.is_uppercase() => upper,
            _ if character.is_lowercase() => lower,
            _ if character.is_numeric() => digit,
            _ => other,
        };
        mask.unwrap_or(character)
    });
    Ok(Value::String(masked.collect()))
}
