//! Each limit of SQL refuses what is past it, and what is just within it fits an ordinary stack.

use std::cell::RefCell;
use std::sync::Arc;

use millbeck::log::{Log, MemoryLog};
use millbeck_formats::Value;
use millbeck_mutation::on_default_stack;

use super::catalogue::options;
use super::expressions::{Columns, ROWS, parse};
use super::statements::errors_of;
use crate::Engine;
use crate::expr::{self, EvalError};
use crate::functions::Registry;
use crate::service::Service;
use crate::syntax::{self, Variables};

const SOURCE: &str =
    "CREATE STREAM s (k INT KEY, a INT, t STRING); INSERT INTO s VALUES (1, 1, 'a');";
/// 16 MB.
const LONG: &str = "RPAD('', 16000000, 'a')";

fn refusal(script: &str) -> Option<String> {
    let script = format!("{SOURCE}{script}");
    on_default_stack(move || errors_of(&script).first().map(ToString::to_string))
}

#[track_caller]
fn assert_refused(script: &str, reason: &str) {
    let refusal = refusal(script).unwrap_or_default();
    assert!(refusal.contains(reason), "{script:.80}: {refusal:.300}");
}

/// The value, followed by each error.
fn outcome(text: &str) -> String {
    let (expression, registry) = (parse(text).expect("it parses"), Registry::builtin());
    let compile = match text.starts_with("CUBE") {
        true => expr::compile_table_function,
        false => expr::compile,
    };
    let reported = RefCell::new(String::new());
    let report = |error: EvalError| *reported.borrow_mut() += &format!("; {error}");
    let result = match compile(&expression, &mut Columns, &registry) {
        Ok(compiled) => format!("{:?}", compiled.evaluate(&ROWS[0], &report)),
        Err(error) => error.to_string(),
    };
    result + &reported.borrow()
}

#[track_caller]
fn assert_gives(text: &str, part: &str) {
    let outcome = outcome(text);
    assert!(outcome.contains(part), "{text:.200}: {outcome:.300}");
}

