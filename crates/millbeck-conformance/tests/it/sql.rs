//! The SQL runner, on cases of our own: it passes right ones, and fails each kind of wrong one.

use std::process::Command;

const CASES: &str = include_str!("../cases/cabs.json");

fn run(cases: &str, options: &[&str]) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("cabs.json"), cases).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_millbeck-conformance"));
    let output = command
        .arg("sql")
        .arg(directory.path())
        .args(options)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn right_cases_pass() {
    let totals = "1 excluded, 0 lifted\n4 passed, 0 failed\n";
    assert_eq!(run(CASES, &[]), (0, totals.to_owned()));
    let (_, shown) = run(
        CASES,
        &["--show-errors", "--file", "ca*", "--case", "unknown"],
    );
    assert!(
        shown.contains("expected: their words\nerror: TRIPS has no column MILES"),
        "{shown}"
    );
    assert_eq!(run(CASES, &["--case", "no such case"]).0, 2);
}

#[test]
fn each_kind_of_difference_fails() {
    for (from, to, reason) in [
        (r#""FARE": 7.50"#, r#""FARE": 7.5"#, "record 2: value"),
        (
            r#""key": "b", "value": {"FARE""#,
            r#""key": "c", "value": {"FARE""#,
            "record 3: key",
        ),
        (r#""start": 1000"#, r#""start": 1001"#, "record 3: window"),
        (
            r#"}, "timestamp": 20}"#,
            r#"}, "timestamp": 21}"#,
            "record 2: time",
        ),
        (r#""AQ==" }"#, r#""Ag==" }"#, "record 1: headers"),
        (
            r#"{"topic": "FARES", "key": "b""#,
            r#"{"topic": "X", "key": "b""#,
            "expected 2, got 3",
        ),
        (r#""windowSize": 1000"#, r#""windowSize": 5"#, "window size"),
        ("FARE DECIMAL(4, 2)\"", "FARE DOUBLE\"", "schema"),
        (
            "km, COUNT(*) FROM trips WHERE miles > 1",
            "km, COUNT(*) FROM trips",
            "accepted, but expected",
        ),
        (
            "(id STRING KEY, km INT) WITH (KAFKA_TOPIC='t', ",
            "(km INT) WITH (",
            "an earlier statement is refused",
        ),
        (
            "SELECT km, COUNT",
            "SELECT DISTINCT km, COUNT",
            "not as the user's mistake",
        ),
        ("GROUP BY id;", "GROUP BY km;", "refused"),
        (
            "SELECT id, COUNT(*) AS n FROM trips GROUP BY id",
            "SELECT km, COUNT(*) AS n FROM trips GROUP BY km",
            "shuffles",
        ),
    ] {
        let (code, printed) = run(&CASES.replace(from, to), &[]);
        assert!(
            code == 1 && printed.contains(reason),
            "{to} gave:\n{printed}"
        );
    }
}
