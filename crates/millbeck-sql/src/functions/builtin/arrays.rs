//! Functions of arrays.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt::Write;

use compact_str::CompactString;
use millbeck_formats::{SqlType, Value};

use super::limits::{check_items, check_length};
use crate::expr::order::{self, Identity};
use crate::functions::{Arguments, EvalError, Function, Overload, Type};

type Outcome = Result<Value, EvalError>;

pub(super) fn all() -> Vec<Function> {
    [readers(), builders(), sets()].concat()
}

fn readers() -> Vec<Function> {
    let (array, scalars) = (|| Type::T.array(), || Type::SCALAR.array());
    let extreme = |wanted| {
        [Overload::new([scalars()], Type::SCALAR, move |arguments| {
            Ok(order::extreme(arguments.items(0).iter(), wanted))
        })]
    };
    vec![
        Function::new(
            "ARRAY_LENGTH",
            "The number of items.",
            [Overload::new([array()], Type::INT, |arguments| {
                Ok(Value::Int(arguments.items(0).len() as i32))
            })
            .reads_little()],
        )
        .example("ARRAY_LENGTH(ARRAY[1, NULL])", "2"),
        Function::new(
            "ARRAY_CONTAINS",
            "Whether an item equals the value, which may be null. False for a null array.",
            [
                Overload::new([array(), Type::T], Type::BOOLEAN, |arguments| {
                    let is_wanted = |item| order::equal(item, arguments.value(1));
                    Ok(Value::Boolean(arguments.items(0).iter().any(is_wanted)))
                })
                .takes_nulls(),
            ],
        )
        .example("ARRAY_CONTAINS(ARRAY[1, 2], 2)", "true"),
        Function::new(
            "ARRAY_MIN",
            "The least item, skipping nulls.",
            extreme(Ordering::Less),
        )
        .example("ARRAY_MIN(ARRAY[2, NULL, 1])", "1"),
        Function::new(
            "ARRAY_MAX",
            "The greatest item, skipping nulls.",
            extreme(Ordering::Greater),
        )
        .example("ARRAY_MAX(ARRAY[FALSE, TRUE])", "true"),
        Function::new(
            "ARRAY_JOIN",
            "The items as text, with a comma between them by default. A null item is `null`, and a \
             null delimiter is empty.",
            [
                Overload::new([scalars(), Type::STRING.optional()], Type::STRING, join)
                    .takes_nulls(),
            ],
        )
        .parameters("items, delimiter")
        .example("ARRAY_JOIN(ARRAY[1, NULL, 3], '-')", "1-null-3"),
    ]
}

fn builders() -> Vec<Function> {
    let (array, scalars) = (|| Type::T.array(), || Type::SCALAR.array());
    vec![
        Function::new(
            "ARRAY_SORT",
            "The items in order, `ASC` by default or `DESC`, with nulls last. Any other direction \
             is an error.",
            [Overload::new(
                [scalars(), Type::STRING.optional()],
                scalars(),
                sort,
            )],
        )
        .parameters("items, direction")
        .example("ARRAY_SORT(ARRAY[1, NULL, 3], 'desc')", "[3, 1, null]"),
        Function::new(
            "ARRAY_CONCAT",
            "One array after the other. A null one is ignored.",
            [Overload::new([array(), array()], array(), concat).takes_nulls()],
        )
        .example("ARRAY_CONCAT(ARRAY[1], ARRAY[1, 2])", "[1, 1, 2]"),
        Function::new(
            "ARRAY_REMOVE",
            "The items that differ from a value, which may be null.",
            [Overload::new([array(), Type::T], array(), remove).takes_nulls()],
        )
        .example("ARRAY_REMOVE(ARRAY[1, NULL, 2], NULL)", "[1, 2]"),
        Function::new(
            "SLICE",
            "The items between two positions, both included. A null position means that end. A \
             position out of range gives null.",
            [
                Overload::new([array(), Type::INT, Type::INT], array(), slice)
                    .takes_nulls()
                    .reads_little(),
            ],
        )
        .parameters("items, first, last")
        .example("SLICE(ARRAY['a', 'b', 'c'], 2, NULL)", "[b, c]"),
        Function::new(
            "GENERATE_SERIES",
            "The numbers from one to another, both included. The default step is 1 or -1, as \
             needed. A step that leads nowhere is an error.",
            [Type::INT, Type::BIGINT].map(|each| {
                let parameters = [each.clone(), each.clone(), Type::INT.optional()];
                Overload::new(parameters, each.array(), series)
            }),
        )
        .parameters("first, last, step")
        .example("GENERATE_SERIES(9, 1, -3)", "[9, 6, 3]"),
    ]
}

