use std::cell::RefCell;

use millbeck_formats::{SqlType, Value};
use millbeck_sql::SqlError;
use millbeck_sql::expr::{self, EvalError, Scope, Slot};
use millbeck_sql::functions::Registry;
use millbeck_sql::syntax::ast::{Expr, ExprKind, StatementKind};
use millbeck_sql::syntax::{self, Variables};

use crate::aggregates::Run;

const PREFIX: &str = "SELECT * FROM t WHERE ";
const PRICE: SqlType = SqlType::Decimal {
    precision: 5,
    scale: 2,
};
const COLUMNS: [(&str, SqlType, Option<&str>); 9] = [
    ("I", SqlType::Int, Some("7")),
    ("BIG", SqlType::BigInt, Some("10000000000")),
    ("PRICE", PRICE, Some("12.50")),
    ("S", SqlType::String, Some("Hello")),
    ("TS", SqlType::Timestamp, Some("2024-02-29T13:45:10.5")),
    ("ROWTIME", SqlType::BigInt, Some("1000")),
    ("NO_INT", SqlType::Int, None),
    ("NO_TEXT", SqlType::String, None),
    ("NO_FLAG", SqlType::Boolean, None),
];

struct Columns;

impl Scope for Columns {
    fn resolve(&mut self, expression: &Expr) -> Result<Option<Slot>, SqlError> {
        let ExprKind::Column { name, .. } = &expression.kind else {
            return Ok(None);
        };
        let index = COLUMNS.iter().position(|column| column.0 == name.name);
        Ok(index.map(|index| Slot {
            index,
            sql_type: COLUMNS[index].1.clone(),
        }))
    }
}

pub(crate) fn parse(text: &str) -> Expr {
    let mut script = syntax::parse(&format!("{PREFIX}{text};"), &mut Variables::default());
    match script.statements.pop().map(|statement| statement.kind) {
        Some(StatementKind::Select(query)) => query.filter.expect("the query has a WHERE"),
        _ => panic!("{text}: {:?}", script.errors),
    }
}

fn outcome(text: &str, registry: &Registry) -> String {
    let (text, rows) = text
        .split_once(" for x in ")
        .map_or((text, None), |(call, rows)| (call, Some(rows)));
    let result = match rows {
        Some(rows) => of_group(text, rows, registry),
        None => of_row(text, registry),
    };
    let shown = result.unwrap_or_else(|error| {
        let span = error.span().expect("a mistake has a place");
        let place = &text[span.start - PREFIX.len()..span.end - PREFIX.len()];
        format!("mistake at [{place}]: {error}")
    });
    shown.replace('\n', "\\n").replace('\r', "\\r")
}

fn sample_row() -> [Value; COLUMNS.len()] {
    COLUMNS.map(|(_, sql_type, text)| {
        text.map_or(Value::Null, |text| {
            Value::parse(text, &sql_type).expect("the sample is valid")
        })
    })
}

fn of_row(text: &str, registry: &Registry) -> Result<String, SqlError> {
    let expression = parse(text);
    let compiled = match &expression.kind {
        ExprKind::Call { name, .. } if registry.is_table_function(&name.name) => {
            expr::compile_table_function(&expression, &mut Columns, registry)?
        }
        _ => expr::compile(&expression, &mut Columns, registry)?,
    };
    let reported = RefCell::new(String::new());
    let report = |error: EvalError| *reported.borrow_mut() += &format!("; reported: {error}");
    let sql_type = compiled.sql_type().expect("the expression has a type");
    let result = match compiled.evaluate(&sample_row(), &report) {
        Ok(value) => {
            assert!(value.is_of(sql_type), "{text}: {value:?} is no {sql_type}");
            format!("{}: {sql_type}", value.text(sql_type))
        }
        Err(error) => format!("fails: {error}"),
    };
    Ok(result + &reported.borrow())
}

fn of_group(call: &str, rows: &str, registry: &Registry) -> Result<String, SqlError> {
    let rows = expr::compile(&parse(rows), &mut Columns, registry)?;
    let values = rows.evaluate(&sample_row(), &|error| panic!("{error}"));
    let (Ok(Value::Array(values)), Some(SqlType::Array(column))) = (values, rows.sql_type()) else {
        panic!("the rows of {call} are not an array");
    };
    let result = Run::new(call, column, registry)?.result(&values);
    Ok(result.unwrap_or_else(|error| format!("fails: {error}")))
}

