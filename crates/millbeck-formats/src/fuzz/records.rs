//! Records in each format, under columns of every type.

use std::sync::{Arc, LazyLock};

use millbeck_registry::LocalRegistry;

use super::{DELIMITED, PROTOBUF};
use crate::{
    Decoder, Encoder, Field, Format, RecordPart, Row, Schemas, SqlType, Value, decode_row,
    encode_row,
};

const ROWS: [&str; 3] = [
    r#"{"flag":true,"int":-7,"long":12345678901,"real":1.5e3,"money":12.25,"text":"a \"é\" \ud83d\ude00",
        "bytes":"AAEC","day":19000,"time":3600000,"instant":1700000000000,"list":[{"int":1,"money":"0.5"},{}],
        "map":{"a":"b","c":"d"},"nested":{"flag":false,"numbers":[1,2,300]},"unknown":[{"a":null}]}"#,
    r#"{"TEXT":{"a":[1, 2.0]},"LONG":"5","REAL":"NaN","INT":1e2,"MAP":{},"LIST":[]}"#,
    "{}",
];

pub(super) fn scalar_columns() -> Vec<Field> {
    let types = [
        ("FLAG", SqlType::Boolean),
        ("INT", SqlType::Int),
        ("LONG", SqlType::BigInt),
        ("REAL", SqlType::Double),
        (
            "MONEY",
            SqlType::Decimal {
                precision: 6,
                scale: 2,
            },
        ),
        ("TEXT", SqlType::String),
        ("BYTES", SqlType::Bytes),
        ("DAY", SqlType::Date),
        ("TIME", SqlType::Time),
        ("INSTANT", SqlType::Timestamp),
    ];
    types
        .map(|(name, sql_type)| Field::new(name, sql_type))
        .into()
}

pub(super) fn columns() -> Vec<Field> {
    let mut columns = scalar_columns();
    let numbers = Field::new("NUMBERS", SqlType::Array(SqlType::Int.into()));
    columns.extend([
        Field::new(
            "LIST",
            SqlType::Array(SqlType::Struct(columns.clone().into()).into()),
        ),
        Field::new(
            "MAP",
            SqlType::Map(SqlType::String.into(), SqlType::String.into()),
        ),
        Field::new(
            "NESTED",
            SqlType::Struct([columns[0].clone(), numbers].into()),
        ),
    ]);
    columns
}

fn rows() -> [Row; 3] {
    let part = RecordPart::new(columns(), Format::Json, true);
    let decoder = part.decoder().expect("JSON holds them");
    ROWS.map(|text| {
        let mut row = Row::new();
        decoder
            .decode(text.as_bytes(), &mut row)
            .expect("it is valid");
        row
    })
}

/// All that reads and writes one topic.
pub(super) struct Codecs {
    columns: Vec<Field>,
    whole: Decoder,
    /// It builds no column, and so takes the paths that skip.
    skipping: Decoder,
    encoder: Option<Encoder>,
}

impl Codecs {
    pub(super) fn new(part: &RecordPart, schemas: &Schemas) -> Option<Self> {
        let all: Vec<_> = (0..part.columns.len()).collect();
        Some(Self {
            columns: part.columns.clone(),
            encoder: part.encoder_with(schemas).ok(),
            whole: part.decoder_with(schemas, &all).ok()?,
            skipping: part.decoder_with(schemas, &[]).ok()?,
        })
    }

    pub(super) fn read(&self, record: &[u8]) -> bool {
        let mut row = Row::new();
        let is_skipped = self.skipping.decode(record, &mut row).is_ok();
        if self.whole.decode(record, &mut row).is_err() {
            assert!(row.is_empty());
            return false;
        }
        assert!(is_skipped, "a query of fewer columns would drop the record");
        check_row(&row, &self.columns);
        self.write(&row);
        true
    }

    pub(super) fn write(&self, row: &[Value]) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.encoder
            .as_ref()?
            .encode(row, &mut bytes)
            .ok()
            .map(|_| bytes)
    }
}

/// The values are of their columns' types, and can be shown and stored.
pub(super) fn check_row(row: &[Value], columns: &[Field]) {
    assert_eq!(row.len(), columns.len());
    for (value, column) in row.iter().zip(columns) {
        assert!(value.is_of(&column.sql_type), "{value:?} is no {column}");
        value.to_json_text(&column.sql_type);
    }
    assert!(internal(&stored(row)));
}

fn codecs(format: Format) -> &'static Codecs {
    const FORMATS: [Format; 5] = [
        Format::Json,
        Format::JsonSchema,
        Format::Avro,
        PROTOBUF,
        DELIMITED,
    ];
    static ALL: LazyLock<[Codecs; 5]> = LazyLock::new(|| {
        FORMATS.map(|format| {
            let columns = if format == DELIMITED {
                scalar_columns()
            } else {
                columns()
            };
            let mut part = RecordPart::new(columns, format, true);
            part.schema.subject = "topic-value".to_owned();
            let schemas = Schemas::new(Arc::new(LocalRegistry::default()));
            Codecs::new(&part, &schemas).expect("the format holds them")
        })
    });
    &ALL[FORMATS.iter().take_while(|other| **other != format).count()]
}

pub(super) fn seeds(format: Format) -> Vec<Vec<u8>> {
    let codecs = codecs(format);
    let written = rows().map(|row| codecs.write(&row[..codecs.columns.len()]).expect("it fits"));
    let spelt = ROWS.into_iter().filter(|_| format == Format::Json);
    written.into_iter().chain(spelt.map(Vec::from)).collect()
}

pub(super) fn run(format: Format, input: &[u8]) -> bool {
    codecs(format).read(input)
}

pub(super) fn kafka_seeds() -> Vec<Vec<u8>> {
    vec![vec![1; 4], vec![2; 8], "é text".into()]
}

pub(super) fn kafka(input: &[u8]) -> bool {
    let read = |column: Field| {
        let part = RecordPart::new(vec![column], Format::Kafka, false);
        Codecs::new(&part, &Schemas::none()).is_some_and(|codecs| codecs.read(input))
    };
    // Anything is BYTES.
    scalar_columns()
        .into_iter()
        .map(read)
        .filter(|is_read| *is_read)
        .count()
        > 1
}

fn stored(row: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_row(row, &mut bytes);
    bytes
}

pub(super) fn internal_seeds() -> Vec<Vec<u8>> {
    rows().map(|row| stored(&row)).into()
}

pub(super) fn internal(input: &[u8]) -> bool {
    let Ok(written) = decode_row(input).map(|row| stored(&row)) else {
        return false;
    };
    assert_eq!(decode_row(&written).map(|row| stored(&row)), Ok(written));
    true
}
