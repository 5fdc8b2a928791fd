//! Spellings of values, and settling those that are ambiguous.

use millbeck_formats::{Field, SqlType};

use super::check;

/// Checks each spelling alone in a column. An expected `!reason` is an error.
#[track_caller]
fn check_spellings(sql_type: SqlType, with: &str, cases: &[(&str, &str)]) {
    let columns = [Field::new("V", sql_type)];
    for (text, expected) in cases {
        let expected = match expected.split_once('!') {
            Some((severity, reason)) => {
                format!("{severity} line 2, column V: '{text}' {reason}...")
            }
            None => format!("2: {expected}"),
        };
        check(format!("id\tv\n1\t{text}\n"), &columns, with, &[&expected]);
    }
}

#[test]
fn numbers() {
    #[rustfmt::skip]
    check_spellings(SqlType::Int, "", &[
        (" 12 ", "12"), ("1e3", "1000"), ("12.0", "12"), ("1,234,567", "1234567"), ("12,34,567", "1234567"),
        ("1\u{a0}234", "1234"), ("(7)", "-7"), ("7-", "-7"), ("\u{2212}7", "-7"),
        ("", "null"), ("NA", "null"), ("null", "null"), ("NaN", "null"),
        ("1.5", "bad!does not fit INTEGER: it is not a whole number"),
        ("3000000000", "bad!does not fit INTEGER: it is out of range"),
        ("1e999999999", "bad!does not fit INTEGER: it is out of range"),
        ("1,23,4", "bad!is not a valid INTEGER"),
        ("1,234", "fatal!may have a decimal mark or a thousands separator"),
    ]);
    #[rustfmt::skip]
    check_spellings(SqlType::Double, "", &[
        ("1.234", "1.234"), ("0,125", "0.125"), ("1.234,5", "1234.5"), ("1,234.5", "1234.5"), ("1,5E+02", "150.0"),
        ("-inf", "-Infinity"), ("1e999", "bad!does not fit DOUBLE"), ("#DIV/0", "bad!is not a valid DOUBLE"),
    ]);
    check_spellings(
        SqlType::Double,
        "DECIMAL=comma",
        &[
            ("1.234", "1234.0"),
            ("1.5", "bad!does not fit the column's decimal mark"),
        ],
    );
    let money = SqlType::Decimal {
        precision: 5,
        scale: 2,
    };
    check_spellings(
        money,
        "",
        &[
            ("12,5", "12.50"),
            ("0.001", "bad!does not fit"),
            ("1234", "bad!does not fit"),
        ],
    );
}

#[test]
fn booleans_and_text() {
    let cases = [
        ("TRUE", "true"),
        ("y", "true"),
        ("0", "false"),
        ("No", "false"),
        ("2", "bad!is not"),
    ];
    check_spellings(SqlType::Boolean, "", &cases);
    let cases = [
        ("NA", "'NA'"),
        (" a ", "' a '"),
        ("", "null"),
        ("\"\"", "''"),
        ("'=1", "'=1'"),
        ("'a", "''a'"),
    ];
    check_spellings(SqlType::String, "", &cases);
    let cases = [
        ("NA", "null"),
        ("\"NA\"", "'NA'"),
        (" a ", "'a'"),
        ("'=1", "''=1'"),
    ];
    check_spellings(
        SqlType::String,
        "NULL=NA TRIM=true FORMULA_GUARD=false",
        &cases,
    );
}

#[test]
fn dates_and_times() {
    for text in [
        "2024-01-31",
        "2024/1/31",
        "20240131",
        "31.01.2024",
        "1/31/2024",
        "1/31/24",
        "31 Jan 2024",
        "31-JAN-24",
        "January 31st, 2024",
        "Wed, 31 Jan 2024",
        "2024-01-31 00:00:00",
    ] {
        check_spellings(SqlType::Date, "", &[(text, "2024-01-31")]);
    }
    #[rustfmt::skip]
    check_spellings(SqlType::Date, "", &[
        ("03/03/2024", "2024-03-03"), ("2023-02-29", "bad!is not a valid DATE"), ("2024-01-31 10:00", "bad!does not fit DATE"),
        ("03/04/2024", "fatal!can be read as more than one date: say which WITH (DATE_ORDER='DMY') or (DATE_ORDER='MDY')"),
        ("31/01/24", "fatal!can be read as more than one date"), ("45322", "fatal!is a number of unknown unit"),
    ]);
    check_spellings(
        SqlType::Date,
        "DATE_ORDER=MDY EPOCH=spreadsheet",
        &[("03/04/2024", "2024-03-04"), ("45322", "2024-01-31")],
    );
    check_spellings(
        SqlType::Date,
        "DATE_FORMAT=ddMMyyyy",
        &[("03042024", "2024-04-03")],
    );
    let cases = [
        ("9:05", "09:05"),
        ("12:30:15 am", "00:30:15"),
        ("3 PM", "15:00"),
        ("24:01", "bad!is not"),
    ];
    check_spellings(SqlType::Time, "", &cases);
}

#[test]
fn timestamps() {
    for text in [
        "2024-01-31T15:00:00Z",
        "2024-01-31 15:00",
        "2024-01-31T20:30:00+05:30",
        "2024-01-31 10:00:00.0000 -0500",
        "1/31/2024 3:00 PM",
        "31/Jan/2024:15:00:00 +0000",
        "20240131T150000Z",
        "1706713200",
        "1706713200000",
    ] {
        check_spellings(SqlType::Timestamp, "", &[(text, "2024-01-31T15:00:00.000")]);
    }
    let cases = [
        ("2024-01-31 10:00:00,25", "2024-01-31T08:00:00.250"),
        ("2024-01-31 10:00Z", "2024-01-31T10:00:00.000"),
    ];
    check_spellings(SqlType::Timestamp, "TIMEZONE=+02:00", &cases);
    check_spellings(
        SqlType::Timestamp,
        "EPOCH=milliseconds",
        &[("1500", "1970-01-01T00:00:01.500")],
    );
}

#[test]
fn evidence_later_in_the_column_settles_a_value() {
    let columns = [
        Field::new("D", SqlType::Date),
        Field::new("N", SqlType::Double),
    ];
    let gap = "\n".repeat(100_000);
    check(
        format!("d;n\n03/04/2024;1.234\n{gap}13/04/2024;2,5\n04/13/2024;1\n;2.5\n"),
        &columns,
        "",
        &[
            "2: 2024-04-03 1234.0",
            "100003: 2024-04-13 2.5",
            "bad line 100004, column D: '04/13/2024' does not fit the column's date order...",
            "bad line 100005, column N: '2.5' does not fit the column's decimal mark...",
        ],
    );
    check(
        "d;n\n03/04/2024;1.234\n04/13/2024;2.5\n",
        &columns,
        "",
        &["2: 2024-03-04 1.234", "3: 2024-04-13 2.5"],
    );
    check(
        "d;n\n;1.234\n;2\n",
        &columns,
        "",
        &["fatal line 2, column N: '1.234' may have..."],
    );
}
