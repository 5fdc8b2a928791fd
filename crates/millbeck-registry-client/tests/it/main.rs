//! The client against a mock. `.ci/serialisers` covers TLS.

mod mock;

use std::sync::Arc;

use millbeck_registry::{Language, RegistryError, Schema, SchemaRegistry, Schemas};
use millbeck_registry_client::HttpRegistry;
use mock::Mock;

const INT: (u16, &str) = (200, r#"{"schema":"\"int\"","guid":"x"}"#);
const NO_SUBJECT: (u16, &str) = (404, r#"{"error_code":40401,"message":"no"}"#);

fn client(url: &str, more: &[(&str, &str)]) -> HttpRegistry {
    let usual = [
        ("ksql.schema.registry.url", url),
        ("max.retries", "1"),
        ("retries.wait.ms", "0"),
    ];
    HttpRegistry::from_properties(usual.iter().chain(more).copied()).expect("sound settings")
}

fn int() -> Schema {
    Schema::new(Language::Avro, r#""int""#)
}

#[test]
fn a_schema_and_its_references_are_fetched_once() {
    let mock = Mock::answering(&[
        (
            200,
            r#"{"schemaType":"JSON","schema":"{}","references":[{"name":"p.json","subject":"a/b c","version":2}]}"#,
        ),
        (
            200,
            r#"{"subject":"a/b c","version":2,"id":4,"schemaType":"JSON","schema":"true"}"#,
        ),
    ]);
    let schemas = Schemas::new(Arc::new(client(&format!("{}/base/", mock.url), &[])));
    for _ in 0..2 {
        assert_eq!(
            schemas.fetch(7).unwrap().imports,
            [("p.json".to_owned(), "true".to_owned())]
        );
    }
    assert_eq!(
        mock.requests(),
        [
            "GET /base/schemas/ids/7",
            "GET /base/subjects/a%2Fb%20c/versions/2?deleted=true"
        ]
    );
}

#[test]
fn a_schema_is_looked_up_before_it_is_registered() {
    let clash = (409, r#"{"error_code":409,"message":"a field is missing"}"#);
    let mock = Mock::answering(&[
        (200, r#"{"id":3}"#),
        NO_SUBJECT,
        (200, r#"{"id":4}"#),
        NO_SUBJECT,
        clash,
    ]);
    let registry = client(&mock.url, &[]);
    assert_eq!(registry.register("s", &int()), Ok(3));
    assert_eq!(registry.register("s", &int()), Ok(4));
    assert_eq!(
        mock.requests()[2],
        r#"POST /subjects/s/versions | {"schemaType":"AVRO","schema":"\"int\""}"#
    );
    assert!(
        matches!(registry.register("s", &int()), Err(RegistryError::Incompatible { reason, .. }) if reason == "a field is missing")
    );
}

#[test]
fn checks_and_deletions_take_a_missing_subject_calmly() {
    let verdict = (200, r#"{"is_compatible":false,"messages":["a","b"]}"#);
    let mock = Mock::answering(&[
        NO_SUBJECT,
        NO_SUBJECT,
        NO_SUBJECT,
        verdict,
        NO_SUBJECT,
        (200, "[1,2]"),
    ]);
    let registry = client(&mock.url, &[]);
    assert_eq!(registry.check("s", &int()), Ok(()));
    assert!(
        registry
            .check("s", &int())
            .unwrap_err()
            .to_string()
            .ends_with("holds: a; b")
    );
    assert_eq!(registry.delete_subject("s"), Ok(vec![]));
    assert_eq!(registry.delete_subject("s"), Ok(vec![1, 2]));
    assert_eq!(mock.requests()[5], "DELETE /subjects/s");
}

#[test]
fn a_failure_is_tried_again_and_on_the_next_server() {
    let (first, second) = (
        Mock::answering(&[(0, ""), (503, "")]),
        Mock::answering(&[(429, ""), INT, INT]),
    );
    let registry = client(&format!("{}, {}", first.url, second.url), &[]);
    assert_eq!(registry.schema(1), Ok(Some(int())));
    assert_eq!(registry.schema(2), Ok(Some(int())));
    assert_eq!((first.requests().len(), second.requests().len()), (2, 3));
}

#[test]
fn only_the_registry_can_say_that_a_schema_does_not_exist() {
    let mock = Mock::answering(&[(404, r#"{"error_code":40403,"message":"no"}"#)]);
    assert_eq!(client(&mock.url, &[]).schema(1), Ok(None));
    let wrong_path = (404, r#"{"error_code":404,"message":"no such route"}"#);
    for answer in [
        (404, "<html>"),
        wrong_path,
        (200, "<html>"),
        (302, ""),
        (401, ""),
        (403, r#"{"error_code":40301}"#),
        (500, ""),
    ] {
        let mock = Mock::answering(&[answer]);
        let error = client(&mock.url, &[("max.retries", "0")])
            .schema(1)
            .unwrap_err();
        assert!(
            error.is_transient() && error.to_string().contains(&answer.0.to_string()),
            "{error}"
        );
    }
}

#[test]
fn credentials_are_sent_and_never_shown() {
    let mock = Mock::answering(&[(401, "s3cret"); 3]);
    let in_url = mock.url.replace("//", "//ada:s%33cret@");
    for registry in [
        client(
            &mock.url,
            &[
                ("basic.auth.credentials.source", "USER_INFO"),
                ("basic.auth.user.info", "ada:s3cret"),
            ],
        ),
        client(&in_url, &[]),
        client(
            &mock.url,
            &[
                ("bearer.auth.token", "s3cret"),
                ("bearer.auth.logical.cluster", "c1"),
            ],
        ),
    ] {
        let shown = format!("{registry:?} {:?}", registry.schema(1));
        assert!(shown.contains("401") && !shown.contains("cret"), "{shown}");
    }
    let basic = "GET /schemas/ids/1 | Basic YWRhOnMzY3JldA==";
    assert_eq!(
        mock.requests(),
        [basic, basic, "GET /schemas/ids/1 | Bearer s3cret | c1"]
    );
}

#[test]
fn a_token_is_kept_until_it_is_refused() {
    let issuer = Mock::answering(&[
        (200, r#"{"access_token":"one","expires_in":3600}"#),
        (200, r#"{"access_token":"two"}"#),
    ]);
    let mock = Mock::answering(&[INT, (401, ""), INT]);
    let settings = [
        ("bearer.auth.issuer.endpoint.url", &*issuer.url),
        ("bearer.auth.client.id", "a"),
        ("bearer.auth.client.secret", "b"),
        ("bearer.auth.scope", "read"),
    ];
    let registry = client(&mock.url, &settings);
    assert!(registry.schema(1).is_ok() && registry.schema(1).is_ok());
    assert_eq!(
        mock.requests(),
        ["one", "one", "two"].map(|token| format!("GET /schemas/ids/1 | Bearer {token}"))
    );
    assert_eq!(
        issuer.requests(),
        ["POST / | Basic YTpi | grant_type=client_credentials&scope=read"; 2]
    );
}

#[test]
fn a_wrong_setting_is_named() {
    for (name, value, expected) in [
        ("url", "ada:s3cret@127.0.0.1", "`url` must be URLs like"),
        (
            "basic.auth.userinfo",
            "s3cret",
            "the nearest is `basic.auth.user.info`",
        ),
        (
            "basic.auth.credentials.source",
            "USER_INFO",
            "needs `basic.auth.user.info`",
        ),
        (
            "bearer.auth.token",
            "s3cret\r\nX: y",
            "must be printable ASCII",
        ),
        ("max.retries", "-1", "must be a whole number"),
        ("ssl.truststore.location", "missing.pem", "missing.pem"),
    ] {
        let error = HttpRegistry::from_properties([("url", "http://127.0.0.1"), (name, value)])
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(expected) && !error.contains("s3cret"),
            "{error}"
        );
    }
}
