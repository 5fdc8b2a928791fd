//! Pull queries: narrowed reads beside scans, and the settings that forbid them. Push queries without state.
#![allow(clippy::unwrap_used)]

use millbeck::log::RecordRef;
use millbeck_sql::build::TailReader;
use millbeck_sql::plan::Plan;
use millbeck_sql::syntax::Span;

use crate::queries::{Case, row_text};
use crate::session::Session;

#[test]
fn a_narrowed_read_finds_what_a_scan_does() {
    const KEYS: [&str; 7] = ["a", "ab", "b", "c", "é", "\u{FF21}", "\u{1F600}"];
    const OPERATORS: [&str; 5] = ["=", "<", "<=", ">", ">="];
    let mut random = fastrand::Rng::with_seed(5);
    for window in [
        "",
        "WINDOW HOPPING (SIZE 10 MILLISECONDS, ADVANCE BY 5 MILLISECONDS)",
        "WINDOW SESSION (6 MILLISECONDS)",
    ] {
        let mut case = Case::start(&format!(
            "CREATE STREAM s (k STRING KEY, a INT) WITH (PARTITIONS=3);
             CREATE TABLE t AS SELECT k, COUNT(*) AS n FROM s {window} GROUP BY k;"
        ));
        for time in 0..50 {
            case.send(
                &format!("s | {} | {{}} | {time}", random.choice(KEYS).unwrap()),
                false,
            );
        }
        let mut found = 0;
        for _ in 0..150 {
            let mut test = || {
                let operator = random.choice(OPERATORS).unwrap();
                let (key, time) = (random.choice(KEYS).unwrap(), random.u8(..12) * 5);
                match random.u8(..if window.is_empty() { 2 } else { 4 }) {
                    0 => format!("k {operator} '{key}'"),
                    1 => format!("CONCAT('{key}', '') {operator} k"),
                    2 => format!("WINDOWSTART {operator} {time}"),
                    _ => format!("{time} + 0 {operator} WINDOWEND"),
                }
            };
            let (first, second, third) = (test(), test(), test());
            let joiner = random.choice(["AND", "AND", "OR"]).unwrap();
            let condition = format!("{first} AND {second} {joiner} {third}");
            let rows = case.pull(&format!("SELECT * FROM t WHERE {condition}"));
            let scanned = case.pull(&format!("SELECT * FROM t WHERE NOT NOT ({condition})"));
            assert_eq!(rows, scanned, "{window} {condition}");
            found += rows.len();
        }
        assert!(found > 100);
    }
}

const NO_SCANS: &str = "ksql.query.pull.table.scan.enabled=false";
const STRICT: &str = "millbeck.strict=true";

/// Why `SELECT * FROM from` is refused under these settings, or "allowed".
fn verdict(settings: &[&str], from: &str) -> String {
    let mut session = Session::new();
    session.last(
        "CREATE STREAM s (k STRING KEY, a INT);
         CREATE TABLE declared (k STRING PRIMARY KEY, a INT);
         CREATE TABLE names AS SELECT k, COUNT(*) AS n FROM s GROUP BY k;
         CREATE TABLE numbers AS SELECT a, COUNT(*) AS n FROM s GROUP BY a;",
    );
    for setting in settings {
        let (name, value) = setting.split_once('=').expect("a name and a value");
        let is_known = session.settings.set(name, Some(value), Span::default());
        assert_eq!(is_known, Ok(true));
    }
    let errors = session.plan(&format!("SELECT * FROM {from}")).err();
    errors.map_or("allowed".to_owned(), |errors| errors[0].to_string())
}

#[test]
fn without_scans_only_lookups_and_ranges_are_allowed() {
    let no_ranges = "ksql.query.pull.range.scan.enabled=false";
    for (settings, from, is_allowed) in [
        (
            &[NO_SCANS][..],
            "numbers WHERE a IN (1, 1 + 1) AND n > 0",
            true,
        ),
        (&[NO_SCANS], "numbers WHERE a > 1", false),
        (&[NO_SCANS], "numbers WHERE a = 1 OR n = 1", false),
        (&[NO_SCANS], "names WHERE k BETWEEN 'a' AND 'b'", true),
        (
            &[NO_SCANS, STRICT],
            "names WHERE k BETWEEN 'a' AND 'b'",
            false,
        ),
        (&[NO_SCANS, STRICT], "names WHERE k > 'a'", true),
        (&[NO_SCANS, no_ranges], "names WHERE k > 'a'", false),
        (&[NO_SCANS], "s", true),
    ] {
        let wanted = if is_allowed {
            "allowed"
        } else {
            "scans are turned off"
        };
        let found = verdict(settings, from);
        assert!(found.contains(wanted), "{from}: {found}");
    }
}

