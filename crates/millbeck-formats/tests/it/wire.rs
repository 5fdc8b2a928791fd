use std::sync::Arc;

use fastrand::Rng;
use millbeck_formats::SqlType::{self, BigInt, Boolean, Bytes, Date, Double, Int, Time, Timestamp};
use millbeck_formats::{
    Decoder, Encoder, Field, Format, Row, Value, decode_row, encode_row, heap_bytes,
};

use crate::samples::{self, MONEY};

const CSV: Format = Format::Delimited { delimiter: ',' };
const TEXT: SqlType = SqlType::String;

fn decode(
    format: Format,
    columns: &[Field],
    wanted: &[usize],
    bytes: &[u8],
) -> Result<Vec<Value>, String> {
    let decoder =
        Decoder::new(format, columns, true, wanted).expect("the format holds the columns");
    let mut row = Row::from_iter([Value::Int(7)]);
    let result = decoder.decode(bytes, &mut row);
    assert_eq!(row.len(), if result.is_ok() { 1 + wanted.len() } else { 1 });
    result
        .map(|()| row[1..].to_vec())
        .map_err(|error| error.to_string())
}

fn encode(format: Format, columns: &[Field], wrapped: bool, row: &[Value]) -> Option<Vec<u8>> {
    let encoder = Encoder::new(format, columns, wrapped).expect("the format holds the columns");
    let mut bytes = Vec::new();
    encoder
        .encode(row, &mut bytes)
        .expect("the row matches")
        .then_some(bytes)
}

/// The row as text, or the error, which must not depend on what is wanted.
fn read(format: Format, columns: &[Field], input: &str) -> String {
    let all: Vec<_> = (0..columns.len()).collect();
    let result = decode(format, columns, &all, input.as_bytes());
    assert_eq!(
        decode(format, columns, &[], input.as_bytes()).err(),
        result.clone().err()
    );
    result.map_or_else(
        |error| error,
        |row| {
            let texts: Vec<_> = row
                .iter()
                .zip(columns)
                .map(|(value, column)| value.text(&column.sql_type).to_string())
                .collect();
            texts.join("|")
        },
    )
}

fn check_members<'a>(cases: impl IntoIterator<Item = (SqlType, &'a str, &'a str)>) {
    for (sql_type, json, expected) in cases {
        let document = format!(r#"{{"a":{json}}}"#);
        assert_eq!(
            read(Format::Json, &[Field::new("A", sql_type)], &document),
            expected
        );
    }
}

