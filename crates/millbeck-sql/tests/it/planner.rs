//! What statements plan to, and why others are refused.

use std::fmt::Write;

use millbeck_formats::{Format, Value};
use millbeck_sql::catalog::Source;
use millbeck_sql::plan::Plan;

use crate::session::Session;

const SOURCES: &str = "
    CREATE STREAM orders (id STRING KEY, item INT, price DOUBLE, placed TIMESTAMP, box STRUCT<w INT, item INT>) WITH (PARTITIONS=2);
    CREATE TABLE items (item INT PRIMARY KEY, name STRING);
    CREATE TABLE stock (shop STRING PRIMARY KEY, item INT PRIMARY KEY, units INT);
    CREATE SOURCE STREAM feed (line STRING) WITH (KAFKA_TOPIC='existing');
    CREATE TABLE hourly AS SELECT item, COUNT(*) AS n FROM orders WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY item;";

fn session() -> Session {
    let mut session = Session::new();
    session.last(SOURCES);
    session
}

/// Each statement of `mistakes.txt` is followed by its errors. `UPDATE_EXPECTED=1` rewrites those.
#[test]
fn mistakes_are_explained() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mistakes.txt");
    let expected = std::fs::read_to_string(path).unwrap();
    let (base, mut found) = (session(), String::new());
    for line in expected.lines().filter(|line| !line.starts_with("  ")) {
        writeln!(found, "{line}").unwrap();
        if line.is_empty() || line.starts_with("--") {
            continue;
        }
        for error in base.clone().plan(line).expect_err(line) {
            let span = error.span().unwrap();
            writeln!(found, "  [{}] {error}", &line[span.start..span.end]).unwrap();
        }
    }
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        return std::fs::write(path, found).unwrap();
    }
    found
        .lines()
        .zip(expected.lines())
        .for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found.len(), expected.len());
}

/// Cutting words out of statements, and splicing others in, gives errors and never a panic.
#[test]
fn damaged_statements_do_not_panic() {
    let texts = [include_str!("mistakes.txt"), include_str!("queries.txt")];
    let statements: Vec<&str> = texts
        .iter()
        .flat_map(|text| text.lines())
        .filter(|line| line.ends_with(';') && !line.starts_with("  "))
        .collect();
    let words: Vec<&str> = statements
        .iter()
        .flat_map(|line| line.split_inclusive([' ', '(', ',']))
        .collect();
    let (mut random, base, mut accepted) = (fastrand::Rng::with_seed(7), session(), 0);
    for _ in 0..3000 {
        let mut parts: Vec<&str> = statements[random.usize(..statements.len())]
            .split_inclusive([' ', '(', ','])
            .collect();
        let at = random.usize(..parts.len());
        parts.splice(
            at..at + random.usize(..2),
            random.bool().then(|| words[random.usize(..words.len())]),
        );
        let text = parts.concat();
        match base.clone().plan(&text) {
            Ok(_) => accepted += 1,
            Err(errors) => assert!(
                errors[0].render(&text, None, false).contains(" | "),
                "{text}"
            ),
        }
    }
    assert!(accepted > 0);
}

fn outline(source: &Source) -> String {
    let names = |part: &millbeck_sql::catalog::RecordPart| {
        let names: Vec<&str> = part
            .columns
            .iter()
            .map(|column| column.name.as_str())
            .collect();
        format!("{} {}", part.format, names.join(","))
    };
    format!(
        "{} | {} | {} x{}",
        names(&source.key),
        names(&source.value),
        source.topic,
        source.partitions
    )
}

#[test]
fn new_sources_get_their_names_keys_and_formats() {
    for (statement, expected) in [
        (
            "STREAM n (a INT) WITH (KAFKA_TOPIC='existing')",
            "KAFKA  | JSON A | existing x3",
        ),
        (
            "TABLE n (d DATE PRIMARY KEY, a INT)",
            "JSON D | JSON A | N x1",
        ),
        (
            "STREAM n AS SELECT price + 1, id AS k, box->item, box->w, item * 2 FROM orders",
            "KAFKA K | JSON KSQL_COL_0,ITEM_1,W,KSQL_COL_1 | N x2",
        ),
        (
            "STREAM n AS SELECT id, box->* FROM orders",
            "KAFKA ID | JSON W,ITEM | N x2",
        ),
        (
            "STREAM n AS SELECT * FROM orders PARTITION BY item",
            "KAFKA ITEM | JSON PRICE,PLACED,BOX,ID | N x2",
        ),
        (
            "STREAM n AS SELECT * FROM feed PARTITION BY UCASE(line)",
            "KAFKA KSQL_COL_0 | JSON LINE | N x3",
        ),
        (
            "STREAM n AS SELECT id, item FROM orders PARTITION BY NULL",
            "NONE  | JSON ID,ITEM | N x2",
        ),
        (
            "TABLE n AS SELECT COUNT(*) AS c, item, id FROM orders GROUP BY (id, item)",
            "JSON ID,ITEM | JSON C | N x2",
        ),
        (
            "STREAM n AS SELECT i.*, price FROM orders o JOIN items i ON i.item = o.item",
            "KAFKA I_ITEM | JSON I_NAME,PRICE | N x2",
        ),
        (
            "STREAM n AS SELECT i.item, o.item, o.ROWTIME FROM orders o JOIN items i ON i.item = o.item",
            "KAFKA O_ITEM | JSON I_ITEM,O_ROWTIME | N x2",
        ),
        (
            "TABLE n FROM 'f.csv' WITH (KEY='item id', NULL='NA', FORMAT='csv', SORT='day')",
            "KAFKA ITEM ID | JSON ROWTIME_1,DAY,SIZE | N x1",
        ),
        (
            "TABLE n FROM 'f.csv' WITH (KEY='day, size', TIMESTAMP='rowtime_1', PARTITIONS=4)",
            "JSON DAY,SIZE | JSON ITEM ID,ROWTIME_1 | N x4",
        ),
    ] {
        let plan = session().last(&format!("CREATE {statement}"));
        assert_eq!(outline(plan.new_source().unwrap()), expected, "{statement}");
    }
}

