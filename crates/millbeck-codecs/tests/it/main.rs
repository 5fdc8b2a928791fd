//! The codecs, and the registry that is kept in the log.

use std::sync::Arc;

use millbeck::log::{Log, MemoryLog};
use millbeck::{Codec, Encoded};
use millbeck_codecs::registry::{Reference, SchemaRegistry};
use millbeck_codecs::{Language, RegistryCodec, Schema, Schemas, registry_in};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    id: i64,
    note: String,
}

#[derive(PartialEq, prost::Message)]
struct Line {
    #[prost(int32, tag = "1")]
    count: i32,
}

fn schemas() -> Schemas {
    let log: Arc<dyn Log> = Arc::new(MemoryLog::new());
    Schemas::new(Arc::new(registry_in(&log).expect("an empty log")))
}

fn order() -> Order {
    Order {
        id: 1,
        note: "a".to_owned(),
    }
}

fn encoded<T>(codec: &impl Codec<T>, value: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    assert_eq!(
        codec.encode(value, &mut bytes).expect("it fits"),
        Encoded::Bytes
    );
    bytes
}

fn avro(fields: &str) -> Schema {
    Schema::new(
        Language::Avro,
        format!(r#"{{"type":"record","name":"Order","fields":[{fields}]}}"#),
    )
}

#[test]
fn avro_is_resolved_from_its_writers_schema() {
    let schemas = schemas();
    schemas
        .register(
            "orders-value",
            &avro(r#"{"name":"gone","type":"boolean"},{"name":"id","type":"int"}"#),
        )
        .unwrap();
    let own = avro(r#"{"name":"id","type":"long"},{"name":"note","type":"string","default":"a"}"#);
    let codec = RegistryCodec::<Order>::avro(&schemas, "orders-value", &own).unwrap();
    assert_eq!(encoded(&codec, &order()), b"\0\0\0\0\x02\x02\x02a");
    assert_eq!(
        codec.decode(Some(b"\0\0\0\0\x02\x02\x02a")).unwrap(),
        order()
    );
    assert_eq!(
        codec.decode(Some(b"\0\0\0\0\x01\x01\x02")).unwrap(),
        order()
    );
    assert!(
        codec
            .decode(Some(b"\0\0\0\0\x03\x02"))
            .unwrap_err()
            .to_string()
            .contains("no schema with the id 3")
    );

    let reader = RegistryCodec::<Order>::avro_reader(&schemas);
    assert_eq!(
        reader.decode(Some(b"\0\0\0\0\x02\x02\x02a")).unwrap(),
        order()
    );
    assert!(
        reader
            .encode(&order(), &mut Vec::new())
            .unwrap_err()
            .to_string()
            .contains("only reads")
    );
}

#[test]
fn avro_follows_references() {
    let schemas = schemas();
    schemas
        .register(
            "order",
            &avro(r#"{"name":"id","type":"long"},{"name":"note","type":"string"}"#),
        )
        .unwrap();
    let basket = Schema::new(Language::Avro, r#"{"type":"array","items":"Order"}"#)
        .with_reference(Reference::new("Order", "order", 1));
    let codec = RegistryCodec::<Vec<Order>>::avro(&schemas, "baskets-value", &basket).unwrap();
    assert_eq!(
        codec
            .decode(Some(&encoded(&codec, &vec![order()])))
            .unwrap(),
        [order()]
    );
}

#[test]
fn protobuf_says_which_message_it_is() {
    let schema = Schema::new(
        Language::Protobuf,
        "syntax = \"proto3\"; message Head {} message Line { int32 count = 1; }",
    );
    let codec =
        RegistryCodec::<Line>::protobuf(&schemas(), "lines-value", &schema, "Line").unwrap();
    let bytes = encoded(&codec, &Line { count: 5 });
    assert_eq!(bytes, b"\0\0\0\0\x01\x02\x02\x08\x05");
    assert_eq!(
        RegistryCodec::<Line>::protobuf_reader()
            .decode(Some(&bytes))
            .unwrap(),
        Line { count: 5 }
    );
    assert!(RegistryCodec::<Line>::protobuf(&schemas(), "lines-value", &schema, "Foot").is_err());
}

#[test]
fn json_has_a_header_and_a_null_has_none() {
    let schema = Schema::new(Language::Json, r#"{"type":"object"}"#);
    let codec = RegistryCodec::<Order>::json(&schemas(), "orders-value", &schema).unwrap();
    assert!(
        codec
            .decode(None)
            .unwrap_err()
            .to_string()
            .contains("nullable")
    );
    let codec = codec.nullable();
    assert_eq!(
        encoded(&codec, &Some(order())),
        b"\0\0\0\0\x01{\"id\":1,\"note\":\"a\"}"
    );
    assert_eq!(codec.encode(&None, &mut Vec::new()).unwrap(), Encoded::Null);
    assert_eq!(codec.decode(None).unwrap(), None);
}

#[test]
fn the_log_keeps_its_registry() {
    let log: Arc<dyn Log> = Arc::new(MemoryLog::new());
    let registry = registry_in(&log).unwrap();
    assert!(log.topic_names().unwrap().is_empty());
    registry.register("a", &avro("")).unwrap();
    registry.register("b", &avro("")).unwrap();
    registry.delete_subject("a").unwrap();
    assert_eq!(registry_in(&log).unwrap().subjects(false), ["b"]);
}
