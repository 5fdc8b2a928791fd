//! `millbeck test`.

use crate::support::Folder;

const QUERIES: &str = "
CREATE STREAM trips (cab STRING KEY, km INT, trace BYTES HEADER('trace')) WITH (KAFKA_TOPIC='trips');
CREATE STREAM twice AS SELECT cab, km * ${factor} AS km, trace FROM trips;";

#[test]
fn the_manuals_example_passes() {
    let manual = include_str!("../../../../docs/sql-tests.md");
    let example = manual
        .split("```")
        .find_map(|block| block.strip_prefix("sql\n"));
    let ran = Folder::with(&[("a.sql", example.unwrap())]).test(&["--crash", "."]);
    assert_eq!(
        (ran.status, ran.out.lines().last()),
        (Some(0), Some("2 passed, 0 failed"))
    );
}

#[test]
fn a_failure_is_shown_in_its_place() {
    let tests = "RUN SCRIPT '../queries.sql';
INSERT INTO trips VALUES ('a', 3);
--@test: right
ASSERT VALUES twice (km) VALUES (6);
--@test: wrong
ASSERT VALUES twice (km) VALUES (7);
--@test: no error
--@expected.message: overflow
ASSERT VALUES twice (km) VALUES (6);
--@test: another error
--@expected.message: overflow
DROP STREAM nothing;
--@test: empty";
    let folder = Folder::with(&[
        ("queries.sql", QUERIES),
        ("tests/a.sql", tests),
        ("b.sql", "--@tset: x"),
    ]);
    let ran = folder.test(&[".", "-d", "factor=2"]);
    assert_eq!(ran.status, Some(1));
    for expected in [
        "did you mean test?",
        "ok      ./tests/a.sql: right\nFAILED  ./tests/a.sql: wrong\nerror: expected KM to be 7, but it is 6\n --> ./tests/a.sql:6:34",
        "error: nothing failed",
        "error: the error was expected to contain: overflow",
        "error: this test has no statements",
        "\n1 passed, 5 failed\n",
    ] {
        assert!(
            ran.out.contains(expected),
            "no {expected:?} in:\n{}",
            ran.out
        );
    }
    assert_eq!(
        folder
            .test(&["tests", "-d", "factor=2", "--filter", "right"])
            .status,
        Some(0)
    );
    for arguments in [
        &["queries.sql"][..],
        &["missing.sql"],
        &["tests", "--filter", "absent"],
    ] {
        assert_eq!(folder.test(arguments).status, Some(2));
    }
}

#[test]
fn a_script_that_includes_itself_is_refused() {
    let folder = Folder::with(&[("a.sql", "--@test: loops\nRUN SCRIPT 'a.sql';")]);
    assert!(folder.test(&["a.sql"]).out.contains("nested too deeply"));
}

#[test]
fn records_can_be_given_in_json() {
    let statements = format!(
        "{QUERIES}
        CREATE TABLE counts WITH (FORMAT='AVRO') AS SELECT cab, SUM(km) / 3E0 AS third FROM trips
          WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY cab;"
    );
    let inputs = r#"{"inputs": [
        {"topic": "trips", "key": "a", "value": "not a row"},
        {"topic": "trips", "key": "a", "value": {"km": 1}, "timestamp": 1500, "headers": [{"KEY": "trace", "VALUE": "AQI="}]}]}"#;
    let outputs = r#"{"outputs": [
        {"topic": "TWICE", "key": "a", "value": {"KM": 2, "TRACE": "AQI="}, "timestamp": 1500, "headers": [{"KEY": "trace", "VALUE": "AQI="}]},
        {"topic": "COUNTS", "key": "a", "value": {"THIRD": 0.3333333}, "window": {"start": 1000, "end": 2000, "type": "time"},
         "headers": [{"KEY": "trace", "VALUE": "AQI="}]}]}"#;
    let folder = Folder::with(&[("s.sql", &statements), ("i.json", inputs)]);
    for (from, to, expected) in [
        ("", "", "1 passed, 0 failed"),
        (
            "\"KM\": 2",
            "\"KM\": 3",
            "output 1: expected KM to be 3, but it is 2",
        ),
        ("1500", "1501", "output 1: expected ROWTIME to be 1501"),
        ("0.3333333", "0.333", "output 2: expected THIRD"),
        ("1000", "0", "output 2: expected WINDOWSTART to be 0"),
        ("\"trace\"", "\"span\"", "output 1: expected the headers"),
        ("COUNTS", "TWICE", "output 2: TWICE has no more records"),
        (
            "COUNTS",
            "counts",
            "no stream or table has the topic counts",
        ),
    ] {
        folder.write("o.json", outputs.replace(from, to));
        let ran = folder.test(&[
            "-s", "s.sql", "-i", "i.json", "-o", "o.json", "-d", "factor=2", "--crash",
        ]);
        assert!(
            ran.out.contains(expected),
            "no {expected:?} in:\n{}{}",
            ran.out,
            ran.err
        );
        assert_eq!(ran.status, Some((from != to).into()));
    }
}
