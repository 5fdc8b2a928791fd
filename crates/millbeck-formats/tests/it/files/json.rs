//! JSON Lines and JSON arrays.

use millbeck_formats::{Field, SqlType};

use super::{check, city_and_price};

#[test]
fn every_layout_gives_the_same_rows() {
    let (first, second) = (
        r#""city": "Z\u00fc}\"", "price": 1.234"#,
        r#"" Price ": "2", "x": [{}], "CITY": "NA""#,
    );
    for content in [
        format!("\n{{{first}}}\n\n{{{second}}}"),
        format!("[\n{{{first}}},\n\n{{{second},}},\n]\n"),
        format!("// note\r\n{{\r\n{first}}}\r\n{{\r\n{second}}}"),
    ] {
        check(
            content,
            &city_and_price(),
            "",
            &["2: 'Zü}\"' 1.234", "4: 'NA' 2.0"],
        );
    }
}

#[test]
fn a_broken_line_is_a_bad_row_and_a_broken_array_is_fatal() {
    check(
        "{\"city\": \"a\", \"prize\": 1}\n{\"city\": \"b\n[1]\n{\"city\": oops}\n{\"city\": 5}\n",
        &city_and_price(),
        "",
        &[
            "1: 'a' null",
            "bad line 2: the row is not valid JSON...",
            "bad line 3: the row is not a JSON object...",
            "bad line 4: the row is not valid JSON...",
            "5: '5' null",
            "warning the file has no field for column PRICE; it has 'prize'",
        ],
    );
    for (end, error) in [
        ("", "the file ends before"),
        (",{\"ci", "the file ends inside"),
        ("{}]", "the JSON is not"),
        ("]x", "the JSON is not"),
    ] {
        let expected = ["1: null 1.0", &format!("fatal line 1: {error}...")];
        check(
            format!("[{{\"price\": 1}}{end}"),
            &city_and_price(),
            "",
            &expected,
        );
    }
}

#[test]
fn nested_values_fill_containers() {
    let stop = SqlType::Struct(
        [
            Field::new("AT", SqlType::Timestamp),
            Field::new("N", SqlType::BigInt),
        ]
        .into(),
    );
    let columns = [
        Field::new("STOPS", SqlType::Array(stop.into())),
        Field::new(
            "FARES",
            SqlType::Map(SqlType::String.into(), SqlType::Double.into()),
        ),
        Field::new("RAW", SqlType::String),
    ];
    check(
        concat!(
            r#"{"stops": [{"n": 9007199254740993, "at": "2024-01-31T10:00:00+01:00"}, null], "fares": {"a": NaN}, "raw": {"b":1}}"#,
            "\n{\"stops\": {}}\n"
        ),
        &columns,
        "",
        &[
            r#"1: [Struct{AT=2024-01-31T09:00:00.000,N=9007199254740993}, null] {a=NaN} '{"b":1}'"#,
            "bad line 2, column STOPS: '{}' is not a valid ARRAY<...",
        ],
    );
}
