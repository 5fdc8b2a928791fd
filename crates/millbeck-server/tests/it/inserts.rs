use serde_json::json;

use crate::support::{TRIPS, start};

#[test]
fn values_of_every_type_come_back_as_they_went_in() {
    let server = start(&[]);
    server.run("CREATE STREAM s (k BIGINT KEY, d DECIMAL(24, 2), t TIMESTAMP, b BYTES, `low` ARRAY<DOUBLE>, m MAP<STRING, STRUCT<x INT>>);");
    let row = r#"{"k": 9007199254740993, "D": 12345678901234567890.125, "t": "2031-04-05T06:07:08.009", "b": "AQI=", "`low`": [1, 2.5, null], "m": {"a": {"x": 1}}}"#;
    let reply = server.send(
        "POST",
        "/inserts-stream",
        &[],
        &format!("{{\"target\": \"s\"}}\n{row}"),
    );
    assert_eq!(reply.json(), json!({ "status": "ok", "seq": 0 }));
    let expected = r#"[9007199254740993,12345678901234567890.13,"2031-04-05T06:07:08.009","AQI=",[1.0,2.5,null],{"a":{"X":1}}]"#;
    assert_eq!(server.rows("SELECT * FROM s;"), [expected]);
}

#[test]
fn a_bad_row_ends_the_stream_after_those_before_it() {
    let server = start(&[]);
    server.run(TRIPS);
    for (bad, cause) in [
        (r#"{"cab": "a", "km": 1.5}"#, "KM: "),
        (r#"{"km": 1}"#, "CAB has no value"),
        (r#"{"cab": "a", "kn": 1}"#, "\"kn\""),
        ("[", "expected an object"),
    ] {
        let good = r#"{"cab": "c7", "km": 1}"#;
        let body = format!("{{\"target\": \"trips\"}}\n{good}\n\n{bad}\n{good}\n");
        let answers = server
            .send(
                "POST",
                "/inserts-stream",
                &[("accept", "application/json")],
                &body,
            )
            .json();
        assert_eq!(answers[0], json!({ "status": "ok", "seq": 0 }));
        assert_eq!(
            (&answers[1]["status"], &answers[1]["seq"], answers.get(2)),
            (&json!("error"), &json!(1), None)
        );
        assert!(
            answers[1]["message"].as_str().unwrap().contains(cause),
            "{answers}"
        );
    }
    assert_eq!(server.rows("SELECT km FROM trips;"), ["[1]"; 4]);
}

#[test]
fn a_client_may_send_all_before_it_reads_any() {
    const ROWS: usize = 300_000;
    let server = start(&[]);
    server.run("CREATE STREAM trips (km INT);");
    let body = format!(
        "{{\"target\": \"trips\"}}\n{}",
        "{\"km\": 1                              }\n".repeat(ROWS)
    );
    let answers: Vec<_> = server
        .send("POST", "/inserts-stream", &[], &body)
        .lines
        .collect();
    assert_eq!(answers.len(), ROWS);
    assert_eq!(
        answers[ROWS - 1],
        format!(r#"{{"status":"ok","seq":{}}}"#, ROWS - 1)
    );
}
