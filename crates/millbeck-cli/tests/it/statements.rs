//! The statements that look around and steer, and the manual's examples.

use crate::support::Folder;

const TRIPS: &str = "
    CREATE STREAM trips (cab STRING KEY, km INT) WITH (KAFKA_TOPIC='trips', PARTITIONS=2);
    CREATE TABLE totals AS SELECT cab, SUM(km) AS km FROM trips GROUP BY cab;
    INSERT INTO trips (rowtime, cab, km) VALUES (1, 'a', 3), (2, 'a', 4);";

/// Runs statements on the data directory, and gives their results.
fn csv(folder: &Folder, sql: &str) -> String {
    let ran = folder.run(&["--data-dir", "data", "--format", "csv", "-e", sql]);
    assert_eq!(ran.status, Some(0), "{}", ran.err);
    ran.out.replace("\"\"", "")
}

#[test]
fn the_manuals_examples_give_the_results_shown() {
    let folder = Folder::with(&[
        ("items.csv", "item,name\n1,kettle\n"),
        (
            "orders.csv",
            "id,item,price,placed\na,1,9.50,2024-03-02T10:00:00\n",
        ),
    ]);
    let examples = include_str!("../../../../docs/sql.md")
        .split("```sql\n")
        .skip(1);
    for example in examples {
        let (sql, rest) = example.split_once("```\n").unwrap();
        let ran = folder.sql(sql);
        assert_eq!(ran.status, Some(0), "{}", ran.err);
        match rest.strip_prefix("```csv\n") {
            Some(rest) => assert_eq!(ran.out, rest.split_once("```").unwrap().0),
            None => assert_eq!(ran.out.lines().count(), 2, "{}", ran.out),
        }
    }
}

#[test]
fn a_later_process_sees_the_catalogue_as_it_was_left() {
    let folder = Folder::new();
    csv(
        &folder,
        &format!("{TRIPS} CREATE TYPE money AS DECIMAL(8, 2); PAUSE ALL;"),
    );
    let altered = "ALTER STREAM trips ADD fare money; INSERT INTO trips (rowtime, cab, km) VALUES (3, 'a', 5);";
    csv(&folder, altered);
    for (sql, expected) in [
        (
            "SHOW TABLES",
            "TABLE,TOPIC,KEY_FORMAT,VALUE_FORMAT,WINDOWED\nTOTALS,TOTALS,KAFKA,JSON,false\n",
        ),
        (
            "LIST TOPICS",
            "TOPIC,PARTITIONS,REPLICAS\nTOTALS,2,1\ntrips,2,1\n",
        ),
        ("SHOW TYPES", "TYPE,DEFINITION\nMONEY,\"DECIMAL(8, 2)\"\n"),
        (
            "DEFINE a = 'b'; SHOW VARIABLES; UNDEFINE a",
            "VARIABLE,VALUE\nA,b\n",
        ),
        ("SELECT * FROM totals", "CAB,KM\na,7\n"),
    ] {
        assert_eq!(csv(&folder, sql), expected);
    }
    for (sql, expected) in [
        (
            "SHOW QUERIES",
            "CTAS_TOTALS_0,PAUSED,TRIPS,TOTALS,\"CREATE TABLE TOTALS AS SELECT CAB, SUM(KM)",
        ),
        ("SHOW ALL TOPICS EXTENDED", "_millbeck-processing-log,1,1,0"),
        ("DESCRIBE trips EXTENDED", "read by,CTAS_TOTALS_0"),
        (
            "DESCRIBE STREAMS EXTENDED",
            "statement,ALTER STREAM TRIPS ADD FARE MONEY",
        ),
        ("DESCRIBE FUNCTION ucase", "UCASE("),
        ("SHOW FUNCTIONS", "EXPLODE,TABLE,"),
        (
            "SET 'commit.interval.ms'='7'; SHOW PROPERTIES",
            "commit.interval.ms,7",
        ),
        ("EXPLAIN SELECT * FROM trips", "Scan the topic of TRIPS"),
        (
            "PRINT trips FROM BEGINNING INTERVAL 2 LIMIT 2",
            "2,a,\"{KM:5,FARE:null}\"\n",
        ),
        ("RESUME ALL; EXPLAIN ctas_totals_0", "state,RUNNING"),
        ("SELECT * FROM totals", "a,12"),
        (
            "EXPLAIN SELECT * FROM totals WHERE cab = 'a'",
            "Look up 1 key in the store in which CTAS_TOTALS_0",
        ),
    ] {
        let found = csv(&folder, sql);
        assert!(found.contains(expected), "{sql} gave:\n{found}");
    }
}

#[test]
fn a_terminated_query_leaves_only_its_sink() {
    let folder = Folder::new();
    csv(&folder, TRIPS);
    let is_internal = |topic: &String| topic.starts_with("CTAS_TOTALS_0");
    assert!(folder.topics().iter().any(is_internal));
    csv(&folder, "TERMINATE ctas_totals_0");
    assert!(!folder.topics().iter().any(is_internal));
    assert_eq!(csv(&folder, "SELECT * FROM totals"), "CAB,KM\na,7\n");
}

#[test]
fn a_query_that_keeps_failing_can_be_replaced() {
    let folder = Folder::new();
    let failing = "
        CREATE STREAM raw (text STRING) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='KAFKA');
        CREATE STREAM parsed (n INT) WITH (KAFKA_TOPIC='t');
        SET 'ksql.fail.on.deserialization.error'='true';
        CREATE STREAM copy AS SELECT * FROM parsed;
        INSERT INTO raw VALUES ('oops'), ('{\"n\": 1}');";
    assert_eq!(
        folder.run(&["--data-dir", "data", "-e", failing]).status,
        Some(1)
    );
    let mended = "
        CREATE OR REPLACE STREAM copy AS SELECT * FROM parsed;
        SELECT * FROM copy;
        SELECT message->type FROM ksql_processing_log;";
    assert_eq!(csv(&folder, mended), "N\n1\nTYPE\n0\n4\n0\n");
}
