//! Table functions.

use millbeck_formats::Value;

use crate::functions::{Arguments, EvalError, Function, Overload, Type};

const MAX_CUBE_ITEMS: usize = 20;

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "EXPLODE",
            "A row for each item, and none for a null or an empty array.",
            [Overload::table([Type::T.array()], Type::T, |arguments| {
                Ok(arguments.items(0).to_vec())
            })],
        )
        .example("EXPLODE(ARRAY['a', 'b'])", "[a, b]"),
        Function::new(
            "CUBE_EXPLODE",
            "A row for each different way to make some of the items null, from all of them to \
             none. More than 20 items is an error.",
            [Overload::table([Type::T.array()], Type::T.array(), cube)],
        )
        .example(
            "CUBE_EXPLODE(ARRAY[1, 2])",
            "[[null, null], [null, 2], [1, null], [1, 2]]",
        ),
    ]
}

fn cube(arguments: &Arguments<'_>) -> Result<Vec<Value>, EvalError> {
    let items = arguments.items(0);
    if items.len() > MAX_CUBE_ITEMS {
        return Err(EvalError::new(format_args!(
            "the array has {} items, and the limit is {MAX_CUBE_ITEMS}",
            items.len()
        )));
    }
    let bit = |index: usize| 1_u32 << (items.len() - 1 - index);
    let nulls = items.iter().enumerate().filter(|(_, item)| item.is_null());
    let null_bits: u32 = nulls.map(|(index, _)| bit(index)).sum();
    let row = |kept: u32| {
        let item = |(index, item): (usize, &Value)| match kept & bit(index) {
            0 => Value::Null,
            _ => item.clone(),
        };
        Value::Array(items.iter().enumerate().map(item).collect())
    };
    let choices = (0..1 << items.len()).filter(|kept| kept & null_bits == 0);
    choices
        .map(|kept| arguments.meter.keep(|| Ok(row(kept))))
        .collect()
}