fn listed(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn nest(before: &str, inner: &str, after: &str, depth: usize) -> String {
    let opened = listed(depth, "", |level| before.replace('#', &level.to_string()));
    [opened, inner.to_owned(), after.repeat(depth)].concat()
}

#[test]
fn the_deepest_expression_of_each_shape_runs_and_a_deeper_one_is_refused() {
    let shapes = [
        ("(", "a", ")", 99),
        ("- ", "a", "", 99),
        ("NOT ", "a > 0", "", 98),
        ("", "a", " + a", 99),
        ("", "t", " || t", 99),
        ("ABS(", "a", ")", 99),
        ("CAST(", "a", " AS BIGINT)", 99),
        ("ARRAY[", "a", "]", 99),
        ("STRUCT(f := ", "a", ")", 99),
        ("MAP('k' := ", "a", ")", 99),
        ("CASE WHEN a > 0 THEN ", "a", " END", 98),
        ("(a > 0 AND ", "a > 0", ")", 98),
        ("TRUE IN (", "a > 0", ")", 98),
        ("TRANSFORM(ARRAY[a], x# => ", "a", ")", 49),
    ];
    for (before, inner, after, deepest) in shapes {
        let query = |depth| {
            format!(
                "SELECT {} AS x FROM s EMIT CHANGES",
                nest(before, inner, after, depth)
            )
        };
        assert_eq!(refusal(&query(deepest)), None, "{before}{inner}{after}");
        assert_refused(&query(deepest + 1), "more than 100 levels deep");
    }
}

#[test]
fn the_deepest_type_is_written_or_refused_in_each_format() {
    let script = |format: &str, depth| {
        let (sql_type, value) = (
            nest("STRUCT<f ", "INT", ">", depth),
            nest("STRUCT(f := ", "1", ")", depth),
        );
        format!(
            "CREATE STREAM deep (x {sql_type}) WITH (VALUE_FORMAT='{format}');
             INSERT INTO deep VALUES ({value}); CREATE STREAM copied AS SELECT * FROM deep;"
        )
    };
    assert_eq!(refusal(&script("JSON", 99)), None);
    assert_refused(&script("JSON", 101), "more than 100 levels deep");
    for format in ["AVRO", "JSON_SR", "PROTOBUF"] {
        assert_eq!(refusal(&script(format, 25)), None, "{format}");
        assert_refused(&script(format, 99), "schema");
    }
}

#[test]
fn types_cannot_grow_through_names_lambdas_or_queries() {
    let deep = nest("ARRAY<", "INT", ">", 60);
    let deeper = nest("ARRAY<", "deep", ">", 60);
    assert_refused(
        &format!("CREATE TYPE deep AS {deep}; CREATE STREAM d (x {deeper})"),
        "100 levels",
    );
    let doubled = listed(20, "", |n| {
        format!("CREATE TYPE t{} AS STRUCT<l t{n}, r t{n}>;", n + 1)
    });
    assert_refused(
        &format!("CREATE TYPE t0 AS INT; {doubled}"),
        "limit of 100000 parts",
    );
    assert_gives(
        &nest(
            "TRANSFORM(",
            "ARRAY[1]",
            ", x => STRUCT(l := x, r := x))",
            60,
        ),
        "limit of 100000 parts",
    );
    let wrap = |n| {
        format!(
            "CREATE STREAM s{} AS SELECT {} AS a FROM s{n};",
            n + 1,
            nest("ARRAY[", "a", "]", 60)
        )
    };
    assert_refused(
        &format!("CREATE STREAM s0 (a INT); {}", listed(2, "", wrap)),
        "100 levels",
    );
}

#[test]
fn a_statement_has_a_length_however_it_is_spelt() {
    let too_long = "longer than the limit of 4 MiB";
    let text = "a".repeat(4 << 20);
    assert_refused(&format!("SET 'a' = '{text}'"), too_long);
    assert_eq!(
        refusal(&format!("-- {text}\nSET 'a' = '{}'", &text[3 << 20..])),
        None
    );
    assert_refused(
        &format!(
            "DEFINE a = 'a'; {}",
            "DEFINE a = '${a}${a}${a}${a}';".repeat(12)
        ),
        too_long,
    );
    // Nothing of a long one is run, and the next is still read.
    let script = syntax::parse(
        &format!("DROP STREAM s '{text}'; SHOW STREAMS"),
        &mut Variables::default(),
    );
    assert_eq!((script.errors.len(), script.statements.len()), (1, 1));
}

#[test]
fn shorthands_cannot_make_a_short_script_huge() {
    let (text, doubled) = ("a".repeat(1 << 20), |n| {
        format!("CREATE TYPE t{} AS STRUCT<l t{n}, r t{n}>;", n + 1)
    });
    for script in [
        format!(
            "SELECT CASE '{text}' {} END FROM s",
            "WHEN 'a' THEN 1 ".repeat(300)
        ),
        format!(
            "DELETE FROM s WHERE t = '{text}' AND k IN ({}1)",
            "1, ".repeat(300)
        ),
        format!("DEFINE a = '{text}'; {}", "DEFINE b = '${a}';".repeat(300)),
        format!(
            "CREATE TYPE t0 AS INT; {} {}",
            listed(15, "", doubled),
            "CREATE STREAM s (x t15);".repeat(40)
        ),
    ] {
        let errors = syntax::parse(&script, &mut Variables::default()).errors;
        assert!(
            errors[0]
                .message()
                .contains("grows by more than the limit of 256 MiB"),
            "{}",
            errors[0]
        );
    }
}

#[test]
fn lists_are_bounded_unless_they_are_data_and_so_are_errors() {
    let ones = listed(10_001, ",", |_| "1".to_owned());
    assert_refused(
        &format!("SELECT {ones} FROM s EMIT CHANGES"),
        "limit of 10000 items",
    );
    assert_gives(
        &format!("i IN ({ones}) OR ARRAY_LENGTH(ARRAY[{ones}]) = 10001"),
        "Boolean(true)",
    );
    assert_eq!(
        syntax::parse(&"#;".repeat(1000), &mut Variables::default())
            .errors
            .len(),
        100
    );
    let unknown = listed(1000, ",", |n| format!("x{n}"));
    assert_eq!(
        errors_of(&format!("{SOURCE}SELECT {unknown} FROM s EMIT CHANGES")).len(),
        100
    );
}

#[test]
fn the_longest_chain_of_joins_runs_and_a_longer_one_is_refused() {
    let script = |tables| {
        let declared = listed(tables, "", |n| {
            format!("CREATE TABLE t{n} (k INT PRIMARY KEY, v INT);")
        });
        let joins = listed(tables, " ", |n| format!("LEFT JOIN t{n} ON s.k = t{n}.k"));
        format!("{declared} SELECT s.k, a FROM s {joins} EMIT CHANGES")
    };
    assert_eq!(refusal(&script(63)), None);
    assert_refused(&script(64), "more than 64");
}

#[test]
fn the_deepest_subquery_of_each_shape_runs_and_a_deeper_one_is_refused() {
    let latest = ") QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ROWTIME) = 1";
    let shapes = [
        ("SELECT k, a + 1 AS a FROM (", ") WHERE a > 0"),
        ("SELECT k, MAX(a) AS a FROM (", ") GROUP BY k"),
        (
            "SELECT k, SUM(a) OVER (PARTITION BY k ORDER BY ROWTIME) AS a FROM (",
            ")",
        ),
        ("SELECT k, a FROM (", latest),
        ("SELECT k, a FROM s UNION ALL SELECT k, a FROM (", ")"),
        (
            "SELECT l.k AS k, r.a AS a FROM s l JOIN (",
            ") r WITHIN 1 SECOND ON l.k = r.k",
        ),
    ];
    for (before, after) in shapes {
        let query = |depth| nest(before, "SELECT k, a FROM s", after, depth) + " EMIT CHANGES";
        assert_eq!(refusal(&query(24)), None, "{before}{after}");
        assert_refused(&query(25), "nested more than 24 deep");
        assert_refused(&query(1000), "more than 100 levels deep");
    }
    // Names let the deepest expression stand in the deepest subquery.
    let chain = |last: usize| {
        let first = format!("w0 AS (SELECT {} AS a FROM s)", nest("ABS(", "a", ")", 98));
        let rest = listed(last, ", ", |n| {
            format!("w{} AS (SELECT a FROM w{n})", n + 1)
        });
        format!("WITH {first}, {rest} SELECT a FROM w{last} EMIT CHANGES")
    };
    assert_eq!(refusal(&chain(23)), None);
    assert_refused(&chain(24), "nested more than 24 deep");
    let doubled = listed(40, ", ", |n| {
        format!(
            "w{} AS (SELECT * FROM w{n} UNION ALL SELECT * FROM w{n})",
            n + 1
        )
    });
    let query = format!("WITH w0 AS (SELECT * FROM s), {doubled} SELECT * FROM w40 EMIT CHANGES");
    assert_refused(&query, "more than 64 sources");
}

#[test]
fn the_clauses_of_a_call_count_towards_its_depth() {
    for (before, after) in [
        ("COUNT(*) FILTER (WHERE ", ")"),
        ("COUNT(*) OVER (PARTITION BY ", ")"),
        ("COUNT(*) OVER (ORDER BY ", ")"),
    ] {
        let query = |depth| {
            format!(
                "SELECT {} FROM s EMIT CHANGES",
                nest(before, "a", after, depth)
            )
        };
        assert!(refusal(&query(97)).is_some_and(|reason| !reason.contains("levels deep")));
        assert_refused(&query(1000), "more than 100 levels deep");
    }
}

#[test]
fn a_deletion_names_a_bounded_number_of_keys_and_columns() {
    let delete = |columns, test: &str| {
        format!(
            "DELETE FROM s WHERE {}",
            listed(columns, " AND ", |n| format!("k{n} {test}"))
        )
    };
    assert_refused(
        &delete(6, "IN (1, 2, 3, 4, 5, 6, 7)"),
        "more than 100000 keys",
    );
    assert_refused(&delete(101, "= 1"), "more than 100 columns");
}

#[test]
fn a_row_falls_into_a_bounded_number_of_windows() {
    let window = "WINDOW HOPPING (SIZE 1 DAY, ADVANCE BY 1 MILLISECOND)";
    assert_refused(
        &format!("SELECT k, COUNT(*) FROM s {window} GROUP BY k EMIT CHANGES"),
        "more than 100000 windows",
    );
}

#[test]
fn no_function_grows_text_past_the_limit() {
    let wide = format!("STRUCT({} := 1)", "n".repeat(10_000));
    let many = format!("TRANSFORM(GENERATE_SERIES(1, 2000), x => {wide})");
    for text in [
        format!("CONCAT_WS({LONG}, 'a', 'b', 'c')"),
        "LPAD('', 16000000, '世')".to_owned(),
        format!("FROM_BYTES(TO_BYTES({LONG}, 'utf8'), 'base64')"),
        format!("TO_JSON_STRING({many})"),
        format!("CAST({many} AS STRING)"),
    ] {
        assert_gives(&text, "longer than the limit of 16777216");
    }
    assert_gives(&format!("SPLIT({LONG}, '')"), "limit of 4194304 items");
    assert!(outcome(&format!("ARRAY_SORT(ARRAY[1], {LONG})")).len() < 2100);
}

#[test]
fn one_expression_holds_a_bounded_amount() {
    let full = "limit of 256 MiB";
    let twenty = |item: &str| listed(20, ", ", |_| item.to_owned());
    let bytes = format!("TO_BYTES({LONG}, 'utf8')");
    assert_gives(&format!("COALESCE({})", twenty(LONG)), full);
    // These share one copy, until they are written out.
    assert_gives(
        &format!("TRANSFORM(ARRAY[{bytes}], b => ARRAY[{}])", twenty("b")),
        full,
    );
    assert_gives(
        &format!(
            "CUBE_EXPLODE(ARRAY[{}])",
            listed(4, ", ", |_| bytes.clone())
        ),
        full,
    );
    // What has been used is given back.
    assert_gives(
        &listed(20, " AND ", |_| format!("{LONG} < 'b'")),
        "Boolean(true)",
    );

    let rows = listed(20, ", ", |_| format!("({LONG})"));
    assert_refused(&format!("INSERT INTO s (t) VALUES {rows}"), full);
}

#[test]
fn one_expression_does_a_bounded_amount_of_work() {
    // Each comparison pays for a million steps, though it looks at only one byte.
    let after = |millions: usize, last: &str| {
        let most =
            format!("ARRAY_LENGTH(FILTER(GENERATE_SERIES(1, {millions}), x => t < 'b')) > 0");
        format!("TRANSFORM(ARRAY[{LONG}], t => {most} AND {last})[1]")
    };
    let spent = "limit of 250000000 steps";
    assert_gives(&after(246, "TRUE"), "Boolean(true)");
    assert_gives(&after(250, "TRUE"), spent);
    let series = "GENERATE_SERIES(1, 100000)";
    for last in [
        format!("REDUCE({series}, 0, (m, y) => REDUCE({series}, m, (n, z) => n + 1)) > 0"),
        "RPAD('', 100000, 'a') LIKE RPAD('%', 10000, 'a') || 'b'".to_owned(),
        "INSTR(RPAD('', 100000, 'a'), RPAD('', 10000, 'a') || 'b') > 0".to_owned(),
        format!("ARRAY_LENGTH(CAST({series} AS ARRAY<DECIMAL(10000, 9990)>)) > 0"),
    ] {
        assert_gives(&after(246, &last), spent);
    }
}

#[test]
fn picking_items_in_a_lambda_costs_little() {
    let rows = "ARRAY[STRUCT(a := GENERATE_SERIES(1, 20000))]";
    let pick = "n => r->a[n] + ARRAY_LENGTH(r->a) + SLICE(r->a, n, n)[1]";
    assert_gives(
        &format!("TRANSFORM({rows}, r => TRANSFORM(r->a, {pick}))[1][-1]"),
        "Int(60000)",
    );
}

#[test]
fn long_decimals_and_large_maps_are_told_apart() {
    let numbers = "GENERATE_SERIES(1, 5000)";
    let ids = format!("TRANSFORM({numbers}, x => 1000000000000000000000000000000.0 + x / 2)");
    assert_gives(&format!("ARRAY_LENGTH(ARRAY_DISTINCT({ids}))"), "Int(2501)");
    let map =
        |last| format!("AS_MAP({numbers}, ARRAY_CONCAT(GENERATE_SERIES(1, 4999), ARRAY[{last}]))");
    assert_gives(&format!("{} = {}", map(1), map(1)), "Boolean(true)");
    assert_gives(&format!("{} = {}", map(1), map(2)), "Boolean(false)");
}

#[test]
fn rows_that_are_inserted_together_are_bounded() {
    let log: Arc<dyn Log> = Arc::new(MemoryLog::new());
    let declaration = "CREATE STREAM s (t STRING) WITH (VALUE_FORMAT='KAFKA')";
    Engine::open(&options(&log))
        .unwrap()
        .execute(declaration, &mut ())
        .unwrap();
    let service = Service::open(&options(&log), None).unwrap();
    let mut batch = service.client().inserter("S").unwrap().batch();
    let row = [Value::String("a".repeat(16 << 20).into())];
    let refusal = (0..20).find_map(|_| batch.add(&row, None).err()).unwrap();
    assert!(refusal.message().contains("limit of 256 MiB"), "{refusal}");
    assert_eq!(batch.rows(), 16);
    service.stop().unwrap();
}