fn fits(actual: &str, expected: &str) -> bool {
    let Some((start, rest)) = expected.split_once("...") else {
        return actual == expected;
    };
    actual.strip_prefix(start).is_some_and(|tail| {
        (0..=tail.len())
            .filter_map(|from| tail.get(from..))
            .any(|tail| fits(tail, rest))
    })
}

/// Checks lines of the form `expression ==> outcome`.
pub(crate) fn check_cases(cases: &str, registry: &Registry) {
    let cases = cases.lines().map(str::trim_start);
    let cases = cases.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let wrong = cases.filter_map(|line| {
        let (text, expected) = line.split_once(" ==> ").expect("a case has an arrow");
        let actual = outcome(text, registry);
        (!fits(&actual, expected)).then(|| format!("{line}\n    but got {actual}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

/// Checks a page's lines of the form `expression  -- result`.
pub(crate) fn check_examples(page: &str) {
    let examples = page.lines().filter_map(|line| line.split_once("  -- "));
    let cases = examples.map(|(sql, result)| match result {
        "an error" => format!("{sql} ==> fails: ...\n"),
        _ => format!("{sql} ==> {result}: ...\n"),
    });
    let cases: String = cases.collect();
    assert!(!cases.is_empty(), "the page has no examples");
    check_cases(&cases, &Registry::builtin());
}

#[test]
fn expressions_give_their_outcomes() {
    check_cases(include_str!("expressions.txt"), &Registry::builtin());
}

#[test]
fn the_manuals_examples_hold() {
    check_examples(include_str!("../../../../docs/sql-expressions.md"));
}

#[test]
fn like_agrees_with_a_plain_recursive_matcher() {
    fn model(text: &[u8], pattern: &[u8]) -> bool {
        match (text, pattern) {
            (_, [b'%', rest @ ..]) if model(text, rest) => true,
            ([first, tail @ ..], [b'%', ..]) => *first != b'\n' && model(tail, pattern),
            ([first, tail @ ..], [b'_', rest @ ..]) => *first != b'\n' && model(tail, rest),
            ([first, tail @ ..], [wanted, rest @ ..]) => first == wanted && model(tail, rest),
            _ => text.is_empty() && pattern.is_empty(),
        }
    }
    let registry = Registry::builtin();
    let mut rng = fastrand::Rng::with_seed(5);
    let mut word = |letters: &[u8]| -> String {
        (0..rng.usize(..7))
            .map(|_| char::from(letters[rng.usize(..letters.len())]))
            .collect()
    };
    for _ in 0..5000 {
        let (text, pattern) = (word(b"aaab\n"), word(b"aab\n%%%_"));
        let expected = format!("{}: BOOLEAN", model(text.as_bytes(), pattern.as_bytes()));
        assert_eq!(
            outcome(&format!("'{text}' LIKE '{pattern}'"), &registry),
            expected,
            "{text:?} {pattern:?}"
        );
    }
}

#[test]
fn inserted_constants_lose_nothing() {
    let registry = Registry::builtin();
    for (text, target, expected) in [
        ("1 + 1", PRICE, "2.00"),
        ("1.500", PRICE, "1.50"),
        ("1.005", PRICE, "1.005 does not fit DECIMAL(5, 2)"),
        ("1.5", SqlType::Double, "1.5"),
        (
            "1.5",
            SqlType::Int,
            "expected INTEGER, found DECIMAL(2, 1)...",
        ),
        ("'1'", SqlType::Int, "expected INTEGER, found STRING..."),
        ("NULL", SqlType::Int, "null"),
        (
            "CAST('x' AS INT)",
            SqlType::Int,
            "'x' is not a valid INTEGER",
        ),
        ("bob", SqlType::String, "...text goes in single quotes"),
        (
            "ARRAY['2024']",
            SqlType::Array(SqlType::Date.into()),
            "[2024-01-01]",
        ),
    ] {
        let actual = expr::constant(&parse(text), &target, &registry).map_or_else(
            |error| error.to_string(),
            |value| value.text(&target).to_string(),
        );
        assert!(fits(&actual, expected), "{text}: {actual}");
    }
}
