//! The parser, apart from its messages, which `mistakes.txt` holds.

use millbeck_sql::syntax::ast::{Expr, SelectItem, StatementKind};
use millbeck_sql::syntax::{Script, Variables, parse};

fn script(text: &str) -> Script {
    parse(text, &mut Variables::default())
}

fn expression(text: &str) -> Expr {
    let mut script = script(&format!("SELECT {text} FROM s"));
    assert_eq!(script.errors, []);
    match script.statements.remove(0).kind {
        StatementKind::Select(mut query) => match query.select.value.remove(0) {
            SelectItem::Expr { expr, .. } => expr,
            other => panic!("{other:?}"),
        },
        other => panic!("{other:?}"),
    }
}

#[test]
fn operators_bind_in_order() {
    for (bare, bracketed) in [
        ("a OR b AND NOT c = d", "a OR (b AND (NOT (c = d)))"),
        ("a - b - c * d", "(a - b) - (c * d)"),
        ("a || b + c < d", "(a || (b + c)) < d"),
        ("-a->b[1] % 2", "(-((a->b)[1])) % 2"),
        (
            "a NOT BETWEEN 1 AND 2 AND b",
            "(NOT (a BETWEEN 1 AND 2)) AND b",
        ),
        ("a -1", "a - (1)"),
        ("CASE a WHEN 1 THEN b END", "CASE WHEN a = 1 THEN b END"),
    ] {
        assert_eq!(expression(bare), expression(bracketed), "{bare}");
    }
    assert_ne!(expression("a - b - c"), expression("a - (b - c)"));
    assert_ne!(expression("a"), expression("`a`"));
}

#[test]
fn normalised_text_changes_only_with_the_meaning() {
    let normalised = |text: &str| script(text).statements.remove(0).normalised;
    let plain = normalised("SELECT a, 'it''s' AS `b``c` FROM s WHERE a>1;");
    assert_eq!(
        plain,
        normalised("select A /* ; */ ,'it''s' as \"b`c\"\nfrom S -- ;\n where a > 1")
    );
    assert_eq!(plain, normalised(&plain));
    assert_ne!(
        plain,
        normalised("SELECT a, 'It''s' AS `b``c` FROM s WHERE a>1;")
    );
}

#[test]
fn a_variable_is_one_name_or_literal_and_never_more() {
    let mut variables = Variables::default();
    variables.define("quote", "x'; DROP STREAM s; --");
    let text = "DEFINE n='-5'; DEFINE t='from'; SELECT ${N}, '${quote} ${other}' FROM ${t}; \
                SELECT ${quote} FROM s; UNDEFINE n; SELECT ${n} FROM s;";
    let script = parse(text, &mut variables);
    assert_eq!(
        script.statements[2].normalised,
        "SELECT - 5, 'x''; DROP STREAM s; -- ${other}' FROM `FROM`"
    );
    let places = script
        .errors
        .iter()
        .filter_map(|error| error.span())
        .map(|span| &text[span.start..span.end]);
    assert_eq!(places.collect::<Vec<_>>(), ["${quote}", "${n}"]);
}

#[test]
fn a_mistake_spoils_only_its_own_statement() {
    let script =
        script("CREATE STREAM a (x INTT); SELECT # FROM b; SELECT 1 FROM c;; SELECT 'open");
    assert_eq!((script.statements.len(), script.errors.len()), (1, 3));
    assert_eq!(script.spoiled_sources, ["A"]);
}

#[test]
fn an_error_shows_its_line_with_a_caret() {
    let text = "SELECT a FROM s\n  WHRE a > 1;";
    let expected = "  |\n2 |   WHRE a > 1;\n  |   ^^^^ did you mean WHERE?";
    let shown = script(text).errors[0].render(text, Some("late.sql"), false);
    assert!(
        shown.contains("late.sql:2:3") && shown.ends_with(expected),
        "{shown}"
    );
}

#[test]
fn depth_is_bounded_and_breadth_is_not() {
    let shapes = [
        ("(", ")"),
        ("NOT ", ""),
        ("- ", ""),
        ("", "+a"),
        ("", "->a"),
        ("f(x => ", ")"),
        ("CASE WHEN ", " THEN 1 END"),
    ];
    for (before, after) in shapes {
        let text = format!(
            "SELECT {}a{} FROM s",
            before.repeat(5000),
            after.repeat(5000)
        );
        assert!(
            script(&text).errors[0].message().contains("levels deep"),
            "{before}a{after}"
        );
    }
    let nested_type = format!("CREATE STREAM s (a {}", "ARRAY<".repeat(5000));
    assert!(
        script(&nested_type).errors[0]
            .message()
            .contains("levels deep")
    );
    assert_eq!(
        expression(
            &"a OR "
                .repeat(5000)
                .chars()
                .chain(['a'])
                .collect::<String>()
        )
        .operands()
        .len(),
        5001
    );
}
