//! Plans as text, and which may replace which.

use std::sync::Arc;

use millbeck::StartAt;
use millbeck_sql::plan::{PersistentQuery, Plan};
use millbeck_sql::testing::{Mode, TestFile};
use millbeck_sql::{EngineOptions, Script, build};

use crate::session::Session;

const MANUAL: &str = include_str!("../../../../docs/sql-queries.md");
const EXPIRY: &str = include_str!("../../../../docs/expiry.md");
const JOINS: &str = include_str!("../../../../docs/sql-joins.md");
const ANALYTICS: &str = include_str!("../../../../docs/sql-analytics.md");
const SUBQUERIES: &str = include_str!("../../../../docs/sql-subqueries.md");

const SOURCES: &str = "
    CREATE STREAM orders (id STRING KEY, item INT, price INT, tags ARRAY<STRING>) WITH (PARTITIONS=2);
    CREATE STREAM payments (id STRING KEY, paid INT) WITH (PARTITIONS=2);
    CREATE TABLE items (item INT PRIMARY KEY, name STRING, maker INT);
    CREATE TABLE makers (maker INT PRIMARY KEY, town STRING);";

fn planned(session: &mut Session, script: &str) -> Arc<PersistentQuery> {
    match session.last(script) {
        Plan::Start(query) => query,
        other => panic!("{other:?} is not a persistent query"),
    }
}

/// Each statement of `plans.txt` is followed by its plan. `UPDATE_EXPECTED=1` rewrites those.
#[test]
fn plans_are_explained() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/plans.txt");
    let expected = std::fs::read_to_string(path).unwrap();
    let explain = |statement: &str| {
        let query = planned(&mut Session::new(), &format!("{SOURCES}{statement}"));
        format!("{statement}\n{}", query.plan.explain())
    };
    let statements = expected.lines().filter(|line| line.ends_with(';'));
    let found = statements.map(explain).collect::<Vec<_>>().join("\n");
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        return std::fs::write(path, found).unwrap();
    }
    assert_eq!(found, expected);
}

#[test]
fn the_manuals_examples_pass() {
    let examples = [MANUAL, JOINS, SUBQUERIES, ANALYTICS, EXPIRY]
        .into_iter()
        .flat_map(|page| page.split("```sql").skip(1))
        .map(|rest| rest.split("```").next().unwrap());
    let script: String = examples
        .map(|example| format!("--@test: example{example}"))
        .collect();
    let file = TestFile::new(Script::new(script)).unwrap();
    assert!(file.tests().len() > 0);
    for test in file.tests() {
        let outcome = test.run(&EngineOptions::default(), Mode::Straight);
        outcome.unwrap_or_else(|failure| panic!("{}", failure.render(false)));
    }
}

#[test]
fn the_manuals_plan_is_the_real_one() {
    let (_, section) = MANUAL.split_once("## Reading a plan").unwrap();
    let (script, plan) = section
        .split("```")
        .nth(1)
        .unwrap()
        .split_once("\n\n")
        .unwrap();
    let found = planned(&mut Session::new(), script.trim_start_matches("text"))
        .plan
        .explain();
    assert!(found == plan, "it is\n{found}");
}

#[test]
fn a_plan_replaces_another_only_if_its_stores_are_the_same() {
    let counts = "TABLE n AS SELECT item, COUNT(*) AS c FROM orders GROUP BY item";
    let copy = "STREAM n AS SELECT id, item FROM orders";
    let names = "TABLE n AS SELECT item, name FROM items";
    let windowed =
        "TABLE n AS SELECT item, COUNT(*) FROM orders WINDOW SESSION (1 HOUR) GROUP BY item";
    let joined = "TABLE n AS SELECT item, town FROM items i JOIN makers m ON i.maker = m.maker";
    let of_table = "TABLE n AS SELECT maker, COUNT(*) FROM items GROUP BY maker";
    for (old, new, refusal) in [
        (
            copy,
            "STREAM n AS SELECT o.id, item, EXPLODE(tags) FROM orders o WHERE price > 1",
            None,
        ),
        (
            names,
            "TABLE n AS SELECT item, name, maker FROM items WHERE maker > 1",
            None,
        ),
        (
            counts,
            "TABLE n AS SELECT o.item, COUNT(*) AS c, 2 * COUNT(*) FROM orders o WHERE price > 1 GROUP BY item HAVING COUNT(*) > 1",
            None,
        ),
        (
            counts,
            "TABLE n AS SELECT item, COUNT(*), SUM(price) FROM orders GROUP BY item",
            Some("cannot become COUNT(*), SUM(PRICE) with"),
        ),
        (
            counts,
            "TABLE n AS SELECT price, COUNT(*) FROM orders GROUP BY price",
            Some("GROUP BY PRICE"),
        ),
        (
            copy,
            "STREAM n AS SELECT id, paid FROM payments",
            Some("cannot become FROM PAYMENTS"),
        ),
        (
            copy,
            "STREAM n AS SELECT id, item FROM orders PARTITION BY item",
            Some("PARTITION BY ITEM cannot be added"),
        ),
        (windowed, windowed, Some("a WINDOW")),
        (joined, joined, Some("a join")),
        (of_table, of_table, Some("an aggregate of a table")),
    ] {
        let [(old, old_stores), (replacement, stores)] = [old, new].map(|statement| {
            let mut session = Session::new();
            let query = planned(&mut session, &format!("{SOURCES} CREATE {statement}"));
            let built = build::persistent(&query, &session.catalog, StartAt::Earliest).unwrap();
            (query, stores_of(&built.topology.describe().to_string()))
        });
        match (replacement.plan.check_upgrade(&old.plan), refusal) {
            (Ok(()), None) => assert_eq!(stores, old_stores, "{new}"),
            (Err(reason), Some(wanted)) => assert!(reason.contains(wanted), "{reason}"),
            (outcome, _) => panic!("{new}: {outcome:?}"),
        }
    }
}

fn stores_of(description: &str) -> Vec<String> {
    let stores = description
        .lines()
        .filter(|line| line.trim().starts_with("store "));
    stores.map(str::to_owned).collect()
}

#[test]
fn a_printed_expression_parses_to_the_same_tree() {
    let cases = include_str!("expressions.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    let written = cases
        .filter_map(|line| line.split_once(" ==> "))
        .map(|(text, _)| text);
    let nested = [
        "1 - (2 - 3)",
        "SUM(DISTINCT a) FILTER (WHERE b) + COUNT(*) OVER ()",
        "LAG(a) OVER (PARTITION BY b, c ORDER BY d DESC NULLS FIRST, e GRACE PERIOD 1 SECOND ROWS 2 PRECEDING)",
        "-(-i)",
        "-(1)",
        "(a OR b) AND NOT (c AND d)",
        "(a = b) IS NULL",
        "(a || b)[1]->`x y`",
    ];
    for text in written.chain(nested) {
        let expr = crate::expressions::parse(text);
        assert_eq!(crate::expressions::parse(&expr.to_string()), expr, "{expr}");
    }
}
