//! Functions of maps.

use millbeck_formats::java::DEFAULT_CAPACITY;
use millbeck_formats::{Field, SqlType, Value};

use crate::expr::order;
use crate::functions::{Arguments, EvalError, Function, Overload, Type};

const K: Type = Type::generic('K');
const V: Type = Type::generic('V');

pub(super) fn all() -> Vec<Function> {
    let map = || Type::map(K, V);
    vec![
        Function::new(
            "MAP_KEYS",
            "The keys, in the map's order.",
            [Overload::new([map()], K.array(), |arguments| {
                let keys = arguments.entries(0).iter().map(|(key, _)| key.clone());
                Ok(Value::Array(keys.collect()))
            })],
        )
        .example("MAP_KEYS(MAP('a' := 1, 'b' := 2))", "[a, b]"),
        Function::new(
            "MAP_VALUES",
            "The values, in the map's order.",
            [Overload::new([map()], V.array(), |arguments| {
                let values = arguments.entries(0).iter().map(|(_, value)| value.clone());
                Ok(Value::Array(values.collect()))
            })],
        )
        .example("MAP_VALUES(MAP('a' := 1, 'b' := 2))", "[1, 2]"),
        Function::new(
            "MAP_UNION",
            "The entries of both maps. For a key in both the second wins. A null map is ignored.",
            [Overload::new([map(), map()], map(), union).takes_nulls()],
        )
        .example("MAP_UNION(MAP('a' := 1), MAP('a' := 2))", "{a=2}"),
        Function::new(
            "AS_MAP",
            "A map of keys and values in the same positions. Missing values are null, and surplus \
             ones are dropped.",
            [Overload::new([K.array(), V.array()], map(), |arguments| {
                let keys = arguments.items(0);
                let values = arguments.items(1).iter().cloned();
                let values = values.chain(std::iter::repeat(Value::Null));
                Ok(order::map_of(keys.iter().cloned().zip(values), keys.len()))
            })],
        )
        .parameters("keys, values")
        .example("AS_MAP(ARRAY['a', 'b'], ARRAY[1])", "{a=1, b=null}"),
        Function::new(
            "ENTRIES",
            "The entries as structs, by key if `sorted` is true, and else in the map's order.",
            [Overload::new([map(), Type::BOOLEAN], map(), entries)
                .adjust_result("ARRAY<STRUCT<K K, V V>>", entry_list)],
        )
        .parameters("map, sorted")
        .example("ENTRIES(MAP('a' := 1), TRUE)", "[Struct{K=a,V=1}]"),
    ]
}

fn union(arguments: &Arguments<'_>) -> Result<Value, EvalError> {
    if arguments.values().all(Value::is_null) {
        return Ok(Value::Null);
    }
    let entries = arguments.entries(0).iter().chain(arguments.entries(1));
    Ok(order::map_of(entries.cloned(), DEFAULT_CAPACITY))
}

fn entry_list(map: SqlType, _: &[Option<SqlType>]) -> SqlType {
    let SqlType::Map(key, value) = &map else {
        return map;
    };
    let field = |name, sql_type: &SqlType| Field::new(name, sql_type.clone());
    SqlType::Array(SqlType::Struct([field("K", key), field("V", value)].into()).into())
}

fn entries(arguments: &Arguments<'_>) -> Result<Value, EvalError> {
    let mut entries = arguments.entries(0).to_vec();
    if *arguments.value(1) == Value::Boolean(true) {
        entries.sort_by(|left, right| order::total(&left.0, &right.0));
    }
    let structs = entries.into_iter();
    let structs = structs.map(|(key, value)| Value::Struct([key, value].into()));
    Ok(Value::Array(structs.collect()))
}