fn sets() -> Vec<Function> {
    let array = || Type::T.array();
    let by_membership = |is_kept| {
        [Overload::new(
            [array(), array()],
            array(),
            move |arguments| {
                let others: HashSet<_> = arguments.items(1).iter().map(Identity).collect();
                let is_wanted = |item: &&Value| others.contains(&Identity(item)) == is_kept;
                Ok(distinct(arguments.items(0).iter().filter(is_wanted)))
            },
        )]
    };
    vec![
        Function::new(
            "ARRAY_DISTINCT",
            "The items without duplicates, in the order of their first appearance. Null is an item \
             like any other.",
            [Overload::new([array()], array(), |arguments| {
                Ok(distinct(arguments.items(0).iter()))
            })],
        )
        .example("ARRAY_DISTINCT(ARRAY[2, NULL, 2, NULL])", "[2, null]"),
        Function::new(
            "ARRAY_UNION",
            "The distinct items of both arrays.",
            [Overload::new([array(), array()], array(), |arguments| {
                Ok(distinct(
                    arguments.items(0).iter().chain(arguments.items(1)),
                ))
            })],
        )
        .example("ARRAY_UNION(ARRAY[3, 1], ARRAY[1, 2])", "[3, 1, 2]"),
        Function::new(
            "ARRAY_INTERSECT",
            "The distinct items of the first array that are in the second.",
            by_membership(true),
        )
        .example("ARRAY_INTERSECT(ARRAY[3, 1, 1], ARRAY[1, 2])", "[1]"),
        Function::new(
            "ARRAY_EXCEPT",
            "The distinct items of the first array that are not in the second.",
            by_membership(false),
        )
        .example("ARRAY_EXCEPT(ARRAY[3, 3, 1], ARRAY[1, 2])", "[3]"),
    ]
}

fn distinct<'a>(items: impl Iterator<Item = &'a Value>) -> Value {
    let mut seen = HashSet::new();
    let first_seen = items.filter(|item| seen.insert(Identity(item)));
    Value::Array(first_seen.cloned().collect())
}

fn join(arguments: &Arguments<'_>) -> Outcome {
    let (Value::Array(items), Some(SqlType::Array(item_type))) =
        (arguments.value(0), arguments.call().argument_type(0))
    else {
        return Ok(Value::Null);
    };
    let delimiter = match arguments.value(1) {
        Value::String(delimiter) => delimiter.as_str(),
        _ if arguments.has(1) => "",
        _ => ",",
    };
    let mut text = CompactString::default();
    for (index, item) in items.iter().enumerate() {
        text.push_str(if index == 0 { "" } else { delimiter });
        write!(text, "{}", item.text(item_type)).map_err(EvalError::new)?;
        check_length(text.len())?;
    }
    Ok(Value::String(text.into()))
}

fn sort(arguments: &Arguments<'_>) -> Outcome {
    let direction = if arguments.has(1) {
        arguments.text(1)?
    } else {
        "ASC"
    };
    let is = |names: [&str; 2]| names.iter().any(|it| it.eq_ignore_ascii_case(direction));
    let is_descending = is(["DESC", "DESCENDING"]);
    if !is_descending && !is(["ASC", "ASCENDING"]) {
        return Err(EvalError::new(format_args!(
            "'{direction}' is not a direction; write 'ASC' or 'DESC'"
        )));
    }
    let mut items = arguments.items(0).to_vec();
    items.sort_by(|left, right| match (left.is_null(), right.is_null()) {
        (false, false) if is_descending => order::total(right, left),
        (false, false) => order::total(left, right),
        (left, right) => left.cmp(&right),
    });
    Ok(Value::Array(items.into()))
}

fn concat(arguments: &Arguments<'_>) -> Outcome {
    if arguments.values().all(Value::is_null) {
        return Ok(Value::Null);
    }
    let (first, second) = (arguments.items(0), arguments.items(1));
    check_items((first.len() + second.len()) as u128)?;
    Ok(Value::Array(first.iter().chain(second).cloned().collect()))
}

fn remove(arguments: &Arguments<'_>) -> Outcome {
    let Value::Array(items) = arguments.value(0) else {
        return Ok(Value::Null);
    };
    let is_kept = |item: &&Value| !order::equal(item, arguments.value(1));
    Ok(Value::Array(
        items.iter().filter(is_kept).cloned().collect(),
    ))
}

fn slice(arguments: &Arguments<'_>) -> Outcome {
    let Value::Array(items) = arguments.value(0) else {
        return Ok(Value::Null);
    };
    let position = |index, default| match *arguments.value(index) {
        Value::Int(position) => usize::try_from(position).ok(),
        _ => Some(default),
    };
    let part = || items.get(position(1, 1)?.checked_sub(1)?..position(2, items.len())?);
    Ok(part().map_or(Value::Null, |part| Value::Array(part.into())))
}

fn series(arguments: &Arguments<'_>) -> Outcome {
    let (first, last) = (arguments.integer(0)?, arguments.integer(1)?);
    let step = arguments.integer_or(2, if last < first { -1 } else { 1 })?;
    let distance = i128::from(last) - i128::from(first);
    if step == 0 || distance * i128::from(step) < 0 {
        return Err(EvalError::new(format_args!(
            "a step of {step} does not lead from {first} to {last}"
        )));
    }
    let count = (distance / i128::from(step) + 1) as u128;
    check_items(count)?;
    let numbers = (0..count as i64).map(|index| match arguments.value(0) {
        Value::Int(_) => Value::Int((first + index * step) as i32),
        _ => Value::BigInt(first + index * step),
    });
    Ok(Value::Array(numbers.collect()))
}
