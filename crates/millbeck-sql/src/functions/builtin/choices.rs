//! Functions that choose among their arguments.

use std::cmp::Ordering;

use millbeck_formats::Value;

use crate::expr::order;
use crate::functions::{Arguments, EvalError, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "COALESCE",
            "The first argument that is not null.",
            [first_present([Type::T, Type::T.repeated()])],
        )
        .example("COALESCE(NULL, 2, 3)", "2"),
        Function::new(
            "IFNULL",
            "The first argument, or the second if the first is null.",
            [first_present([Type::T, Type::T.optional()])],
        )
        .example("IFNULL(NULL, 'none')", "none"),
        Function::new(
            "NULLIF",
            "Null if the arguments are equal, else the first, even if the second is null.",
            [Overload::new([Type::T; 2], Type::T, unless_equal).takes_nulls()],
        )
        .example("NULLIF('n/a', 'n/a')", "null"),
        Function::new(
            "AS_VALUE",
            "Its argument. It copies a key column into a record's value.",
            [first_present([Type::T])],
        )
        .example("AS_VALUE(7)", "7"),
        Function::new(
            "GREATEST",
            "The greatest argument, skipping nulls.",
            extreme(Ordering::Greater),
        )
        .example("GREATEST(1, NULL, 3)", "3"),
        Function::new(
            "LEAST",
            "The least argument, skipping nulls.",
            extreme(Ordering::Less),
        )
        .example("LEAST('b', 'a')", "a"),
        Function::new(
            "ELT",
            "The string at a position in the list, or null if there is none.",
            [
                Overload::new([Type::INT, Type::STRING.repeated()], Type::STRING, nth)
                    .takes_nulls(),
            ],
        )
        .parameters("position, list")
        .example("ELT(2, 'low', 'high')", "high"),
        Function::new(
            "FIELD",
            "The position of a string in the list; 0 if it is not there, or is null.",
            [
                Overload::new([Type::STRING, Type::STRING.repeated()], Type::INT, position)
                    .takes_nulls(),
            ],
        )
        .parameters("wanted, list")
        .example("FIELD('high', 'low', 'high')", "2"),
    ]
}

fn first_present(parameters: impl Into<Vec<Type>>) -> Overload {
    Overload::new(parameters, Type::T, |arguments| {
        let present = arguments.values().find(|value| !value.is_null());
        Ok(present.cloned().unwrap_or_default())
    })
    .takes_nulls()
}

fn unless_equal(arguments: &Arguments<'_>) -> Result<Value, EvalError> {
    let value = Some(arguments.value(0)).filter(|it| !order::equal(it, arguments.value(1)));
    Ok(value.cloned().unwrap_or_default())
}

fn extreme(wanted: Ordering) -> impl Iterator<Item = Overload> {
    let types = [
        Type::INT,
        Type::BIGINT,
        Type::DECIMAL,
        Type::DOUBLE,
        Type::STRING,
        Type::BYTES,
        Type::DATE,
        Type::TIME,
        Type::TIMESTAMP,
    ];
    types.into_iter().map(move |each| {
        let parameters = [each.clone(), each.clone().repeated()];
        Overload::new(parameters, each, move |arguments| {
            Ok(order::extreme(arguments.values(), wanted))
        })
        .takes_nulls()
    })
}

fn nth(arguments: &Arguments<'_>) -> Result<Value, EvalError> {
    Ok(match *arguments.value(0) {
        Value::Int(position @ 1..) => arguments.value(position as usize).clone(),
        _ => Value::Null,
    })
}

fn position(arguments: &Arguments<'_>) -> Result<Value, EvalError> {
    let wanted = arguments.value(0);
    let mut list = arguments.values().skip(1);
    let found = list.position(|item| item == wanted && !item.is_null());
    Ok(Value::Int(found.map_or(0, |index| index as i32 + 1)))
}
