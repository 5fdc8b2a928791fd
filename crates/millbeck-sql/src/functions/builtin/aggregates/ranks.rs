//! The least and the greatest values. None of these can take a row back.

use std::cmp::Ordering;

use millbeck_formats::{Field, SqlType, Value};

use super::{edit, empty_array, items, kept_count};
use crate::expr::order;
use crate::functions::{Call, EvalError, Fold, Function, Overload, Type};

pub(super) fn all() -> Vec<Function> {
    let (value, count) = (Type::ORDERED, Type::INT.constant());
    let plain = [value.clone(), count.clone()];
    let with_others = [value.clone(), Type::ANY, Type::ANY.repeated(), count];
    vec![
        Function::new(
            "MIN",
            "The least value, skipping nulls.",
            [extreme(Ordering::Less)],
        )
        .example("MIN(x) for x in ARRAY['b', NULL, 'a']", "a"),
        Function::new(
            "MAX",
            "The greatest value, skipping nulls.",
            [extreme(Ordering::Greater)],
        )
        .example("MAX(x) for x in ARRAY[1, 3, 2]", "3"),
        Function::new(
            "TOPK",
            "The greatest values that are not null, greatest first; the last argument says how \
             many. Other arguments are kept beside each value, in a struct. For streams only.",
            [
                Overload::aggregate(plain.clone(), value.clone().array(), |call| top(call, true)),
                Overload::aggregate(with_others, value.clone().array(), |call| top(call, true))
                    .adjust_result("ARRAY<STRUCT<`sort_col`, `col0`, ...>>", ranked_rows),
            ],
        )
        .example("TOPK(x, 2) for x in ARRAY[5, 9, 9, 1]", "[9, 9]")
        .example(
            "TOPK(LEN(x), x, 1) for x in ARRAY['ash', 'birch']",
            "[Struct{sort_col=5,col0=birch}]",
        ),
        Function::new(
            "TOPKDISTINCT",
            "Like `TOPK`, without duplicates. For streams only.",
            [Overload::aggregate(plain, value.array(), |call| {
                top(call, false)
            })],
        )
        .example("TOPKDISTINCT(x, 2) for x in ARRAY[5, 9, 9, 1]", "[9, 5]"),
    ]
}

fn extreme(wanted: Ordering) -> Overload {
    let step = move |state: &mut [Value], candidate: &[Value]| {
        if order::beats(&candidate[0], &state[0], wanted) {
            state[0].clone_from(&candidate[0]);
        }
        Ok(())
    };
    Overload::aggregate([Type::ORDERED], Type::ORDERED, move |_| {
        Ok(Fold {
            extreme: Some(wanted),
            ..Fold::new([Value::Null], step, step).exact_in_parts()
        })
    })
}

fn ranked_rows(_: SqlType, arguments: &[Option<SqlType>]) -> SqlType {
    let columns = arguments[..arguments.len() - 1].iter().enumerate();
    let fields = columns.map(|(index, sql_type)| {
        let name = index.checked_sub(1).map(|index| format!("col{index}"));
        let sql_type = sql_type.clone().unwrap_or(SqlType::String);
        Field::new(name.as_deref().unwrap_or("sort_col"), sql_type)
    });
    SqlType::Array(SqlType::Struct(fields.collect()).into())
}

/// The state is the result. Of equal values, the earlier stays ahead.
fn top(call: &Call, keeps_duplicates: bool) -> Result<Fold, EvalError> {
    fn rank(item: &Value) -> &Value {
        match item {
            Value::Struct(columns) => &columns[0],
            value => value,
        }
    }
    let count = kept_count(call, call.argument_count() - 1)?;
    let offer = move |best: &mut Value, value: &Value, item: &dyn Fn() -> Value| {
        let ahead = items(best).partition_point(|it| order::total(rank(it), value).is_ge());
        let is_repeat = items(best)[..ahead].last() == Some(value);
        if !value.is_null() && ahead < count && (keeps_duplicates || !is_repeat) {
            edit(best, |best| {
                best.insert(ahead, item());
                best.truncate(count);
            });
        }
    };
    let add = move |state: &mut [Value], arguments: &[Value]| {
        offer(&mut state[0], &arguments[0], &|| match arguments {
            [value] => value.clone(),
            columns => Value::Struct(columns.into()),
        });
        Ok(())
    };
    Ok(Fold::new([empty_array()], add, move |state, other| {
        for item in items(&other[0]) {
            offer(&mut state[0], rank(item), &|| item.clone());
        }
        Ok(())
    }))
}
