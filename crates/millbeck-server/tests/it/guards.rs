use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use millbeck_server::{Credential, Role};

use crate::support::start;

const CREATE: &str = r#"{"ksql": "CREATE STREAM s (a INT);"}"#;
const SHOW: &str = r#"{"ksql": "SHOW STREAMS;"}"#;

#[test]
fn another_sites_page_runs_nothing() {
    let server = start(&[("access.control.allow.origin", "https://app.test")]);
    let status = |headers: &[(&str, &str)]| server.send("POST", "/ksql", headers, SHOW).status;
    assert_eq!(status(&[("origin", "https://other.test")]), 403);
    assert_eq!(status(&[("origin", "null")]), 403);
    assert_eq!(status(&[("sec-fetch-site", "cross-site")]), 403);
    assert_eq!(
        status(&[("origin", "http://rebound.test"), ("host", "rebound.test")]),
        403
    );
    assert_eq!(
        server
            .send("GET", "/ws/query", &[("origin", "https://other.test")], "")
            .status,
        403
    );
    assert_eq!(status(&[("origin", &server.url)]), 200);
    assert_eq!(status(&[("origin", "https://app.test")]), 200);
}

#[test]
fn users_are_known_and_readers_change_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let writer = Credential::with_password("admin", Role::Writer, "pass:word").unwrap();
    let (reader, token) = Credential::with_new_token("viewer", Role::Reader).unwrap();
    std::fs::write(&file, format!("{writer}\n# A comment.\n{reader}\n")).unwrap();
    let server = start(&[("millbeck.users.file", file.path().to_str().unwrap())]);
    let status = |authorization: &str, path, body| {
        server
            .send("POST", path, &[("authorization", authorization)], body)
            .status
    };
    let basic = |pair| format!("Basic {}", BASE64_STANDARD.encode(pair));

    assert_eq!(server.get("/info").status, 401);
    assert_eq!(status(&basic("admin:pass:word"), "/ksql", CREATE), 200);
    for wrong in [
        basic("admin:pass"),
        basic("nobody:pass:word"),
        "Bearer guess".to_owned(),
    ] {
        assert_eq!(status(&wrong, "/ksql", SHOW), 401);
    }
    let bearer = format!("Bearer {token}");
    assert_eq!(status(&bearer, "/ksql", SHOW), 200);
    assert_eq!(status(&bearer, "/query", r#"{"ksql": "SELECT 1;"}"#), 200);
    for (path, body) in [
        ("/ksql", r#"{"ksql": "INSERT INTO s VALUES (1);"}"#),
        ("/ksql", r#"{"ksql": "DELETE FROM t WHERE k = 1;"}"#),
        ("/inserts-stream", r#"{"target": "s"}"#),
        ("/ksql/terminate", "{}"),
        ("/subjects/s/versions", r#"{"schema": "\"int\""}"#),
        ("/ui/api/upload?name=t", "a\n1\n"),
    ] {
        assert_eq!(status(&bearer, path, body), 403, "{path}");
    }
    assert_eq!(
        status(
            &bearer,
            "/peer/v1/pull",
            r#"{"sql": "", "settings": {}, "partition": 0}"#
        ),
        401
    );
}

#[test]
fn what_is_too_large_or_too_deep_is_refused() {
    let server = start(&[("millbeck.max.request.bytes", "30000")]);
    assert_eq!(server.post("/ksql", &" ".repeat(30_000)).refusal().0, 41300);
    let (code, message) = server
        .post(
            "/query",
            &format!(
                "SELECT {}1{} FROM s;",
                "(".repeat(10_000),
                ")".repeat(10_000)
            ),
        )
        .refusal();
    assert!(code == 40001 && message.contains("nest"), "{message}");
}
