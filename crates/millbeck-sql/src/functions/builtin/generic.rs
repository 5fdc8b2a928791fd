//! Functions over values of many types.

use std::cmp::Ordering;

use millbeck_formats::Value;

use crate::expr::order;
use crate::functions::Type::{self, Any};
use crate::functions::{Function, Overload};

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "COALESCE",
            "The first argument that is not null.",
            [first_present([Any]).variadic()],
        ),
        Function::new(
            "IFNULL",
            "The first argument, or the second if the first is null.",
            [first_present([Any, Any]).optional(1)],
        ),
        Function::new(
            "NULLIF",
            "Null if the arguments are equal, else the first, even if the second is null.",
            [Overload::new([Any, Any], Any, |arguments| {
                let (value, unwanted) = (arguments.value(0), arguments.value(1));
                Ok(if order::equal(value, unwanted) {
                    Value::Null
                } else {
                    value.clone()
                })
            })
            .takes_nulls()],
        ),
        Function::new(
            "AS_VALUE",
            "Its argument. It copies a key column into a record's value.",
            [first_present([Any])],
        ),
        Function::new(
            "GREATEST",
            "The greatest argument, skipping nulls.",
            extreme(Ordering::Greater),
        ),
        Function::new(
            "LEAST",
            "The least argument, skipping nulls.",
            extreme(Ordering::Less),
        ),
        Function::new(
            "ARRAY_LENGTH",
            "The number of items.",
            [Overload::new([Any.array()], Type::INT, |arguments| {
                Ok(Value::Int(items(arguments.value(0)).len() as i32))
            })],
        ),
        Function::new(
            "ARRAY_CONTAINS",
            "Whether an item equals the value, which may be null. False for a null array.",
            [
                Overload::new([Any.array(), Any], Type::BOOLEAN, |arguments| {
                    let is_wanted = |item| order::equal(item, arguments.value(1));
                    Ok(Value::Boolean(
                        items(arguments.value(0)).iter().any(is_wanted),
                    ))
                })
                .takes_nulls(),
            ],
        ),
    ]
}

fn items(array: &Value) -> &[Value] {
    match array {
        Value::Array(items) => items,
        _ => &[],
    }
}

fn first_present(parameters: impl Into<Vec<Type>>) -> Overload {
    Overload::new(parameters, Any, |arguments| {
        Ok(arguments
            .values()
            .find(|value| !value.is_null())
            .cloned()
            .unwrap_or_default())
    })
    .takes_nulls()
}

fn extreme(wanted: Ordering) -> impl Iterator<Item = Overload> {
    let types = [
        Type::INT,
        Type::BIGINT,
        Type::Decimal,
        Type::DOUBLE,
        Type::STRING,
        Type::BYTES,
        Type::DATE,
        Type::TIME,
        Type::TIMESTAMP,
    ];
    types.into_iter().map(move |each| {
        Overload::new([each.clone()], each, move |arguments| {
            let better = |best, next| {
                if order::beats(next, best, wanted) {
                    next
                } else {
                    best
                }
            };
            Ok(arguments.values().fold(&Value::Null, better).clone())
        })
        .variadic()
        .takes_nulls()
    })
}
