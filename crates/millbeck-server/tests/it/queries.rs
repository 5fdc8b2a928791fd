use serde_json::json;

use crate::support::{TRIPS, eventually, start};

#[test]
fn rows_come_in_the_framing_that_is_accepted() {
    let server = start(&[]);
    server.run(&format!(
        "{TRIPS} INSERT INTO trips VALUES ('c7', 2), ('c7', 3);"
    ));
    let body = json!({ "sql": "SELECT * FROM totals WHERE cab = 'c7';" }).to_string();
    let after_header = |accept| {
        let text = server
            .send("POST", "/query-stream", &[("accept", accept)], &body)
            .text();
        text[text.find(r#""}"#).unwrap() + 2..].to_owned()
    };
    assert_eq!(
        after_header("application/vnd.ksqlapi.delimited.v1"),
        "\n[\"c7\",5]"
    );
    assert_eq!(after_header("application/json"), r#",["c7",5]]"#);
    assert_eq!(
        after_header("application/vnd.ksql.v1+json"),
        "},\n{\"row\":{\"columns\":[\"c7\",5]}}]"
    );
}

#[test]
fn a_push_query_sees_new_rows_and_leaves_nothing_behind() {
    let server = start(&[]);
    server.run(&format!("{TRIPS} INSERT INTO trips VALUES ('old', 1);"));
    let log = server.runtime.log();
    let before = (log.topic_names().unwrap(), log.group_names().unwrap());
    let mut plain = server.post(
        "/query-stream",
        "SELECT cab, km * 2 FROM trips EMIT CHANGES;",
    );
    let mut grouped = server.post(
        "/query-stream",
        "SELECT km, COUNT(*) FROM trips GROUP BY km EMIT CHANGES;",
    );
    let (_, header) = (plain.next_json(), grouped.next_json());
    server.run("INSERT INTO trips VALUES ('c7', 4);");
    assert_eq!(
        (plain.next_json(), grouped.next_json()),
        (json!(["c7", 8]), json!([4, 1]))
    );

    let close = json!({ "queryId": header["queryId"] }).to_string();
    assert_eq!(server.send("POST", "/close-query", &[], &close).status, 200);
    assert_eq!(grouped.lines.next(), None);
    drop(plain);
    eventually(|| {
        server
            .get("/metrics")
            .text()
            .contains("millbeck_push_queries{} 0")
    });
    assert_eq!(
        (log.topic_names().unwrap(), log.group_names().unwrap()),
        before
    );
}

#[test]
fn a_client_that_does_not_read_holds_up_no_statement() {
    let server = start(&[]);
    server.run(TRIPS);
    server.run("CREATE TABLE wide AS SELECT cab, LPAD('', 500000, 'x') AS text FROM totals;");
    let rows: Vec<_> = (0..60).map(|cab| format!("('{cab}', 1)")).collect();
    server.run(&format!("INSERT INTO trips VALUES {};", rows.join(", ")));
    let stalled = ["SELECT * FROM wide;", "SELECT * FROM wide EMIT CHANGES;"]
        .map(|sql| server.post("/query", sql));
    assert_eq!(stalled.each_ref().map(|reply| reply.status), [200; 2]);
    server.run("DROP TABLE wide DELETE TOPIC; INSERT INTO trips VALUES ('7', 1);");
    assert_eq!(
        server.rows("SELECT km FROM totals WHERE cab = '7';"),
        ["[2]"]
    );
}

#[test]
fn open_queries_are_limited() {
    let server = start(&[("ksql.max.push.queries", "1")]);
    server.run(TRIPS);
    let push = || server.post("/query", "SELECT * FROM trips EMIT CHANGES;");
    let first = push();
    assert_eq!(push().refusal().0, 40003);
    drop(first);
    eventually(|| push().status == 200);
}

#[test]
fn print_guesses_formats() {
    let server = start(&[]);
    server.run(&format!(
        "{TRIPS} INSERT INTO trips (ROWTIME, cab, km) VALUES (1009, 'c7', 25);"
    ));
    let text = server
        .post("/query", "PRINT TRIPS FROM BEGINNING LIMIT 1;")
        .text();
    let expected = "Key format: KAFKA_STRING\nValue format: JSON or KAFKA_STRING\n\
        rowtime: 1970/01/01 00:00:01.009 Z, key: c7, value: {\"KM\":25}, partition: ";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn any_table_can_be_pulled_and_its_copy_goes_with_it() {
    let server = start(&[]);
    let has_copy = || {
        let topics = server.runtime.log().topic_names().unwrap();
        topics.iter().any(|topic| topic.contains("transient"))
    };
    server.run(&format!(
        "{TRIPS} INSERT INTO trips VALUES ('a', 1), ('b', 5), ('a', 2);"
    ));
    server.run("PAUSE ALL; INSERT INTO trips VALUES ('b', 100);");
    assert_eq!(server.rows("SELECT SUM(km) FROM totals;"), ["[8]"]);
    assert!(has_copy());
    server.run("RESUME ALL;");
    assert!(!has_copy());
    assert_eq!(
        server.rows("SELECT * FROM totals ORDER BY km DESC LIMIT 1;"),
        [r#"["b",105]"#]
    );

    server.run("CREATE TABLE cabs (id INT PRIMARY KEY, seats INT) WITH (PARTITIONS=3);");
    assert_eq!(server.rows("SELECT COUNT(*) FROM cabs;"), ["[0]"]);
    let changes = "INSERT INTO cabs VALUES (1, 4), (2, 7), (3, 4); DELETE FROM cabs WHERE id = 2;";
    assert_eq!(server.post("/ksql", changes).status, 200);
    assert_eq!(server.rows("SELECT DISTINCT seats FROM cabs;"), ["[4]"]);
    server.run("DROP TABLE cabs DELETE TOPIC;");
    assert!(!has_copy());
    assert_eq!(server.rows("SELECT 1 + 1, 'a';"), [r#"[2,"a"]"#]);
}
