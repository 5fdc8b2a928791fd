//! Fuzzes the rows of `/inserts-stream`, and tests the limits on rows that come and go as JSON.

use std::sync::LazyLock;

use millbeck_formats::{Field, Row, SqlType, Value};
use millbeck_mutation::fuzz;
use millbeck_sql::syntax::ast::StatementKind;
use millbeck_sql::syntax::{self, Variables};

use super::row_reader::RowReader;
use super::values::write_row;

const COLUMNS: &str = "id INT, long BIGINT, real DOUBLE, money DECIMAL(6, 2), flag BOOLEAN, raw BYTES, \
    born DATE, clock TIME, instant TIMESTAMP, items ARRAY<STRUCT<a STRING>>, counts MAP<INT, INT>";
const ROWS: [&str; 2] = [
    r#"{"id":1,"long":-5,"real":1.5e3,"money":12.255,"flag":true,"raw":"AAEC","born":"2024-02-29",
        "clock":"13:45:10","instant":"2024-02-29T13:45:10.5","rowtime":7}"#,
    r#"{"`ID`":2,"real":"NaN","money":"1e2","items":[{"a":"\u00e9"},{},null],"counts":{"1":2,"01":3}}"#,
];

fn columns(declared: &str) -> Vec<Field> {
    let text = format!("CREATE TYPE t AS STRUCT<{declared}>");
    let script = syntax::parse(&text, &mut Variables::default());
    match script.statements.last().map(|statement| &statement.kind) {
        Some(StatementKind::CreateType(it)) if let SqlType::Struct(all) = &it.sql_type => {
            all.to_vec()
        }
        _ => panic!("{:?}", script.errors),
    }
}

/// A row that is read is of its columns' types, and is written as valid JSON.
fn run(line: &[u8]) -> bool {
    static FIELDS: LazyLock<Vec<Field>> = LazyLock::new(|| columns(COLUMNS));
    let (mut row, mut reply) = (Row::new(), Vec::new());
    if RowReader::new(FIELDS.clone(), 1)
        .read(line, &mut row)
        .is_err()
    {
        return false;
    }
    for (value, field) in row.iter().zip(&*FIELDS) {
        assert!(value.is_of(&field.sql_type), "{value:?} is no {field}");
    }
    write_row(&row, &FIELDS, &mut reply).unwrap();
    serde_json::from_slice::<serde::de::IgnoredAny>(&reply).unwrap();
    true
}

#[test]
fn inserted_rows() {
    fuzz(2000, ROWS.map(Vec::from).into(), run);
}

#[test]
fn a_short_line_cannot_fill_the_memory() {
    let fields = (0..10_000).map(|n| Field::new(format!("F{n}"), SqlType::Int));
    let wide = SqlType::Array(SqlType::Struct(fields.collect()).into());
    let line = format!(r#"{{"x":[{}{{}}]}}"#, "{},".repeat(2000));
    let read =
        RowReader::new(vec![Field::new("X", wide)], 0).read(line.as_bytes(), &mut Row::new());
    assert!(read.unwrap_err().contains("limit of 256 MiB"));
}

#[test]
fn long_names_cannot_make_a_huge_reply() {
    let columns = columns(&format!("x ARRAY<STRUCT<{} INT>>", "n".repeat(1 << 20)));
    let row = [Value::Array(
        vec![Value::Struct([Value::Null].into()); 1000].into(),
    )];
    let error = write_row(&row, &columns, &mut Vec::new()).unwrap_err();
    assert!(error.to_string().contains("limit of 64 MiB"), "{error}");
}
