//! Seeded random types and values.

use std::sync::Arc;

use fastrand::Rng;
use millbeck_formats::{Field, SqlType, Value};

pub(crate) const MONEY: SqlType = SqlType::Decimal {
    precision: 6,
    scale: 2,
};

pub(crate) fn columns(rng: &mut Rng, depth: usize) -> Vec<Field> {
    (0..rng.usize(1..6))
        .map(|index| {
            Field::new(
                format!("C{index}{}", "_X".repeat(rng.usize(..9))),
                sql_type(rng, depth),
            )
        })
        .collect()
}

fn sql_type(rng: &mut Rng, depth: usize) -> SqlType {
    use SqlType::{BigInt, Boolean, Bytes, Date, Double, Int, String, Time, Timestamp};
    let scalars = [
        Boolean, Int, BigInt, Double, MONEY, String, Bytes, Date, Time, Timestamp,
    ];
    match rng.usize(..if depth == 0 { 10 } else { 13 }) {
        10 => SqlType::Array(Arc::new(sql_type(rng, depth - 1))),
        11 => SqlType::Map(Arc::new(String), Arc::new(sql_type(rng, depth - 1))),
        12 => SqlType::Struct(columns(rng, depth - 1).into()),
        index => scalars[index].clone(),
    }
}

/// Never empty, since DELIMITED reads that as null.
pub(crate) fn text(rng: &mut Rng) -> String {
    let characters: Vec<char> = "abcdefghXYZ019 !#,;[]\"\\/\n\r\t\0\u{1f}\u{7f}é¢\u{71c}世😀"
        .chars()
        .collect();
    (0..rng.usize(1..30))
        .map(|_| characters[rng.usize(..characters.len())])
        .collect()
}

pub(crate) fn row(rng: &mut Rng, columns: &[Field]) -> Vec<Value> {
    columns
        .iter()
        .map(|column| value(rng, &column.sql_type))
        .collect()
}

fn value(rng: &mut Rng, sql_type: &SqlType) -> Value {
    let number = rng.i64(..) >> rng.u32(..64);
    let length = rng.usize(..4);
    match sql_type {
        _ if rng.u8(..8) == 0 => Value::Null,
        SqlType::Boolean => Value::Boolean(rng.bool()),
        SqlType::Int => Value::Int(number as i32),
        SqlType::BigInt => Value::BigInt(number),
        SqlType::Double => Value::Double(number as f64 * 10_f64.powi(rng.i32(-30..30))),
        SqlType::Decimal { .. } => {
            Value::parse(&format!("{}e-2", number % 1_000_000), sql_type).expect("six digits fit")
        }
        SqlType::String => Value::String(text(rng).into()),
        SqlType::Bytes => Value::Bytes(text(rng).as_bytes().into()),
        SqlType::Date => Value::Date(number as i32),
        SqlType::Time => Value::Time(rng.i32(0..86_400_000)),
        SqlType::Timestamp => Value::Timestamp(number),
        SqlType::Array(item) => Value::Array((0..length).map(|_| value(rng, item)).collect()),
        SqlType::Map(_, item) => millbeck_formats::java::hash_map(
            (0..length)
                .map(|key| {
                    (
                        Value::String(format!("{key}{}", text(rng)).into()),
                        value(rng, item),
                    )
                })
                .collect(),
            length,
        ),
        SqlType::Struct(fields) => Value::Struct(row(rng, fields).into()),
        _ => panic!("no value is made for {sql_type}"),
    }
}

/// Changes, adds or removes one byte.
pub(crate) fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let likely = b"{}[]\",:\\ \n01-+.utn\0\x1f\xff\xc3";
    let (byte, position) = (likely[rng.usize(..likely.len())], rng.usize(..bytes.len()));
    match rng.u8(..3) {
        0 => bytes[position] = byte,
        1 => bytes.insert(position, byte),
        _ => drop(bytes.remove(position)),
    }
}
