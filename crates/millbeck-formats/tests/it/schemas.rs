//! Avro, Protobuf and JSON with schemas. Records are spelt out as the formats' specifications say.

use std::sync::Arc;

use fastrand::Rng;
use millbeck_formats::registry::{
    Compatibility, Header, Language, LocalRegistry, Reference, Schema,
};
use millbeck_formats::{
    Describer, Encoder, Field, Format, Nulls, RecordPart, Row, Schemas, SqlType, Value,
};

use crate::samples::{self, MONEY};

const PROTOBUF: Format = Format::Protobuf { nulls: Nulls::Lost };

fn registry() -> Schemas {
    let registry = LocalRegistry::default();
    registry
        .set_compatibility(None, Some(Compatibility::None))
        .expect("it is in memory");
    Schemas::new(Arc::new(registry))
}

fn part(format: Format, columns: &[Field]) -> RecordPart {
    let mut part = RecordPart::new(columns.to_vec(), format, true);
    part.schema.subject = "topic-value".to_owned();
    part
}

fn json(columns: &[Field], row: &[Value]) -> String {
    let mut text = Vec::new();
    let encoder = Encoder::new(Format::Json, columns, true).expect("JSON holds them");
    encoder
        .encode(row, &mut text)
        .expect("they are of their types");
    String::from_utf8(text).expect("JSON is UTF-8")
}

/// A topic whose records are written with one schema.
struct Written {
    schemas: Schemas,
    part: RecordPart,
    header: Vec<u8>,
}

impl Written {
    fn new(format: Format, text: &str) -> Self {
        let language = format.language().expect("it has schemas");
        Self::in_registry(registry(), format, &Schema::new(language, text))
    }

    fn in_registry(schemas: Schemas, format: Format, schema: &Schema) -> Self {
        let schema = schemas
            .register("topic-value", schema)
            .expect("a valid schema");
        let mut part = part(format, &[]);
        part.columns = part.infer(&schema, "ROWVAL", false).expect("columns");
        let header = Header::of(schema.id).to_bytes(schema.schema.language);
        part.schema.pinned = Some(schema);
        Self {
            schemas,
            part,
            header,
        }
    }

    fn declaring(mut self, columns: &[(&str, SqlType)]) -> Self {
        self.part.columns = columns
            .iter()
            .map(|(name, sql_type)| Field::new(*name, sql_type.clone()))
            .collect();
        self
    }

    fn columns(&self) -> String {
        let columns: Vec<_> = self.part.columns.iter().map(Field::to_string).collect();
        columns.join(", ").replace('`', "")
    }

    fn decode(&self, payload: &[u8], wanted: &[usize]) -> Result<Row, String> {
        let (decoder, mut row) = (
            self.part
                .decoder_with(&self.schemas, wanted)
                .expect("a decoder"),
            Row::new(),
        );
        let decoded = decoder.decode(&[&self.header, payload].concat(), &mut row);
        decoded.map(|()| row).map_err(|error| error.to_string())
    }

    /// The row as JSON, or the error.
    fn read(&self, payload: &[u8]) -> String {
        let all: Vec<_> = (0..self.part.columns.len()).collect();
        self.decode(payload, &all)
            .map_or_else(|error| error, |row| json(&self.part.columns, &row))
    }

    fn write(&self, row: &str) -> Result<Vec<u8>, String> {
        let (mut values, mut bytes) = (Row::new(), Vec::new());
        let decoder = part(Format::Json, &self.part.columns)
            .decoder()
            .expect("JSON holds them");
        decoder.decode(row.as_bytes(), &mut values).expect("a row");
        let encoder = self
            .part
            .encoder_with(&self.schemas)
            .map_err(|error| error.to_string())?;
        encoder
            .encode(&values, &mut bytes)
            .map_err(|error| error.to_string())?;
        Ok(bytes
            .strip_prefix(self.header.as_slice())
            .expect("the header")
            .to_vec())
    }

    #[track_caller]
    fn check_both_ways(&self, payload: &[u8], row: &str) {
        assert_eq!(self.read(payload), row);
        assert_eq!(self.write(row), Ok(payload.to_vec()));
    }
}

