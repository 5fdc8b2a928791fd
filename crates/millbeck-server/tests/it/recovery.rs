use millbeck::{Producer, Record, Runtime, RuntimeOptions, Topic};

use crate::support::{TRIPS, eventually, start, start_on};

#[test]
fn a_restart_keeps_all_even_with_a_bad_entry() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Runtime::open(folder.path(), &RuntimeOptions::default()).unwrap();
    let server = start_on(open(), &[]);
    server.run("CREATE STREAM a (n INT); CREATE STREAM b AS SELECT * FROM a;");
    server.run(&format!("{TRIPS} INSERT INTO trips VALUES ('c7', 2);"));
    let mut producer = Producer::anonymous(server.runtime.log()).unwrap();
    let catalogue = Topic::<i64, String>::new("_millbeck-catalog");
    producer
        .send(&catalogue, &Record::new(0, "{".to_owned(), 0))
        .unwrap();
    producer
        .send(&catalogue, &Record::new(4, "{".to_owned(), 0))
        .unwrap();
    producer.commit().unwrap();
    drop((producer, server));

    let server = start_on(open(), &[]);
    assert_eq!(
        server.get("/info").json()["KsqlServerInfo"]["serverStatus"],
        "DEGRADED"
    );
    server.run("INSERT INTO trips VALUES ('c7', 3); CREATE STREAM c (n INT);");
    assert_eq!(server.rows("SELECT * FROM totals;"), [r#"["c7",5]"#]);
}

#[test]
fn a_failing_query_shows_its_error_is_retried_and_disturbs_no_other() {
    let server = start(&[("ksql.query.retry.backoff.initial.ms", "10")]);
    server.run(TRIPS);
    server.run("SET 'ksql.fail.on.deserialization.error' = 'true'; CREATE STREAM picky AS SELECT * FROM trips;");
    let mut producer = Producer::anonymous(server.runtime.log()).unwrap();
    for value in ["{", r#"{"km": 2}"#] {
        producer
            .send(
                &Topic::<String, String>::new("TRIPS"),
                &Record::new("c7".into(), value.into(), 0),
            )
            .unwrap();
    }
    producer.commit().unwrap();

    let errors = || {
        server.post("/ksql", "EXPLAIN CSAS_PICKY_1;").json()[0]["queryDescription"]["queryErrors"]
            .clone()
    };
    eventually(|| errors().get(1).is_some());
    assert!(
        errors()[0]["errorMessage"]
            .as_str()
            .unwrap()
            .contains("cannot decode"),
        "{}",
        errors()
    );
    eventually(|| server.rows("SELECT km FROM totals;") == ["[2]"]);
    let metrics = server.get("/metrics").text();
    assert!(
        metrics.contains("millbeck_query_failures_total{query=\"CTAS_TOTALS_0\"} 0\n"),
        "{metrics}"
    );
    assert_eq!(server.post("/ksql", "DROP STREAM picky;").status, 200);
}

#[test]
fn a_headless_server_runs_its_file_once() {
    let (folder, runtime) = (
        tempfile::tempdir().unwrap(),
        Runtime::temporary(&RuntimeOptions::default()).unwrap(),
    );
    let file = folder.path().join("queries.sql");
    std::fs::write(&file, format!("{TRIPS} CREATE STREAM copy (cab STRING KEY, km INT); INSERT INTO copy SELECT * FROM trips;")).unwrap();
    for _ in 0..2 {
        let server = start_on(
            runtime.clone(),
            &[("ksql.queries.file", file.to_str().unwrap())],
        );
        assert_eq!(server.post("/ksql", "SHOW STREAMS;").status, 404);
        assert_eq!(server.get("/healthcheck").json()["isHealthy"], true);
        assert_eq!(
            server
                .get("/metrics")
                .text()
                .matches("\nmillbeck_query_failed{")
                .count(),
            2
        );
    }
}
