use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::support::{TRIPS, start};

#[test]
fn changes_answer_with_their_status() {
    let server = start(&[]);
    let entities = server.run(TRIPS);
    assert_eq!(entities[0]["commandId"], "stream/`TRIPS`/create");
    assert_eq!(entities[1]["commandSequenceNumber"], 1);
    let status = json!({ "status": "SUCCESS", "message": "Created query with ID CTAS_TOTALS_0", "queryId": "CTAS_TOTALS_0" });
    assert_eq!(entities[1]["commandStatus"], status);
    assert_eq!(server.get("/status/table/TOTALS/create").json(), status);
    assert_eq!(
        server.run("CREATE STREAM IF NOT EXISTS trips (a INT);")[0]["@type"],
        "warning_entity"
    );

    server.run("PAUSE CTAS_TOTALS_0;");
    assert_eq!(
        server.run("SHOW QUERIES;")[0]["queries"][0]["state"],
        "PAUSED"
    );
    let described = &server.run("DESCRIBE trips;")[0]["sourceDescription"];
    assert_eq!(
        described["fields"][0],
        json!({ "name": "CAB", "type": "KEY", "schema": { "type": "STRING", "fields": null, "memberSchema": null } })
    );
    assert_eq!(described["sourceConstraints"], json!(["TOTALS"]));

    server.run("DROP TABLE totals DELETE TOPIC;");
    assert_eq!(server.run("SHOW TABLES;")[0]["tables"], json!([]));
    assert!(
        !server
            .runtime
            .log()
            .topic_names()
            .unwrap()
            .iter()
            .any(|name| name.contains("TOTALS"))
    );
}

#[test]
fn nothing_runs_unless_all_is_right() {
    let server = start(&[]);
    let (code, message) = server
        .post(
            "/ksql",
            "CREATE STREAM a (km INT);\nCREATE STREAM b AS SELECT kn FROM a;",
        )
        .refusal();
    assert_eq!(code, 40001);
    assert!(message.starts_with("line 2:27: "), "{message}");
    assert_eq!(server.post("/ksql", "DESCRIBE a;").refusal().0, 40001);
    assert_eq!(server.post("/ksql", "SELECT * FROM a;").refusal().0, 40002);
    assert_eq!(
        server
            .post("/ksql", "ASSERT TOPIC a TIMEOUT 10 MILLISECONDS;")
            .refusal()
            .0,
        41700
    );
    assert_eq!(server.send("POST", "/ksql", &[], "{").refusal().0, 40000);
}

#[test]
fn no_statement_touches_a_file() {
    let (server, folder) = (start(&[]), tempfile::tempdir().unwrap());
    let path = folder.path().join("trips.csv");
    server.run(TRIPS);
    for sql in [
        "COPY trips TO 'FILE';",
        "CREATE STREAM s FROM 'FILE';",
        "SHOW STREAMS; COPY trips FROM 'FILE';",
    ] {
        let (_, message) = server
            .post("/ksql", &sql.replace("FILE", path.to_str().unwrap()))
            .refusal();
        assert!(
            message.contains("a server reads and writes no files"),
            "{message}"
        );
    }
    assert!(!path.exists());
}

#[test]
fn the_built_in_registry_has_the_schemas_of_sql() {
    let server = start(&[]);
    server.run("CREATE STREAM trips (km INT) WITH (VALUE_FORMAT='AVRO');");
    assert_eq!(server.get("/subjects").json(), json!(["TRIPS-value"]));
    let register = |schema: &str| {
        server.send(
            "POST",
            "/subjects/n-value/versions",
            &[],
            &json!({ "schema": schema }).to_string(),
        )
    };
    let id = register(r#""int""#).json()["id"].clone();
    assert_eq!(
        server.get(&format!("/schemas/ids/{id}")).json()["schema"],
        r#""int""#
    );
    assert_eq!(register(r#""boolean""#).status, 409);
    assert_eq!(
        server.get("/subjects/n-value/versions/2").refusal().0,
        40402
    );
}

#[test]
fn a_protobuf_schema_is_given_as_a_descriptor_on_request() {
    let server = start(&[]);
    server.run("CREATE STREAM trips (km INT) WITH (VALUE_FORMAT='PROTOBUF');");
    for path in ["/schemas/ids/1", "/subjects/TRIPS-value/versions/latest"] {
        let schema = |query| server.get(&format!("{path}{query}")).json()["schema"].clone();
        assert!(schema("").as_str().unwrap().starts_with("syntax"));
        let descriptor = BASE64_STANDARD.decode(schema("?format=serialized").as_str().unwrap());
        assert!(descriptor.unwrap().ends_with(b"proto3"));
    }
}

#[test]
fn connectors_go_to_connect_and_their_secrets_do_not_come_back() {
    let connect = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = start(&[(
        "ksql.connect.url",
        &connect.local_addr().unwrap().to_string(),
    )]);
    let heard = std::thread::spawn(move || {
        let (mut stream, mut head) = (BufReader::new(connect.accept().unwrap().0), String::new());
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).unwrap();
        }
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "))
            .unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        stream.read_exact(&mut body).unwrap();
        write!(
            stream.get_mut(),
            "HTTP/1.1 201 Created\r\ncontent-length: {length}\r\n\r\n"
        )
        .unwrap();
        stream.get_mut().write_all(&body).unwrap();
        serde_json::from_slice::<serde_json::Value>(&body).unwrap()
    });
    let reply = server.run(
        "CREATE SINK CONNECTOR db WITH ('connector.class'='Jdbc', 'url'='db://me:hunter2@host');",
    );
    assert_eq!(
        heard.join().unwrap()["config"]["url"],
        "db://me:hunter2@host"
    );
    assert_eq!(reply[0]["info"]["config"]["connector.class"], "Jdbc");
    assert!(!reply.to_string().contains("hunter2"), "{reply}");
}