fn avro(fields: &str) -> Written {
    Written::new(
        Format::Avro,
        &format!(r#"{{"type":"record","name":"R","fields":[{fields}]}}"#),
    )
}

fn protobuf(body: &str) -> Written {
    Written::new(PROTOBUF, &format!("syntax = \"proto3\"; {body}"))
}

/// What Protobuf gives back: a repeated field has no null, either as a whole or as an item.
fn has_unwritable_null(value: &Value, sql_type: &SqlType) -> bool {
    match (value, sql_type) {
        (Value::Null, SqlType::Array(_) | SqlType::Map(..)) => true,
        (Value::Array(items), SqlType::Array(item)) => items
            .iter()
            .any(|value| value.is_null() || has_unwritable_null(value, item)),
        (Value::Map(entries), SqlType::Map(_, item)) => entries
            .iter()
            .any(|(_, value)| has_unwritable_null(value, item)),
        (Value::Struct(values), SqlType::Struct(fields)) => values
            .iter()
            .zip(&**fields)
            .any(|(value, field)| has_unwritable_null(value, &field.sql_type)),
        _ => false,
    }
}

#[test]
fn rows_come_back_whichever_columns_are_wanted_and_damage_never_panics() {
    let (mut rng, mut checked) = (Rng::with_seed(7), [0; 5]);
    let formats = [
        Format::Avro,
        Format::JsonSchema,
        Format::Protobuf {
            nulls: Nulls::Optional,
        },
        Format::Protobuf {
            nulls: Nulls::Wrapper,
        },
        Format::ProtobufNoRegistry {
            nulls: Nulls::Optional,
        },
    ];
    for (index, format) in formats.into_iter().enumerate().cycle().take(100) {
        let (schemas, columns) = (registry(), samples::columns(&mut rng, 2));
        let (part, is_protobuf) = (part(format, &columns), !format.can_unwrap());
        let encoder = match part.encoder_with(&schemas) {
            Err(error)
                if is_protobuf && error.to_string().contains("put the inner ARRAY or MAP") =>
            {
                continue;
            }
            other => other.unwrap(),
        };
        let wanted: Vec<_> = (0..columns.len()).rev().filter(|_| rng.bool()).collect();
        let kept: Vec<_> = wanted.iter().map(|index| columns[*index].clone()).collect();
        let decoder = part.decoder_with(&schemas, &wanted).unwrap();
        for _ in 0..20 {
            let (row, mut bytes, mut read) =
                (samples::row(&mut rng, &columns), Vec::new(), Row::new());
            assert!(encoder.encode(&row, &mut bytes).unwrap());
            decoder.decode(&bytes, &mut read).unwrap();
            let expected: Vec<_> = wanted.iter().map(|index| row[*index].clone()).collect();
            let whole = (
                Value::Struct(expected.clone().into()),
                SqlType::Struct(kept.clone().into()),
            );
            if !(kept.is_empty() || is_protobuf && has_unwritable_null(&whole.0, &whole.1)) {
                // A tree of JSON is equal whatever the order of a map.
                let tree =
                    |row| serde_json::from_str::<serde_json::Value>(&json(&kept, row)).unwrap();
                assert_eq!(tree(&read), tree(&expected), "{format} {columns:?}");
                checked[index] += 1;
            }
            while bytes.len() > 1 && rng.u8(..12) > 0 {
                samples::mutate(&mut rng, &mut bytes);
                read.clear();
                let width = decoder
                    .decode(&bytes, &mut read)
                    .map_or(0, |()| wanted.len());
                assert_eq!(read.len(), width);
            }
        }
    }
    assert!(checked.iter().all(|count| *count > 100), "{checked:?}");
}

#[test]
fn avro_types_have_their_sql_types_and_bytes() {
    let written = avro(
        r#"{"name":"n","type":"long"}, {"name":"f","type":"float"},
           {"name":"suit","type":{"type":"enum","name":"Suit","symbols":["A","B"]}},
           {"name":"price","type":{"type":"fixed","name":"P","size":3,"logicalType":"decimal","precision":6,"scale":2}},
           {"name":"day","type":{"type":"int","connect.name":"org.apache.kafka.connect.data.Date"}},
           {"name":"tags","type":{"type":"map","values":["int","null"]}},
           {"name":"either","type":["null","string","Suit"]}"#,
    );
    assert_eq!(
        written.columns(),
        "N BIGINT, F DOUBLE, SUIT STRING, PRICE DECIMAL(6, 2), DAY DATE, TAGS MAP<STRING, INTEGER>, \
         EITHER STRUCT<STRING STRING, SUIT STRING>"
    );
    written.check_both_ways(
        b"\x81\x01\0\0\xc0\x3f\x02\xff\xff\x6a\x06\x02\x02a\x02\0\x04\0",
        r#"{"N":-65,"F":1.5,"SUIT":"B","PRICE":-1.50,"DAY":3,"TAGS":{"a":null},"EITHER":{"STRING":null,"SUIT":"A"}}"#,
    );
}

#[test]
fn avro_microseconds_are_a_number_unless_the_column_is_a_time() {
    let written = avro(r#"{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}}"#);
    written.check_both_ways(b"\xa0\x1f", r#"{"AT":2000}"#);
    written
        .declaring(&[("AT", SqlType::Timestamp)])
        .check_both_ways(b"\xa0\x1f", r#"{"AT":2}"#);
}

#[test]
fn avro_blocks_may_give_their_sizes_and_repeat_a_key() {
    let written =
        avro(r#"{"name":"m","type":{"type":"map","values":"int"}}, {"name":"z","type":"int"}"#);
    let payload = b"\x01\x06\x02a\x02\x02\x02a\x04\0\x0a";
    assert_eq!(written.read(payload), r#"{"M":{"a":2},"Z":5}"#);
    assert_eq!(written.decode(payload, &[1]).unwrap()[..], [Value::Int(5)]);
}

#[test]
fn each_record_is_read_by_its_writers_schema() {
    let columns = [("ID", SqlType::BigInt), ("SIZE", SqlType::String)];
    let old =
        avro(r#"{"name":"gone","type":"double"}, {"name":"id","type":"int"}"#).declaring(&columns);
    let text = r#"{"type":"record","name":"R","fields":[{"name":"size","type":"float"},{"name":"id","type":"long"}]}"#;
    let new = Written::in_registry(
        old.schemas.clone(),
        Format::Avro,
        &Schema::new(Language::Avro, text),
    );
    let decoder = old.part.decoder_with(&old.schemas, &[0, 1]).unwrap();
    let read = |header: &[u8], payload: &[u8]| {
        let mut row = Row::new();
        decoder
            .decode(&[header, payload].concat(), &mut row)
            .map(|()| json(&old.part.columns, &row))
    };
    assert_eq!(
        read(&old.header, b"\0\0\0\0\0\0\0\0\x02").unwrap(),
        r#"{"ID":1,"SIZE":null}"#
    );
    assert_eq!(
        read(&new.header, b"\xcd\xcc\x8c\x3f\x04").unwrap(),
        r#"{"ID":2,"SIZE":"1.1"}"#
    );
    let unknown = read(b"\0\0\0\0\x09", b"").unwrap_err();
    assert_eq!(
        (&*unknown.to_string(), unknown.is_pending()),
        ("the Schema Registry has no schema with the id 9", false)
    );
    assert!(
        read(b"{}", b"")
            .unwrap_err()
            .to_string()
            .contains("not written with a Schema Registry")
    );
}

#[test]
fn a_field_that_does_not_suit_its_column_fails_the_record_even_if_unused() {
    let written = avro(r#"{"name":"n","type":["null","long"]}"#).declaring(&[("N", SqlType::Int)]);
    assert_eq!(written.read(b"\0"), r#"{"N":null}"#);
    let expected = "column N: expected INTEGER, but the record's schema has BIGINT";
    assert_eq!(written.decode(b"\x02\x02", &[]).unwrap_err(), expected);
    let written = protobuf("message M { int64 n = 1; }").declaring(&[("N", SqlType::Int)]);
    assert_eq!(written.decode(b"\x08\x01", &[]).unwrap_err(), expected);
    let written = avro(r#"{"name":"d","type":{"type":"bytes","logicalType":"decimal","scale":3}}"#);
    assert_eq!(written.columns(), "D DECIMAL(64, 3)");
    let written = written.declaring(&[("D", MONEY)]);
    assert_eq!(written.read(b"\x02\x0a"), r#"{"D":0.01}"#);
    assert_eq!(
        written.decode(b"\x02\x0b", &[]).unwrap_err(),
        "column D: the value does not fit DECIMAL(6, 2)"
    );
}

#[test]
fn a_short_avro_record_cannot_ask_for_endless_work() {
    let nulls =
        avro(r#"{"name":"a","type":{"type":"array","items":"null"}}, {"name":"z","type":"int"}"#);
    assert!(
        nulls
            .read(b"\xfe\xff\xff\xff\xff\x7f\0\0")
            .contains("too many values")
    );
    let list = avro(r#"{"name":"z","type":"int"}, {"name":"next","type":["null","R"]}"#);
    assert_eq!(list.columns(), "Z INTEGER");
    assert_eq!(list.read(b"\x02\x02\x04\0"), r#"{"Z":1}"#);
    assert!(list.read(&[2; 10_000]).contains("nests more than"));
}

#[test]
fn a_short_schema_cannot_ask_for_endless_columns() {
    let doubled = (1..30).fold(r#"{"type":"record","name":"R0","fields":[]}"#.to_owned(), |inner, level| {
        let again = level - 1;
        format!(r#"{{"type":"record","name":"R{level}","fields":[{{"name":"a","type":{inner}}},{{"name":"b","type":"R{again}"}}]}}"#)
    });
    let schema = registry()
        .register("s", &Schema::new(Language::Avro, doubled))
        .unwrap();
    let error = part(Format::Avro, &[])
        .infer(&schema, "ROWVAL", false)
        .unwrap_err();
    assert!(error.to_string().contains("over 20000 fields"), "{error}");
}

#[test]
fn a_given_schema_fills_in_defaults_and_refuses_what_it_lacks() {
    let fields = r#"{"name":"a","type":"int"}, {"name":"b","type":["string","null"],"default":"x"},
                    {"name":"c","type":{"type":"array","items":"int"},"default":[1]}"#;
    let written = avro(fields).declaring(&[("A", SqlType::BigInt)]);
    assert_eq!(
        written.write(r#"{"A":1}"#).unwrap(),
        b"\x02\0\x02x\x02\x02\0"
    );
    assert_eq!(
        written.write("{}").unwrap_err(),
        "the schema does not allow a null in a"
    );
    assert!(
        written
            .write(r#"{"A":3000000000}"#)
            .unwrap_err()
            .starts_with("the schema does not allow")
    );
    let extra = written.declaring(&[("Z", SqlType::Int)]);
    assert_eq!(
        extra.write("{}").unwrap_err(),
        "the schema has no field for `Z` INTEGER"
    );
}

#[test]
fn protobuf_types_have_their_sql_types_and_bytes() {
    let written = protobuf(
        r#"import "google/protobuf/timestamp.proto"; import "confluent/type/decimal.proto";
           message M {
             sint32 s = 1; fixed32 f = 2; enum E { A = 0; B = 1; } E e = 3; repeated int32 list = 4;
             map<int32, string> names = 5; oneof pay { string card = 6; int32 cash = 7; }
             google.protobuf.Timestamp at = 8; M next = 9;
             confluent.type.Decimal d = 300 [(confluent.field_meta) = { params: [{key: "scale", value: "1"}] }];
           }"#,
    );
    assert_eq!(
        written.columns(),
        "PAY_0 STRUCT<CARD STRING, CASH INTEGER>, S INTEGER, F BIGINT, E STRING, LIST ARRAY<INTEGER>, \
         NAMES MAP<STRING, STRING>, AT TIMESTAMP, D DECIMAL(64, 1)"
    );
    let zeros = r#"{"PAY_0":null,"S":0,"F":0,"E":"A","LIST":[],"NAMES":{},"AT":null,"D":null}"#;
    assert_eq!(written.read(b""), zeros);
    // Unknown fields, a group among them, are stepped over. A list need not be packed.
    assert_eq!(
        written.read(b"\x53\x08\x01\x53\x54\x54\x59\0\0\0\0\0\0\0\0"),
        zeros
    );
    assert!(
        written
            .read(b"\x20\x01\x20\x02\x2a\x03\x12\x01x")
            .contains(r#""LIST":[1,2],"NAMES":{"0":"x"}"#)
    );
    let mut written = written;
    written.part.columns.retain(|column| column.name != "NAMES");
    written.check_both_ways(
        b"\x08\x03\x15\xff\xff\xff\xff\x18\x01\x22\x02\x01\x02\x38\0\x42\x06\x08\x01\x10\xc0\x84\x3d\
          \xe2\x12\x07\x0a\x01\x0f\x10\x40\x18\x01",
        r#"{"PAY_0":{"CARD":null,"CASH":0},"S":-2,"F":4294967295,"E":"B","LIST":[1,2],"AT":1001,"D":1.5}"#,
    );
    written
        .declaring(&[("CARD", SqlType::String), ("CASH", SqlType::Int)])
        .check_both_ways(b"\x32\x01v", r#"{"CARD":"v","CASH":null}"#);
}

#[test]
fn a_protobuf_header_says_which_message_it_is() {
    let mut written = protobuf("package p; message A { int32 a = 1; } message B { map<string, int32> m = 1; message C { string c = 1; } }")
        .declaring(&[("C", SqlType::String)]);
    written.part.schema.full_name = Some("p.B.C".to_owned());
    written.header = b"\0\0\0\0\x01\x04\x02\0".to_vec();
    written.check_both_ways(b"\x0a\x01x", r#"{"C":"x"}"#);
    let shown =
        Describer::new(&written.schemas).describe(&[&written.header[..], b"\x0a\x01x"].concat());
    assert_eq!(shown, Some((PROTOBUF, r#"{"c":"x"}"#.to_owned())));
    assert_eq!(
        Describer::new(&written.schemas).describe(&7_i64.to_be_bytes()),
        None
    );
}

#[test]
fn json_schemas_have_their_sql_types() {
    let schemas = registry();
    let point = r##"{"$ref":"#/$defs/point","$defs":{"point":{"properties":{"y":{"type":"number"},"x":{"type":"number"}}}}}"##;
    schemas
        .register("point", &Schema::new(Language::Json, point))
        .unwrap();
    let text = r##"{"type":"object","required":["id"],"properties":{
        "id":{"type":"integer"}, "at":{"$ref":"point.json"}, "self":{"$ref":"#"},
        "note":{"type":["string","null"]}, "counts":{"type":"object","additionalProperties":{"type":"integer"}},
        "size":{"oneOf":[{"type":"integer"},{"enum":["S","M"]}]}}}"##;
    let schema =
        Schema::new(Language::Json, text).with_reference(Reference::new("point.json", "point", 1));
    let written = Written::in_registry(schemas, Format::JsonSchema, &schema);
    let branch = "IO.CONFLUENT.CONNECT.JSON.ONEOF.FIELD";
    assert_eq!(
        written.columns(),
        format!(
            "ID BIGINT, AT STRUCT<Y DOUBLE, X DOUBLE>, NOTE STRING, COUNTS MAP<STRING, BIGINT>, \
             SIZE STRUCT<{branch}.0 BIGINT, {branch}.1 STRING>"
        )
    );
    written.check_both_ways(
        br#"{"id":1,"note":null,"counts":{"a":2},"size":"M"}"#,
        &format!(r#"{{"ID":1,"AT":null,"NOTE":null,"COUNTS":{{"a":2}},"SIZE":{{"{branch}.0":null,"{branch}.1":"M"}}}}"#),
    );
    assert_eq!(
        written.write("{}").unwrap_err(),
        "the schema does not allow a null in id"
    );
}

#[test]
fn avro_records_of_like_names_are_kept_apart() {
    let holding = |name: &str, sql_type| SqlType::Struct([Field::new(name, sql_type)].into());
    let columns = [
        Field::new("A", holding("B", holding("X", SqlType::Int))),
        Field::new("A.B", holding("Y", SqlType::Int)),
    ];
    let text = part(Format::Avro, &columns).schema().unwrap().unwrap().text;
    assert!(
        text.contains(r#""name":"KsqlDataSourceSchema_A_B","#)
            && text.contains(r#""name":"KsqlDataSourceSchema_A_B_","#),
        "{text}"
    );
    part(Format::Avro, &columns).check().unwrap();
}
