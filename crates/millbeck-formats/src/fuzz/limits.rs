//! Each limit of the formats refuses what is past it, and what is just within it fits an ordinary stack.

use std::cell::Cell;
use std::io::Cursor;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use millbeck_mutation::on_default_stack;
use millbeck_registry::{Header, LocalRegistry, Schema};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::{
    FileDescriptorProto, FileOptions as ProtoOptions, UninterpretedOption,
};

use super::PROTOBUF;
use crate::files::{FileOptions, RowReader, SortSpace, Source};
use crate::java::Regex;
use crate::{
    DatePattern, Encoder, Field, Format, RecordPart, Row, Schemas, SqlType, Value, decode_row,
};

const FULL: &str = "limit of 256 MiB";

/// Registers the schemas in turn, and reads a record of the last into one column, `X`.
fn read(format: Format, texts: &[&str], column: SqlType, payload: &[u8]) -> Result<(), String> {
    let texts: Vec<String> = texts.iter().map(ToString::to_string).collect();
    let payload = payload.to_vec();
    let work = move || -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let (schemas, mut header) = (Schemas::new(Arc::new(LocalRegistry::default())), Vec::new());
        let language = format.language().unwrap_or_default();
        for text in texts {
            let id = schemas.register("topic", &Schema::new(language, text))?.id;
            header = Header::of(id).to_bytes(language);
        }
        let part = RecordPart::new(vec![Field::new("X", column)], format, true);
        Ok(part
            .decoder_with(&schemas, &[0])?
            .decode(&[header, payload].concat(), &mut Row::new())?)
    };
    on_default_stack(work).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, impl ToString>, reason: &str) {
    let refusal = outcome
        .err()
        .map(|error| error.to_string())
        .unwrap_or_default();
    assert!(refusal.contains(reason), "{refusal:.300}");
}