#[test]
fn json_numbers_are_coerced_to_their_columns() {
    check_members([
        (Int, "-1.9", "-1"),
        (Int, "4294967297", "1"),
        (Int, r#""12""#, "12"),
        (Int, "true", "column A: expected INTEGER, found true"),
        (
            Int,
            "01",
            "not valid JSON: expected a comma or a closing bracket at byte 6",
        ),
        (BigInt, "18446744073709551618", "2"),
        (BigInt, "1e999999999", "0"),
        (BigInt, "1e3", "1000"),
        (Double, r#""-Infinity""#, "-Infinity"),
        (Double, r#""inf""#, "column A: 'inf' is not a valid DOUBLE"),
        (MONEY, "1.500", "1.50"),
        (MONEY, "0e999999999", "0.00"),
        (
            MONEY,
            "1.005",
            "column A: '1.005' is not a valid DECIMAL(6, 2)",
        ),
        (
            MONEY,
            "1e-999999999",
            "column A: '1e-999999999' is not a valid DECIMAL(6, 2)",
        ),
        (
            MONEY,
            "10000",
            "column A: '10000' is not a valid DECIMAL(6, 2)",
        ),
    ]);
}

#[test]
fn other_json_values_are_coerced_to_their_columns() {
    let point = SqlType::Struct([Field::new("X", Int)].into());
    check_members([
        (
            Boolean,
            r#""true""#,
            r#"column A: expected BOOLEAN, found "true""#,
        ),
        (Date, "1", "1970-01-02"),
        (Time, "86400000", "column A: expected TIME, found 86400000"),
        (
            Timestamp,
            r#""2020-01-01""#,
            "column A: expected TIMESTAMP as milliseconds since 1970, found 2020-01-01",
        ),
        (Bytes, "1234", "column A: expected BYTES, found 1234"),
        (
            TEXT,
            r#"[1.50,"b",[null], { "k y" : [1, "\""] }]"#,
            r#"[1.50, b, [null], {"k y":[1,"\""]}]"#,
        ),
        (TEXT, r#""\ud83d\ude00\u00e9""#, "😀é"),
        (
            TEXT,
            r#""\ud83d""#,
            "not valid JSON: expected a whole Unicode character at byte 12",
        ),
        (
            TEXT,
            &"[".repeat(100_000),
            "the JSON nests more than 128 deep",
        ),
        (
            SqlType::Map(Arc::new(TEXT), Arc::new(Int)),
            r#"{"k":1,"k":2}"#,
            "{k=2}",
        ),
        (
            point,
            r#"{"x":[]}"#,
            "column A->X: expected INTEGER, found []",
        ),
    ]);
}

#[test]
fn an_exact_name_beats_a_folded_one() {
    for (names, json, expected) in [
        (["AB", "É"], r#"{"AB":1,"ab":2,"é":3}"#, "1|3"),
        (["AB", "É"], r#"{"ab":false,"AB":1}"#, "1|null"),
        (
            ["AB", "C"],
            r#"{"c":1,"other":{},"a\u0042":2,"c":3}"#,
            "2|3",
        ),
        (["ab", "C"], r#"{"AB":1,"Ab":2}"#, "null|null"),
        (["A", "a"], r#"{"a":1}"#, "1|1"),
        (["A", "a"], r#"{"A":2,"a":1}"#, "2|1"),
        (["A", "B"], "[1]", "expected a JSON object, found [1]"),
    ] {
        assert_eq!(
            read(Format::Json, &names.map(|name| Field::new(name, Int)), json),
            expected
        );
    }
}

#[test]
fn json_agrees_with_serde_json_on_mutated_documents() {
    let mut rng = Rng::with_seed(1);
    let columns = [
        Field::new("NOTE", TEXT),
        Field::new("A_RATHER_LONG_NAME", TEXT),
    ];
    let mut accepted = 0;
    for _ in 0..20_000 {
        let document = serde_json::json!({
            "note": samples::text(&mut rng),
            "a_rather_long_name": samples::text(&mut rng),
            "other": [rng.i64(..), rng.f32(), null, true, {samples::text(&mut rng): []}],
        });
        let mut bytes = if rng.bool() {
            format!("{document}")
        } else {
            format!("{document:#}")
        }
        .into_bytes();
        (0..rng.u8(..3)).for_each(|_| samples::mutate(&mut rng, &mut bytes));
        let shown = String::from_utf8_lossy(&bytes);
        let theirs = serde_json::from_slice::<serde_json::Map<_, _>>(&bytes);
        assert_eq!(
            decode(Format::Json, &columns, &[], &bytes).is_ok(),
            theirs.is_ok(),
            "{shown}"
        );
        let Ok(theirs) = theirs else { continue };
        let member = |name| {
            theirs
                .get(name)
                .and_then(|value| value.as_str())
                .map_or(Value::Null, |text| Value::String(text.into()))
        };
        let expected = vec![member("a_rather_long_name"), member("note")];
        assert_eq!(
            decode(Format::Json, &columns, &[1, 0], &bytes),
            Ok(expected),
            "{shown}"
        );
        accepted += 1;
    }
    assert!((5000..15_000).contains(&accepted), "{accepted}");
}

#[test]
fn any_selection_of_columns_survives_a_round_trip() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        for (format, depth) in [
            (Format::Json, 2),
            (CSV, 0),
            (Format::Delimited { delimiter: '¢' }, 0),
        ] {
            let columns = samples::columns(&mut rng, depth);
            let row = samples::row(&mut rng, &columns);
            let mut bytes = encode(format, &columns, true, &row).unwrap();
            if format == Format::Json {
                serde_json::from_slice::<serde_json::Value>(&bytes).unwrap();
            }
            let mut wanted: Vec<_> = (0..row.len()).filter(|_| rng.bool()).collect();
            rng.shuffle(&mut wanted);
            let expected = wanted.iter().map(|&index| row[index].clone()).collect();
            assert_eq!(decode(format, &columns, &wanted, &bytes), Ok(expected));

            bytes.push(b' ');
            samples::mutate(&mut rng, &mut bytes);
            assert_eq!(
                decode(format, &columns, &wanted, &bytes).err(),
                decode(format, &columns, &[], &bytes).err()
            );
        }
    }
}

#[test]
fn rows_are_written_as_ksqldb_writes_them() {
    let columns = [
        ("N", Int),
        ("M", Int),
        ("D", Double),
        ("P", MONEY),
        ("S", TEXT),
        ("B", Bytes),
    ]
    .map(|(name, sql_type)| Field::new(name, sql_type));
    let texts = ["-4", "-4", "NaN", "2", "a\"\u{1}", "YQ=="];
    let row: Vec<_> = texts
        .iter()
        .zip(&columns)
        .map(|(text, column)| Value::parse(text, &column.sql_type).unwrap())
        .collect();
    let written =
        |format| String::from_utf8(encode(format, &columns, true, &row).unwrap()).unwrap();
    assert_eq!(
        written(Format::Json),
        r#"{"N":-4,"M":-4,"D":"NaN","P":2.00,"S":"a\"\u0001","B":"YQ=="}"#
    );
    assert_eq!(written(CSV), "\"-4\",-4,NaN,2.00,\"a\"\"\u{1}\",YQ==");

    let one = &columns[..1];
    assert_eq!(encode(Format::Json, one, false, &row[..1]).unwrap(), b"-4");
    assert_eq!(
        encode(Format::Kafka, one, false, &row[..1]).unwrap(),
        [255, 255, 255, 252]
    );
    assert_eq!(encode(Format::Json, one, false, &[Value::Null]), None);
    assert_eq!(encode(Format::None, &[], false, &[]), None);

    let map = [Field::new("M", SqlType::Map(TEXT.into(), Int.into()))];
    let null_key = [Value::Map([(Value::Null, Value::Int(1))].into())];
    assert_eq!(
        encode(Format::Json, &map, false, &null_key).unwrap(),
        br#"{"null":1}"#
    );

    let mut output = b"kept".to_vec();
    let error = Encoder::new(Format::Json, one, true)
        .unwrap()
        .encode(&row[2..3], &mut output)
        .unwrap_err();
    assert_eq!(error.to_string(), "cannot write Double(NaN) as INTEGER");
    assert_eq!(output, b"kept");
}

#[test]
fn bare_values_and_lines_are_read() {
    let columns = [Field::new("A", TEXT), Field::new("B", Boolean)];
    for (line, expected) in [
        (",TRUE\r\n", "null|true"),
        ("\"a,\"\"b\"\"\" ,yes", "a,\"b\"|false"),
        ("a,b,", "expected 2 fields, found 3"),
        ("\"a,b", "a quote is not closed"),
        ("a,b\nc", "a line break must be inside quotes"),
    ] {
        assert_eq!(read(CSV, &columns, line), expected);
    }
    let id = [Field::new("ID", Int)];
    assert_eq!(read(Format::Kafka, &id, "\0\0\u{1}\0"), "256");
    assert_eq!(
        read(Format::Kafka, &id, "12"),
        "column ID: INTEGER takes 4 bytes in the KAFKA format, found 2"
    );
    let mut row = Row::new();
    Decoder::new(Format::Json, &id, false, &[0])
        .unwrap()
        .decode(b" 12 ", &mut row)
        .unwrap();
    assert_eq!(row[..], [Value::Int(12)]);
}

#[test]
fn columns_that_a_format_cannot_hold_are_refused() {
    let by_number = SqlType::Array(Arc::new(SqlType::Map(Arc::new(Int), Arc::new(Int))));
    for (format, types, expected) in [
        (Format::None, vec![Int], "holds no columns"),
        (Format::Kafka, vec![Int, Int], "one column, not 2"),
        (
            Format::Kafka,
            vec![Boolean],
            "cannot hold the column `A` BOOLEAN",
        ),
        (CSV, vec![by_number.clone()], "no ARRAY, MAP or STRUCT"),
        (
            Format::Delimited { delimiter: '"' },
            vec![Int],
            "cannot be a delimiter",
        ),
        (
            Format::Json,
            vec![by_number],
            "keys of a map must be STRING",
        ),
    ] {
        let columns: Vec<_> = types
            .into_iter()
            .map(|sql_type| Field::new("A", sql_type))
            .collect();
        let error = format.check(&columns).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn internal_rows_survive_a_round_trip_and_damage_is_an_error() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..2000 {
        let columns = samples::columns(&mut rng, 2);
        let row = samples::row(&mut rng, &columns);
        let mut bytes = Vec::new();
        encode_row(&row, &mut bytes);
        assert_eq!(decode_row(&bytes).unwrap()[..], row);
        bytes.pop();
        assert!(
            decode_row(&bytes)
                .ok()
                .is_none_or(|short| short[..] == row[..row.len() - 1])
        );
    }
    let stored = decode_row(&[1, 3, 3, 7, 1, b'a', 0]).unwrap();
    assert_eq!(
        stored[..],
        [Value::Int(-2), Value::String("a".into()), Value::Null]
    );
    assert!(
        decode_row(&[2])
            .unwrap_err()
            .to_string()
            .contains("version 2")
    );
    assert!(decode_row(&[1, 12].repeat(100_000)).is_err());
    assert!(decode_row(&[1, 12, 255, 255, 255, 255, 255, 255, 127]).is_err());
}

#[test]
fn heap_bytes_counts_only_what_is_allocated() {
    let long = Value::String("x".repeat(100).into());
    assert_eq!(
        heap_bytes(&[Value::Int(1), Value::String("short".into())]),
        0
    );
    assert_eq!(
        heap_bytes(&[Value::Array([long].into())]),
        16 + size_of::<Value>() + 100
    );
}

#[test]
fn an_object_reads_the_same_however_it_is_spaced() {
    const NAMES: [&str; 4] = ["ID", "NAME", "A_RATHER_LONG_NAME", "TAIL"];
    const VALUES: [&str; 10] = [
        "0",
        "-7",
        "123456789012",
        "1.5",
        "01",
        "null",
        r#""""#,
        r#""12""#,
        r#""crème, brûlée""#,
        r#""one\ttwo""#,
    ];
    let columns = NAMES.into_iter().zip([BigInt, TEXT, Int, TEXT]);
    let columns = Vec::from_iter(columns.map(|(name, sql_type)| Field::new(name, sql_type)));
    let (mut random, mut sound) = (Rng::with_seed(1), 0);
    for _ in 0..5000 {
        let members = Vec::from_iter((0..random.usize(..7)).map(|place| {
            let is_astray = place >= NAMES.len() || random.u8(..5) == 0;
            let name = NAMES[if is_astray { random.usize(..4) } else { place }];
            let name = [name.to_owned(), name.to_lowercase()][random.usize(..2)].clone();
            (name, VALUES[random.usize(..VALUES.len())])
        }));
        let [tight, spaced, loose] = ["", " ", "\n "].map(|gap| {
            let member = |(name, value): &(String, &str)| format!("{gap}\"{name}\":{gap}{value}");
            let members = Vec::from_iter(members.iter().map(member)).join(",");
            let document = format!("{{{members}}}");
            decode(Format::Json, &columns, &[0, 1, 2, 3], document.as_bytes()).ok()
        });
        assert_eq!((&tight, &spaced), (&loose, &loose), "{members:?}");
        sound += usize::from(loose.is_some());
    }
    assert!(sound > 1000);
}