#[test]
fn settings_forbid_kinds_of_pull_query() {
    for (setting, from, wanted) in [
        ("ksql.query.pull.stream.enabled=false", "s", "on streams"),
        (
            "ksql.query.pull.limit.clause.enabled=false",
            "s LIMIT 1",
            "LIMIT",
        ),
        (
            "ksql.pull.queries.enable=false",
            "names WHERE k = 'a'",
            "pull queries are",
        ),
        (STRICT, "declared", "no query keeps"),
        (STRICT, "names ORDER BY n", "cannot have ORDER BY"),
        (NO_SCANS, "names ORDER BY k", "scans are turned off"),
        (STRICT, "s WHERE ROWOFFSET > 1", "EMIT CHANGES"),
        (STRICT, "numbers WHERE a IN (1, '2')", "cannot be a key"),
    ] {
        assert_eq!(verdict(&[], from), "allowed");
        let found = verdict(&[setting], from);
        assert!(found.contains(wanted), "{from}: {found}");
    }
}

#[test]
fn results_say_which_columns_are_keys_and_when_windows_close() {
    let mut session = Session::new();
    let window = "WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 5 SECONDS, GRACE PERIOD 1 SECOND)";
    session.last(&format!(
        "CREATE STREAM s (k STRING KEY, a INT); CREATE TABLE t AS SELECT k, COUNT(*) AS n FROM s {window} GROUP BY k;"
    ));
    let Plan::Pull(pull) = session.last("SELECT n, k, k AS again, WINDOWEND, ROWTIME FROM t")
    else {
        panic!("not a pull query");
    };
    assert_eq!(
        [0, 1, 2, 3, 4].map(|index| pull.is_key(index)),
        [false, true, false, true, false]
    );
    for (items, expected) in [("WINDOWSTART, k", Some(vec![2, 1])), ("k", None)] {
        let Plan::Push(push) = session.last(&format!(
            "SELECT COUNT(*), {items} FROM s {window} GROUP BY k EMIT FINAL"
        )) else {
            panic!("not a push query");
        };
        assert_eq!(push.key_columns(), expected);
        let closes = [0, 10_999, 11_000].map(|time| push.plan.next_close(time));
        assert_eq!(closes, [11_000, 11_000, 16_000].map(Some));
    }
}

#[test]
fn a_push_query_without_state_needs_only_the_records() {
    let mut session = Session::new();
    session.last(
        "CREATE STREAM s (k STRING KEY, a INT); CREATE TABLE t (k STRING PRIMARY KEY, a INT);",
    );
    let mut pushed = |from: &str| {
        let Plan::Push(query) = session.last(&format!("SELECT k, a * 2 FROM {from} EMIT CHANGES"))
        else {
            panic!("not a push query");
        };
        let reader = TailReader::new(&query, &session.catalog).unwrap()?;
        let rows = [Some(r#"{"a":1}"#), Some(r#"{"a":2}"#), None]
            .into_iter()
            .filter_map(|value| {
                let record = RecordRef {
                    offset: 0,
                    timestamp: 0,
                    key: Some(b"x"),
                    value: value.map(str::as_bytes),
                    headers: Default::default(),
                };
                reader.read(0, &record).unwrap()
            });
        let text = |row: millbeck_sql::build::PushedRow| {
            let sign = if row.is_deletion { '-' } else { '+' };
            format!("{sign}{}", row_text(&row.values, &query.columns))
        };
        Some(rows.map(text).collect::<Vec<_>>().join("; "))
    };
    assert_eq!(pushed("s WHERE a > 1").unwrap(), "+x, 4");
    assert_eq!(pushed("t").unwrap(), "+x, 2; +x, 4; -x, null");
    assert_eq!(pushed("t WHERE a > 1"), None);
    assert_eq!(pushed("s PARTITION BY a"), None);
}
