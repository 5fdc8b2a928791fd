//! An expression, from its text to its values on ordinary, null and extreme rows.

use std::sync::LazyLock;

use millbeck_formats::{Row, SqlType, Value};

use super::test_files;
use crate::SqlError;
use crate::expr::{self, Compiled, EvalError, Scope, Slot};
use crate::functions::Registry;
use crate::syntax::ast::{Expr, ExprKind, StatementKind};
use crate::syntax::{self, Variables};

/// The names are those that the seeds use. Any other is an `INTEGER`.
const COLUMNS: [(&str, SqlType, [&str; 3]); 8] = [
    ("I", SqlType::Int, ["7", "-2147483648", "2147483647"]),
    (
        "BIG",
        SqlType::BigInt,
        ["10", "-9223372036854775808", "9223372036854775807"],
    ),
    (
        "PRICE",
        SqlType::Decimal {
            precision: 5,
            scale: 2,
        },
        ["12.50", "-999.99", "0"],
    ),
    ("REAL", SqlType::Double, ["0.5", "NaN", "-Infinity"]),
    ("S", SqlType::String, ["Hello", "", "é😀\n"]),
    ("NO_TEXT", SqlType::String, ["[1, {\"a\": 2}]", "%", "("]),
    ("NO_FLAG", SqlType::Boolean, ["true", "false", "true"]),
    (
        "TS",
        SqlType::Timestamp,
        ["2024-02-29T13:45", "0000-01-01", "9999-12-31"],
    ),
];

pub(super) static ROWS: LazyLock<[Row; 4]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let value = |(_, sql_type, texts): (_, _, [&str; 3])| match texts.get(index) {
            Some(text) => Value::parse(text, &sql_type).expect("it is valid"),
            None => Value::Null,
        };
        COLUMNS.into_iter().map(value).collect()
    })
});

pub(super) struct Columns;

impl Scope for Columns {
    fn resolve(&mut self, expression: &Expr) -> Result<Option<Slot>, SqlError> {
        let ExprKind::Column { name, .. } = &expression.kind else {
            return Ok(None);
        };
        let index = COLUMNS
            .iter()
            .position(|column| column.0 == name.name)
            .unwrap_or(0);
        let sql_type = COLUMNS[index].1.clone();
        Ok(Some(Slot { index, sql_type }))
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let (registry, files) = (Registry::builtin(), test_files("it", "txt"));
    let examples = registry
        .functions()
        .flat_map(|function| function.examples());
    let cases = files.iter().flat_map(|text| text.lines());
    let cases = cases.filter_map(|line| line.split_once(" ==> "));
    // Those that reach a limit do much work first.
    let cases = cases.filter(|(_, outcome)| !outcome.contains("limit"));
    let texts = examples
        .map(|example| example.sql.as_str())
        .chain(cases.map(|(sql, _)| sql));
    texts
        .map(|text| text.split(" for x in ").next().unwrap_or_default().into())
        .collect()
}

pub(super) fn parse(text: &str) -> Option<Expr> {
    let text = format!("SELECT * FROM t WHERE {text}");
    match syntax::parse(&text, &mut Variables::default())
        .statements
        .pop()?
        .kind
    {
        StatementKind::Select(query) => query.filter,
        _ => None,
    }
}

fn value(compiled: &Compiled, row: &[Value]) -> Result<Value, EvalError> {
    let value = compiled.evaluate(row, &drop::<EvalError>)?;
    if let Some(sql_type) = compiled.sql_type() {
        assert!(value.is_of(sql_type), "{value:?} is no {sql_type}");
    }
    Ok(value)
}

pub(super) fn run(input: &[u8]) -> bool {
    let Some(expression) = parse(&String::from_utf8_lossy(input)) else {
        return false;
    };
    let registry = Registry::builtin();
    let compile = match &expression.kind {
        ExprKind::Call { name, .. } if registry.is_aggregate(&name.name) => {
            return aggregate(&expression, &registry).is_some();
        }
        ExprKind::Call { name, .. } if registry.is_table_function(&name.name) => {
            expr::compile_table_function
        }
        _ => expr::compile,
    };
    let Ok(compiled) = compile(&expression, &mut Columns, &registry) else {
        return false;
    };
    ROWS.iter()
        .filter(|row| value(&compiled, row).is_ok())
        .count()
        > 0
}

fn aggregate(call: &Expr, registry: &Registry) -> Option<Value> {
    let compiled = expr::compile_aggregate(call, &mut Columns, registry).ok()?;
    let (function, mut state) = (&compiled.function, Row::new());
    function.init(&mut state);
    for (index, row) in ROWS.iter().enumerate() {
        let arguments = compiled
            .arguments
            .iter()
            .map(|it| value(it, row).unwrap_or_default());
        let (arguments, before): (Row, _) = (arguments.collect(), state.clone());
        function.add(&mut state, &arguments).ok();
        function.merge(&mut state, &before).ok();
        if index == 1 && function.can_retract() {
            function.retract(&mut state, &arguments).ok();
        }
    }
    Some(function.result(&state))
}
