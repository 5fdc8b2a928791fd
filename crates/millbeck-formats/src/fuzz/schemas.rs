//! Schemas' texts, each with a record that was written under it.

use std::sync::{Arc, Mutex};

use millbeck_registry::{Header, LocalRegistry, Schema, SchemaRegistry, Store};

use super::records::{Codecs, columns};
use crate::{Describer, Format, RecordPart, Schemas};

/// Between a schema and its record.
const BREAK: u8 = b'~';

fn seed(schema: &str, record: &[u8]) -> Vec<u8> {
    [schema.as_bytes(), &[BREAK], record].concat()
}

pub(super) fn avro_seeds() -> Vec<Vec<u8>> {
    let tree = r#"{"type":"record","name":"Tree","namespace":"a.b","aliases":["Bush"],"fields":[
        {"name":"int","type":["null","int","string"],"default":null},
        {"name":"text","type":{"type":"enum","name":"E","symbols":["X","Y"]},"default":"X"},
        {"name":"list","type":{"type":"array","items":"Tree"},"default":[]},
        {"name":"map","type":{"type":"map","values":"E"},"default":{"k":"Y"}}]}"#;
    let logical = r#"{"type":"record","name":"L","fields":[
        {"name":"money","type":{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4,"scale":2}},
        {"name":"time","type":{"type":"long","logicalType":"time-micros"}},
        {"name":"day","type":{"type":"int","logicalType":"date"}},{"name":"real","type":"float"},
        {"name":"map","type":{"type":"array","items":{"type":"record","name":"P","connect.internal.type":"MapEntry",
          "fields":[{"name":"key","type":["null","string"]},{"name":"value","type":"long"}]}}}]}"#;
    vec![
        seed(tree, b"\x02\x04\x02\x02\0\0\0\0\0\x02\x02k\0\0"),
        seed(logical, b"\x01\x02\x04\x06\0\0\x80\x3f\x02\x02\x02k\x08\0"),
        seed(
            r#"["null",{"type":"bytes","logicalType":"decimal","precision":9,"scale":1}]"#,
            b"\x02\x02\x07",
        ),
    ]
}

pub(super) fn json_seeds() -> Vec<Vec<u8>> {
    let object = r##"{"type":"object","required":["int"],"definitions":{"n":{"type":["integer","null"],"default":1}},
        "allOf":[{"properties":{"flag":{"const":true}}}],"properties":{"int":{"$ref":"#/definitions/n","connect.index":0},
        "list":{"type":"array","items":{"$ref":"#"}},"text":{"oneOf":[{"type":"string"},{"type":"number"}]},
        "money":{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}},
        "map":{"type":"array","connect.type":"map","items":{"properties":{"value":{"enum":["a"]}}}}}}"##;
    let record =
        br#"{"int":1,"list":[{"int":2}],"text":2.5,"money":1.25,"map":[{"key":null,"value":"a"}]}"#;
    vec![
        seed(object, record),
        seed(
            r#"{"type":"object","additionalProperties":{"anyOf":[{"type":"null"},{"type":"boolean"}]}}"#,
            br#"{"a":true}"#,
        ),
    ]
}

pub(super) fn protobuf_seeds() -> Vec<Vec<u8>> {
    let three = r#"syntax = "proto3"; package a.b; import "google/protobuf/timestamp.proto";
        message M { sint32 int = 1; repeated M list = 2; map<string, E> map = 3; google.protobuf.Timestamp instant = 4;
          oneof text { string a = 5; fixed64 b = 70; } enum E { X = 0; Y = 1; } repeated float reals = 6; }"#;
    let two = r#"syntax = "proto2"; message M { required int64 long = 1 [default = 5]; /* note */
        optional group G = 2 { optional bool flag = 3; } optional bytes bytes = 4 [default = "a"]; }"#;
    vec![
        seed(three, b"\x08\x03\x12\x02\x08\x01\x1a\x05\x0a\x01k\x10\x01\x22\x02\x08\x09\x2a\x01a\x32\x04\0\0\x80\x3f"),
        seed(two, b"\x08\x01\x13\x18\x01\x14"),
    ]
}

/// Registers the schema, compares it with itself, and reads the record under the columns that are
/// inferred from it and under others.
pub(super) fn run(format: Format, input: &[u8]) -> bool {
    let mut parts = input.splitn(2, |byte| *byte == BREAK);
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let (language, registry) = (
        format.language().unwrap_or_default(),
        Arc::new(LocalRegistry::default()),
    );
    let (schemas, schema) = (Schemas::new(registry.clone()), Schema::new(language, text));
    let Ok(resolved) = schemas.register("topic-value", &schema) else {
        return false;
    };
    registry
        .check_against("topic-value", millbeck_registry::Version::Latest, &schema)
        .ok();
    let header = Header::of(resolved.id).to_bytes(language);
    let record = [&header, parts.next().unwrap_or_default()].concat();
    Describer::new(&schemas).describe(&record);

    let mut part = RecordPart::new(Vec::new(), format, true);
    let inferred = part.infer(&resolved, "VALUE", false);
    part.schema.pinned = Some(resolved);
    for columns in inferred.into_iter().chain([columns()]) {
        part.columns = columns;
        if let Some(codecs) = Codecs::new(&part, &schemas) {
            codecs.read(&record);
            codecs.write(&vec![crate::Value::Null; part.columns.len()]);
        }
    }
    true
}

#[derive(Clone, Default)]
struct Lines(Arc<Mutex<String>>);

impl Store for Lines {
    fn append(&self, change: &str) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        self.0
            .lock()
            .expect("nothing has panicked")
            .extend([change, "\n"]);
        Ok(())
    }
}

fn use_registry(registry: &LocalRegistry) {
    for text in ["\"int\"", "\"long\""] {
        let schema = Schema::new(millbeck_registry::Language::Avro, text);
        registry.register("a", &schema).ok();
        registry.register("b", &schema).ok();
    }
    registry.set_compatibility(Some("a"), None).ok();
    registry.versions("a", true).ok();
    registry.delete("b", None, false).ok();
}

pub(super) fn history_seeds() -> Vec<Vec<u8>> {
    let lines = Lines::default();
    use_registry(&LocalRegistry::open([], lines.clone()).expect("it is empty"));
    let text = lines.0.lock().expect("nothing has panicked").clone();
    vec![text.into()]
}

/// What the built-in registry has stored.
pub(super) fn history(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let registry = LocalRegistry::open(text.lines().map(String::from), Lines::default());
    registry.inspect(use_registry).is_ok()
}
