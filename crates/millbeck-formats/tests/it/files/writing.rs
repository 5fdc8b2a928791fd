//! Writing files, and reading them back.

use std::fs;

use millbeck_formats::files::{RowWriter, Source};
use millbeck_formats::{Field, SqlType, Value};

use super::{city_and_price, open, options};

fn written(rows: &[[Value; 2]], with: &str) -> String {
    let mut output = Vec::new();
    let mut writer =
        RowWriter::new(&mut output, &city_and_price(), &options(with)).expect("a writer");
    rows.iter()
        .try_for_each(|row| writer.write(row))
        .expect("writing to memory");
    writer.finish().expect("writing to memory");
    String::from_utf8(output).expect("UTF-8")
}

#[test]
fn text_stays_text_and_numbers_are_untouched() {
    let rows = [
        [Value::String("=1+2".into()), Value::Double(-1.5)],
        [Value::String("".into()), Value::Null],
        [Value::String("a;@b".into()), Value::Double(f64::NAN)],
    ];
    assert_eq!(
        written(&rows, ""),
        "CITY,PRICE\n'=1+2,-1.5\n\"\",\n\"a;@b\",NaN\n"
    );
    let with = "FORMULA_GUARD=false HEADER=false DELIMITER=; DECIMAL=comma NULL=NA";
    assert_eq!(written(&rows[..2], with), "=1+2;-1,5\n\"\";NA\n");
    assert_eq!(
        written(&rows[..1], "FORMAT=jsonl"),
        "{\"CITY\":\"=1+2\",\"PRICE\":-1.5}\n"
    );
    assert_eq!(
        written(&rows[2..], "FORMAT=json"),
        "[\n{\"CITY\":\"a;@b\",\"PRICE\":\"NaN\"}\n]\n"
    );
    let refusal = options("SORT=city").check_for_writing().unwrap_err();
    assert_eq!(refusal.to_string(), "SORT applies only to reading a file");
}

fn random_value(sql_type: &SqlType, random: &mut fastrand::Rng) -> Value {
    let pieces = [
        "a", "é", "\"", ",", ";", "\t", "\n", "\r", " ", "'", "=", "-", "NA", "\\", "1",
    ];
    let text = |random: &mut fastrand::Rng| {
        (0..random.usize(..4))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect()
    };
    match sql_type {
        _ if random.u8(..5) == 0 => Value::Null,
        SqlType::Boolean => Value::Boolean(random.bool()),
        SqlType::Int => Value::Int(random.i32(..)),
        SqlType::BigInt => Value::BigInt(random.i64(..)),
        SqlType::Double => Value::Double((random.f64() - 0.5) * 10_f64.powi(random.i32(-30..30))),
        SqlType::Decimal { .. } => {
            Value::parse(&format!("{}e-3", random.i16(..)), sql_type).expect("a decimal")
        }
        SqlType::String => Value::String(text(random)),
        SqlType::Bytes => Value::Bytes((0..random.usize(..4)).map(|_| random.u8(245..)).collect()),
        SqlType::Date => Value::Date(random.i32(-99_999..99_999)),
        SqlType::Time => Value::Time(random.i32(0..86_400_000)),
        SqlType::Timestamp => Value::Timestamp(random.i64(-1 << 42..1 << 42)),
        SqlType::Array(item) => Value::Array(
            (0..random.usize(..3))
                .map(|_| random_value(item, random))
                .collect(),
        ),
        SqlType::Map(_, value) => {
            Value::Map([(Value::String(text(random)), random_value(value, random))].into())
        }
        SqlType::Struct(fields) => Value::Struct(
            fields
                .iter()
                .map(|field| random_value(&field.sql_type, random))
                .collect(),
        ),
        _ => panic!("no value is made for {sql_type}"),
    }
}

#[test]
fn every_type_comes_back_from_every_format() {
    use SqlType::{
        Array, BigInt, Boolean, Bytes, Date, Decimal, Double, Int, Map, String, Struct, Time,
        Timestamp,
    };
    let scalars = [
        String,
        Boolean,
        Int,
        BigInt,
        Double,
        Decimal {
            precision: 9,
            scale: 3,
        },
        Bytes,
        Date,
        Time,
        Timestamp,
    ];
    let mut columns: Vec<_> = scalars
        .iter()
        .map(|sql_type| Field::new(format!("={sql_type}"), sql_type.clone()))
        .collect();
    let nested = Map(
        String.into(),
        Array(Struct(columns.clone().into()).into()).into(),
    );
    columns.push(Field::new("nested", nested));
    let mut random = fastrand::Rng::with_seed(3);
    let mut random_row = || {
        columns
            .iter()
            .map(|column| random_value(&column.sql_type, &mut random))
            .collect()
    };
    let mut rows: Vec<Vec<Value>> = (0..300).map(|_| random_row()).collect();
    rows.push(vec![Value::Null; columns.len()]);
    let directory = tempfile::tempdir().unwrap();
    for (name, with) in [
        ("a.csv", ""),
        ("b.csv", "NULL=NA"),
        ("c.tsv.gz", ""),
        ("d.json", ""),
        ("e.jsonl", ""),
    ] {
        let path = directory.path().join(name);
        let mut writer = RowWriter::create(&path, &columns, &options(with)).unwrap();
        rows.iter().for_each(|row| writer.write(row).unwrap());
        writer.finish().unwrap();
        let reader = open(Source::open(&path).unwrap(), &columns, with).unwrap();
        let read: Vec<_> = reader.map(|row| row.unwrap().values.to_vec()).collect();
        assert_eq!(read.len(), rows.len(), "{name}");
        read.iter()
            .zip(&rows)
            .for_each(|(read, row)| assert_eq!(read, row, "{name}"));
    }
    assert!(
        fs::read(directory.path().join("c.tsv.gz"))
            .unwrap()
            .starts_with(b"\x1f\x8b")
    );
}

#[test]
fn a_file_is_replaced_only_when_whole() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("cities.csv");
    fs::write(&path, "old").unwrap();
    let create = || RowWriter::create(&path, &city_and_price(), &options("")).unwrap();
    create().flush().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    create().finish().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "CITY,PRICE\n");
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn what_a_killed_writer_left_is_removed_but_a_live_ones_file_is_not() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("cities.csv");
    let create = || RowWriter::create(&path, &city_and_price(), &options("")).unwrap();
    let files = || -> Vec<_> {
        let entries = fs::read_dir(directory.path()).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    };
    let killed = create();
    let left = files().remove(0);
    drop(killed);
    fs::write(left, "half").unwrap();

    let live = create();
    create().finish().unwrap();
    live.finish().unwrap();
    assert_eq!(files(), std::slice::from_ref(&path));
}