#[test]
fn strict_settings_refuse_what_ksqldb_does() {
    let mut session = session();
    session.settings.names_topics = false;
    session.settings.default_partitions = None;
    session.settings.default_value_format = None;
    session.settings.widens_key_format = false;
    for (properties, complaint) in [
        ("(a INT) WITH (KAFKA_TOPIC='existing')", "VALUE_FORMAT"),
        ("(a INT) WITH (VALUE_FORMAT='JSON')", "KAFKA_TOPIC"),
        (
            "(a INT) WITH (VALUE_FORMAT='JSON', KAFKA_TOPIC='new')",
            "no topic",
        ),
        (
            "AS SELECT placed, item FROM orders PARTITION BY placed",
            "KAFKA format",
        ),
    ] {
        let errors = session
            .plan(&format!("CREATE STREAM n {properties}"))
            .unwrap_err();
        assert!(errors[0].message().contains(complaint), "{errors:?}");
    }
    let name = "ksql.persistence.default.format.value";
    assert_eq!(
        session
            .settings
            .set(name, Some("kafka"), Default::default()),
        Ok(true)
    );
    assert_eq!(session.settings.default_value_format, Some(Format::Kafka));
}

#[test]
fn a_pull_query_looks_keys_up_only_when_all_are_pinned() {
    for (condition, expected) in [
        ("item = 1 AND 'a' = shop AND units > 0", Some(1)),
        (
            "shop IN ('a', 'b', 'a') AND (item = 1 OR item = 2)",
            Some(4),
        ),
        ("shop = 'a'", None),
        ("shop = 'a' AND item = 1 OR units = 0", None),
        ("shop = 'a' AND item = 1.5", None),
        ("NOT (shop = 'a' AND item = 1)", None),
    ] {
        let Plan::Pull(pull) = session().last(&format!("SELECT * FROM stock WHERE {condition}"))
        else {
            panic!("not a pull query");
        };
        assert_eq!(pull.keys().map(<[_]>::len), expected, "{condition}");
    }
}

#[test]
fn inserted_values_land_in_their_columns() {
    let Plan::Insert { rows, .. } =
        session().last("INSERT INTO orders (price, ROWTIME, id) VALUES (1 + 1, 5, 'a')")
    else {
        panic!("not an insert");
    };
    assert_eq!(
        rows[0].values[..3],
        [Value::String("a".into()), Value::Null, Value::Double(2.0)]
    );
    assert_eq!(rows[0].time_ms, Some(5));
}

#[test]
fn a_window_without_a_time_column_is_traced_to_its_origin() {
    let untimed = |properties: &str| {
        let Plan::Push(push) = session().last(&format!(
            "CREATE STREAM copy {properties} AS SELECT * FROM orders;
             SELECT COUNT(*) FROM copy WINDOW SESSION (1 HOUR) GROUP BY item EMIT CHANGES"
        )) else {
            panic!("not a push query");
        };
        push.plan
            .untimed_window
            .clone()
            .map(|window| (window.stream.name.clone(), window.suggestion))
    };
    assert_eq!(
        untimed(""),
        Some(("ORDERS".to_owned(), Some("PLACED".to_owned())))
    );
    assert_eq!(untimed("WITH (TIMESTAMP='placed')"), None);
}

#[test]
fn dropping_a_sink_frees_its_input_and_never_its_id() {
    let mut session = session();
    let plan = session.last("DROP TABLE hourly; DROP TABLE IF EXISTS hourly; CREATE STREAM hourly AS SELECT * FROM feed; DROP STREAM orders DELETE TOPIC");
    assert!(matches!(
        plan,
        Plan::Drop {
            delete_topic: true,
            query: None,
            ..
        }
    ));
    let ids: Vec<&str> = session
        .catalog
        .queries()
        .iter()
        .map(|query| query.id.as_str())
        .collect();
    assert_eq!(ids, ["CSAS_HOURLY_1"]);
}

#[test]
fn the_manuals_example_plans() {
    let (_, rest) = include_str!("../../../../docs/sql.md")
        .split_once("```sql")
        .unwrap();
    let (example, _) = rest.split_once("```").unwrap();
    assert!(matches!(Session::new().last(example), Plan::Pull(pull) if pull.keys().is_some()));
}

#[test]
fn the_deepest_expression_that_parses_also_plans() {
    let deep = format!("{}item{}", "ABS(".repeat(98), ")".repeat(98));
    let plan = session().last(&format!(
        "SELECT SUM({deep}) FROM orders GROUP BY {deep} EMIT CHANGES"
    ));
    assert!(matches!(plan, Plan::Push(_)));
}
