//! Subjects, versions, ids, references and deletion.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use millbeck_registry::{
    Compatibility, Language, LocalRegistry, Reference, Schema, SchemaRegistry, Store, Version,
};

pub(crate) fn avro(text: &str) -> Schema {
    Schema::new(Language::Avro, text)
}

#[derive(Clone, Default)]
struct Kept {
    changes: Arc<Mutex<Vec<String>>>,
    is_full: Arc<AtomicBool>,
}

impl Store for Kept {
    fn append(&self, change: &str) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        if self.is_full.load(SeqCst) {
            return Err("the disk is full".into());
        }
        self.changes
            .lock()
            .expect("no panic")
            .push(change.to_owned());
        Ok(())
    }
}

impl Kept {
    fn open(&self) -> LocalRegistry {
        let history = self.changes.lock().expect("no panic").clone();
        LocalRegistry::open(history, self.clone()).expect("a sound history")
    }
}

#[test]
fn a_schema_has_one_id_however_it_is_spaced_and_wherever_it_is_used() {
    let registry = LocalRegistry::default();
    assert_eq!(registry.register("a", &avro(r#"{"type":"int"}"#)), Ok(1));
    assert_eq!(registry.register("a", &avro(r#"{ "type": "int" }"#)), Ok(1));
    assert_eq!(registry.register("a", &avro(r#""long""#)), Ok(2));
    assert_eq!(registry.register("b", &avro(r#""long""#)), Ok(2));
    let uses: Vec<_> = registry
        .uses(2)
        .into_iter()
        .map(|used| (used.subject, used.version))
        .collect();
    assert_eq!(uses, [("a".to_owned(), 2), ("b".to_owned(), 1)]);
    let latest = serde_json::to_string(&registry.version("a", Version::Latest).unwrap()).unwrap();
    assert_eq!(
        latest,
        r#"{"subject":"a","version":2,"id":2,"schemaType":"AVRO","schema":"\"long\""}"#
    );
}

#[test]
fn deletion_is_soft_first_and_no_id_is_used_twice() {
    let kept = Kept::default();
    let registry = kept.open();
    registry.register("a", &avro(r#""int""#)).unwrap();
    assert_eq!(registry.delete("a", None, true).unwrap_err().code(), 40405);
    assert_eq!(registry.delete("a", None, false), Ok(vec![1]));
    assert_eq!(registry.delete("a", None, false).unwrap_err().code(), 40404);
    assert_eq!(registry.delete("b", None, false).unwrap_err().code(), 40401);
    assert_eq!(
        (
            registry.subjects(false).len(),
            registry.subjects(true).len()
        ),
        (0, 1)
    );
    assert_eq!(kept.open().schema(1), Ok(Some(avro(r#""int""#))));
    assert_eq!(registry.delete("a", None, true), Ok(vec![1]));
    let reopened = kept.open();
    assert_eq!(reopened.schema(1), Ok(None));
    assert_eq!(reopened.register("a", &avro(r#""string""#)), Ok(2));
}

#[test]
fn a_reference_must_exist_and_keeps_its_target() {
    let registry = LocalRegistry::default();
    let user = avro(r#"{"type":"array","items":"geo.Point"}"#).with_reference(Reference::new(
        "geo.Point",
        "point",
        1,
    ));
    assert!(
        registry
            .register("route", &user)
            .unwrap_err()
            .to_string()
            .contains("which does not exist")
    );
    registry
        .register(
            "point",
            &avro(r#"{"type":"fixed","name":"geo.Point","size":8}"#),
        )
        .unwrap();
    assert_eq!(registry.register("route", &user), Ok(2));
    assert_eq!(registry.delete_subject("point").unwrap_err().code(), 42206);
    registry.delete_subject("route").unwrap();
    assert_eq!(registry.delete_subject("point"), Ok(vec![1]));
}

#[test]
fn a_change_that_is_not_stored_is_not_made() {
    let kept = Kept::default();
    let registry = kept.open();
    registry
        .set_compatibility(Some("a"), Some(Compatibility::Full))
        .unwrap();
    kept.is_full.store(true, SeqCst);
    assert!(
        registry
            .register("a", &avro(r#""int""#))
            .unwrap_err()
            .to_string()
            .ends_with("the disk is full")
    );
    assert_eq!(registry.schema(1), Ok(None));
    assert_eq!(
        kept.open().compatibility(Some("a")),
        Some(Compatibility::Full)
    );
}

#[test]
fn a_stored_change_that_is_newer_or_damaged_is_refused() {
    for (change, reason) in [
        (
            r#"{"version":2}"#,
            "has format version 2, and this release reads up to 1",
        ),
        (
            r#"{"version":1,"change":{"renamed":{}}}"#,
            "is damaged: unknown variant `renamed`",
        ),
    ] {
        let error = LocalRegistry::open([change.to_owned()], Kept::default()).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn what_is_not_a_schema_is_refused() {
    let deep = |open: &str, close: &str| open.repeat(20_000) + &close.repeat(20_000);
    for (language, text, reason) in [
        (
            Language::Avro,
            r#""Point""#.to_owned(),
            "the type Point is not defined",
        ),
        (
            Language::Avro,
            r#"["int","int"]"#.to_owned(),
            "holds int twice",
        ),
        (Language::Avro, r#""record""#.to_owned(), "needs a `name`"),
        (Language::Avro, deep("[", "]"), "recursion limit"),
        (
            Language::Json,
            r##"{"$ref":"#/nothing"}"##.to_owned(),
            "leads nowhere",
        ),
        (
            Language::Json,
            r#"{"type":"text"}"#.to_owned(),
            "there is no type text",
        ),
        (
            Language::Protobuf,
            "message M { optional Other o = 1; }".to_owned(),
            "'Other' is not defined",
        ),
        (
            Language::Protobuf,
            r#"import "/etc/hostname";"#.to_owned(),
            "not a valid Protobuf schema",
        ),
        (
            Language::Protobuf,
            deep("message M {/*}*/", "}"),
            "nests over",
        ),
    ] {
        let error = LocalRegistry::default()
            .register("a", &Schema::new(language, text))
            .unwrap_err();
        assert!(
            error.code() == 42201 && error.to_string().contains(reason),
            "{error}"
        );
    }
}

#[test]
fn the_dotted_names_of_a_services_methods_are_no_nesting() {
    let method = |number| format!("rpc M{number}(com.acme.v1.M) returns (com.acme.v1.M) {{}}");
    let methods: String = (0..20).map(method).collect();
    let text = format!(
        r#"syntax = "proto3"; package com.acme.v1; message M {{}} service S {{ {methods} }}"#
    );
    let schema = Schema::new(Language::Protobuf, text);
    assert_eq!(LocalRegistry::default().register("a", &schema), Ok(1));
}
