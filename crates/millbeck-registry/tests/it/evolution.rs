//! Which schema may follow which.

use millbeck_registry::{Compatibility, Language, LocalRegistry, Schema, SchemaRegistry};

/// Why the last version is refused, or nothing.
fn refusal(rule: Compatibility, language: Language, versions: &[&str]) -> String {
    let schema = |body: &&str| {
        let text = match language {
            Language::Avro => format!(r#"{{"type":"record","name":"R","fields":[{body}]}}"#),
            Language::Protobuf => format!("syntax = \"proto3\"; {body}"),
            Language::Json => format!(r#"{{"type":"object",{body}}}"#),
        };
        Schema::new(language, text)
    };
    let (registry, (last, earlier)) = (
        LocalRegistry::default(),
        versions.split_last().expect("versions"),
    );
    registry
        .set_compatibility(Some("s"), Some(rule))
        .expect("it is in memory");
    for (id, version) in (1..).zip(earlier) {
        registry
            .import("s", id, &schema(version))
            .expect("a valid schema");
    }
    let error = registry
        .register("s", &schema(last))
        .err()
        .map(|error| error.to_string());
    error.unwrap_or_default().replace(
        "the schema is not compatible with what the subject s holds: ",
        "",
    )
}

#[track_caller]
fn check_backward(language: Language, changes: &[(&str, &str, &str)]) {
    for (old, new, expected) in changes {
        let found = refusal(Compatibility::Backward, language, &[old, new]);
        assert_eq!(
            found.replace("it cannot read version 1: ", ""),
            *expected,
            "{old} to {new}"
        );
    }
}

const INT: &str = r#"{"name":"a","type":"int"}"#;
const LONG: &str = r#"{"name":"a","type":"long"}"#;

#[test]
fn avro_follows_its_rules_of_resolution() {
    let suit = |more: &str| format!(r#"{{"name":"a","type":{{"type":"enum","name":"E",{more}}}}}"#);
    let list = |item: &str| format!(r#"{{"name":"next","type":["null","R"]}},{item}"#);
    check_backward(
        Language::Avro,
        &[
            (INT, LONG, ""),
            (LONG, INT, "in a, long cannot be read as int"),
            (INT, "", ""),
            ("", INT, "the field a needs a default"),
            ("", r#"{"name":"a","type":"int","default":0}"#, ""),
            (INT, r#"{"name":"b","type":"int","aliases":["a"]}"#, ""),
            (INT, r#"{"name":"a","type":["null","double"]}"#, ""),
            (
                r#"{"name":"a","type":["null","int"]}"#,
                INT,
                "in a, null cannot be read as int",
            ),
            (
                &suit(r#""symbols":["X","Y"]"#),
                &suit(r#""symbols":["X"]"#),
                "in a, E lacks Y",
            ),
            (
                &suit(r#""symbols":["X","Y"]"#),
                &suit(r#""symbols":["X"],"default":"X""#),
                "",
            ),
            (&list(INT), &list(LONG), ""),
        ],
    );
}

#[test]
fn protobuf_keeps_its_messages_and_wire_types() {
    let old = "message M { int32 a = 1; }";
    check_backward(
        Language::Protobuf,
        &[
            (old, "message M { int64 renamed = 1; string b = 2; }", ""),
            (
                old,
                "message M { string a = 1; }",
                "field 1 of M has another type",
            ),
            (
                old,
                "message N { int32 a = 1; }",
                "the message M is missing",
            ),
        ],
    );
}

#[test]
fn json_may_widen_and_add_what_is_optional() {
    let of = |name: &str| format!(r#""properties":{{"a":{{"type":{name}}}}}"#);
    let (integer, number) = (of(r#""integer""#), of(r#""number""#));
    check_backward(
        Language::Json,
        &[
            (&integer, &number, ""),
            (&number, &integer, "in a, the type differs"),
            (r#""properties":{}"#, &integer, ""),
            (
                &integer,
                &format!(r#"{integer},"required":["a"]"#),
                "a is required, and has no default",
            ),
            (
                &of(r#"["integer","null"]"#),
                &integer,
                "in a, null is not allowed",
            ),
        ],
    );
}

#[test]
fn a_rule_says_which_way_and_how_far_back() {
    let avro = |rule, versions: &[&str]| refusal(rule, Language::Avro, versions);
    assert_eq!(avro(Compatibility::Forward, &[LONG, INT]), "");
    assert!(avro(Compatibility::Forward, &[INT, LONG]).starts_with("version 1 cannot read it"));
    assert!(avro(Compatibility::Full, &[LONG, INT]).starts_with("it cannot read version 1"));
    assert_eq!(avro(Compatibility::None, &["", INT]), "");
    let returns = [LONG, "", r#"{"name":"a","type":"int","default":0}"#];
    assert_eq!(avro(Compatibility::Backward, &returns), "");
    assert!(
        avro(Compatibility::BackwardTransitive, &returns).starts_with("it cannot read version 1")
    );
}