fn listed(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

fn nest(before: &str, inner: &str, after: &str, depth: usize) -> String {
    [&before.repeat(depth), inner, &after.repeat(depth)].concat()
}

fn array(item: SqlType) -> SqlType {
    SqlType::Array(item.into())
}

fn record(fields: &str) -> String {
    format!(r#"{{"type":"record","name":"R","fields":[{fields}]}}"#)
}

#[test]
fn json_nests_128_deep() {
    let text = |depth| format!(r#"{{"x":{}}}"#, nest("[", "", "]", depth));
    assert_eq!(
        read(Format::Json, &[], SqlType::String, text(128).as_bytes()),
        Ok(())
    );
    for depth in [129, 100_000] {
        assert_refused(
            read(Format::Json, &[], SqlType::String, text(depth).as_bytes()),
            "more than 128 deep",
        );
    }
    let deep = (0..101).fold(SqlType::Int, |item, _| array(item));
    assert_refused(read(Format::Json, &[], deep, b"{}"), "more than 100 levels");
}

#[test]
fn recursive_avro_protobuf_groups_and_stored_rows_nest_within_bounds() {
    let schema = record(r#"{"name":"next","type":["null","R"]}"#);
    let chain = |links| [vec![2; links], vec![0]].concat();
    assert_eq!(
        read(Format::Avro, &[&schema], SqlType::Int, &chain(127)),
        Ok(())
    );
    assert_refused(
        read(Format::Avro, &[&schema], SqlType::Int, &chain(100_000)),
        "more than 256 deep",
    );

    let groups = [[0x13].repeat(100_000), [0x14].repeat(100_000)].concat();
    assert_eq!(
        read(
            PROTOBUF,
            &["message M { optional int32 x = 1; }"],
            SqlType::Int,
            &groups
        ),
        Ok(())
    );

    let is_read = |depth| {
        on_default_stack(move || {
            decode_row(&[&[1], &[12, 1].repeat(depth)[..], &[0]].concat()).is_ok()
        })
    };
    assert!(is_read(255) && !is_read(100_000));
}

#[test]
fn schemas_nest_within_bounds() {
    let avro = |depth| {
        record(&format!(
            r#"{{"name":"y","type":{}}}"#,
            nest(r#"{"type":"array","items":"#, r#""int""#, "}", depth)
        ))
    };
    assert_eq!(
        read(Format::Avro, &[&avro(124)], SqlType::Int, b"\0"),
        Ok(())
    );
    assert_refused(
        read(Format::Avro, &[&avro(10_000)], SqlType::Int, b""),
        "recursion limit",
    );

    let json = |depth| nest(r#"{"items":"#, "{}", "}", depth);
    assert_eq!(
        read(Format::JsonSchema, &[&json(63)], SqlType::Int, b"{}"),
        Ok(())
    );
    assert_refused(
        read(Format::JsonSchema, &[&json(64)], SqlType::Int, b""),
        "over 64 deep",
    );

    let messages = |depth| nest("message M {", "", "}", depth);
    assert_eq!(read(PROTOBUF, &[&messages(31)], SqlType::Int, b""), Ok(()));
    assert_refused(
        read(PROTOBUF, &[&messages(64)], SqlType::Int, b""),
        "recursion limit",
    );
    let option = UninterpretedOption {
        aggregate_value: Some(nest("m {", "", "}", 10_000)),
        ..Default::default()
    };
    let options = ProtoOptions {
        uninterpreted_option: vec![option],
        ..Default::default()
    };
    let descriptor = FileDescriptorProto {
        options: Some(options),
        ..Default::default()
    };
    for text in [
        messages(65),
        format!("option (m){} = 1;", ".m".repeat(10_000)),
        format!("option (m) = {};", nest("{ # }\n m ", "{}", "}", 10_000)),
        BASE64_STANDARD.encode(descriptor.encode_to_vec()),
    ] {
        assert_refused(read(PROTOBUF, &[&text], SqlType::Int, b""), "over 64 deep");
    }
}

#[test]
fn a_default_that_holds_itself_is_not_written() {
    let text = record(r#"{"name":"x","type":"int"},{"name":"next","type":"R","default":{"x":1}}"#);
    let written = on_default_stack(move || {
        let schemas = Schemas::new(Arc::new(LocalRegistry::default()));
        let mut part = RecordPart::new(vec![Field::new("X", SqlType::Int)], Format::Avro, true);
        part.schema.pinned = schemas
            .register("topic", &Schema::new(Default::default(), text))
            .ok();
        part.schema.subject = "topic".to_owned();
        part.encoder_with(&schemas)
            .unwrap()
            .encode(&[Value::Int(1)], &mut Vec::new())
    });
    assert_refused(written, "does not allow");
}

#[test]
fn a_short_schema_cannot_stand_for_a_huge_one() {
    let doubled = listed(16, |n| {
        format!(
            r##""d{n}":{{"allOf":[{{"$ref":"#/d{0}"}},{{"$ref":"#/d{0}"}}]}}"##,
            n + 1
        )
    });
    let text = format!(
        r##"{{"$ref":"#/d0",{doubled},"d16":{{"default":"{}"}}}}"##,
        "a".repeat(400_000)
    );
    assert_refused(
        read(Format::JsonSchema, &[&text], SqlType::Int, b""),
        "over 128 MiB",
    );

    let text = format!(
        r#"{{"type":"fixed","size":1,"name":"F","namespace":"{}"}}"#,
        "a".repeat(2000)
    );
    assert_refused(
        read(Format::Avro, &[&text], SqlType::Int, b""),
        "longer than 1024 bytes",
    );
}

#[test]
fn unions_that_lead_back_to_unions_cannot_multiply_without_end() {
    // Each record has a field that may be any record so far.
    let branches = listed(30, |n| {
        let earlier = listed(n + 1, |other| format!("\"R{other}\""));
        format!(r#"{{"type":"record","name":"R{n}","fields":[{{"name":"x","type":[{earlier}]}}]}}"#)
    });
    let column = (0..20).fold(SqlType::Int, |inner, _| {
        SqlType::Struct([Field::new("X", inner)].into())
    });
    assert_refused(
        read(Format::Avro, &[&format!("[{branches}]")], column, b""),
        "limit of 500000 parts",
    );

    // Here each of two at a level answers to the same old name, and the comparison fails at the bottom.
    let level = |inner: String, n: usize| {
        let (below, of) = (
            format!(r#"["A{0}","B{0}"]"#, n.wrapping_sub(1)),
            |name: char, field: &str| {
                format!(
                    r#"{{"type":"record","name":"{name}{n}","aliases":["W{n}"],"fields":[{{"name":"x","type":{field}}}]}}"#
                )
            },
        );
        format!(
            "[{},{}]",
            of('A', &inner),
            of('B', if n == 0 { &inner } else { &below })
        )
    };
    let old = (0..25).fold(r#""string""#.to_owned(), |inner, n| {
        format!(r#"{{"type":"record","name":"W{n}","fields":[{{"name":"x","type":{inner}}}]}}"#)
    });
    let new = (0..25).fold(r#""int""#.to_owned(), level);
    assert_refused(
        read(Format::Avro, &[&old, &new], SqlType::Int, b""),
        "over 200000000 steps",
    );
}

#[test]
fn a_short_record_cannot_fill_the_memory() {
    let symbol = "S".repeat(200_000);
    let avro = record(&format!(
        r#"{{"name":"x","type":{{"type":"array","items":{{"type":"enum","name":"E","symbols":["{symbol}"]}}}}}}"#
    ));
    let payload = [&[0xa0, 0x1f][..], &[0; 2001]].concat();
    assert_refused(
        read(Format::Avro, &[&avro], array(SqlType::String), &payload),
        FULL,
    );
    let protobuf = format!("enum E {{ {symbol} = 0; }} message M {{ repeated E x = 1; }}");
    assert_refused(
        read(
            PROTOBUF,
            &[&protobuf],
            array(SqlType::String),
            &[8, 0].repeat(2000),
        ),
        FULL,
    );

    let fields = (0..10_000).map(|n| Field::new(format!("F{n}"), SqlType::Int));
    let (wide, text) = (
        array(SqlType::Struct(fields.collect())),
        format!(r#"{{"x":[{}]}}"#, listed(2000, |_| "{}".into())),
    );
    assert_refused(read(Format::Json, &[], wide.clone(), text.as_bytes()), FULL);
    let source = Source::pipe(Cursor::new(text));
    let rows = RowReader::open(
        source,
        &[Field::new("X", wide)],
        &FileOptions::default(),
        &SortSpace::default(),
    );
    assert_refused(rows.unwrap().next().unwrap(), FULL);
}

#[test]
fn long_names_cannot_make_a_huge_record() {
    let item = SqlType::Struct([Field::new("n".repeat(100_000), SqlType::Int)].into());
    let encoder = Encoder::new(Format::Json, &[Field::new("X", array(item))], true).unwrap();
    let items = vec![Value::Struct([Value::Null].into()); 1000];
    assert_refused(
        encoder.encode(&[Value::Array(items.into())], &mut Vec::new()),
        "limit of 64 MiB",
    );
}

#[test]
fn patterns_are_bounded_in_size_and_in_work() {
    assert_refused(DatePattern::new(&"y-".repeat(513)), "limit of 1024 bytes");
    assert_refused(DatePattern::new(&"[".repeat(17)), "nest too deeply");
    assert_refused(Regex::new(&"a".repeat(65_537)), "limit of 65536 bytes");
    assert_refused(
        Regex::new(&r"(?=a)\p{L}{200}".repeat(100)),
        "limit of 1000000 states",
    );
    assert_refused(Regex::new(r"(a)(\g<1>\g<1>)"), "subroutine");
    assert!(on_default_stack(
        || Regex::new(&nest("(", "a", ")", 60)).is_ok()
    ));
    assert_refused(
        on_default_stack(|| Regex::new(&nest("[", "a", "]", 10_000))),
        "not valid",
    );

    let (regex, enough) = (Regex::new("(a|aa)+(?=c)|b").unwrap(), || {
        Cell::new(u64::MAX)
    });
    assert_refused(
        regex.split(&"a".repeat(60), &enough()),
        "backtracks more than 1000000 times",
    );
    // Each of these searches is well within that, and they add up.
    let text = "aaaaaaaaaaaab".repeat(20);
    assert_eq!(regex.split(&text, &enough()).unwrap().len(), 21);
    assert_refused(regex.split(&text, &Cell::new(20_000)), "needs more steps");
    // This never backtracks, but is at a thousand places for each byte.
    let (wide, text) = (Regex::new("a[ab]{1000}c").unwrap(), "ab".repeat(1000));
    assert_refused(wide.split(&text, &Cell::new(100_000)), "needs more steps");
}
