//! Fuzzes each reader of this crate and of the registry, and tests their limits.

mod files;
mod limits;
mod records;
mod schemas;
mod texts;

use millbeck_mutation::fuzz;

use crate::{Format, Nulls};

const PROTOBUF: Format = Format::Protobuf {
    nulls: Nulls::Wrapper,
};
const DELIMITED: Format = Format::Delimited { delimiter: ',' };

#[test]
fn json_records() {
    fuzz(1000, records::seeds(Format::Json), |input| {
        records::run(Format::Json, input)
    });
}

#[test]
fn json_sr_records() {
    fuzz(500, records::seeds(Format::JsonSchema), |input| {
        records::run(Format::JsonSchema, input)
    });
}

#[test]
fn avro_records() {
    fuzz(1000, records::seeds(Format::Avro), |input| {
        records::run(Format::Avro, input)
    });
}

#[test]
fn protobuf_records() {
    fuzz(1000, records::seeds(PROTOBUF), |input| {
        records::run(PROTOBUF, input)
    });
}

#[test]
fn delimited_records() {
    fuzz(1000, records::seeds(DELIMITED), |input| {
        records::run(DELIMITED, input)
    });
}

#[test]
fn kafka_records() {
    fuzz(200, records::kafka_seeds(), records::kafka);
}

#[test]
fn stored_rows() {
    fuzz(1000, records::internal_seeds(), records::internal);
}

#[test]
fn avro_schemas() {
    fuzz(200, schemas::avro_seeds(), |input| {
        schemas::run(Format::Avro, input)
    });
}

#[test]
fn json_schemas() {
    fuzz(200, schemas::json_seeds(), |input| {
        schemas::run(Format::JsonSchema, input)
    });
}

#[test]
fn protobuf_schemas() {
    fuzz(300, schemas::protobuf_seeds(), |input| {
        schemas::run(PROTOBUF, input)
    });
}

#[test]
fn registry_histories() {
    fuzz(200, schemas::history_seeds(), schemas::history);
}

#[test]
fn date_patterns() {
    fuzz(1000, texts::date_seeds(), texts::date_pattern);
}

#[test]
fn regexes() {
    fuzz(60, texts::regex_seeds(), texts::regex);
}

#[test]
fn values_as_text() {
    fuzz(1000, texts::value_seeds(), texts::value);
}

#[test]
fn loaded_files() {
    fuzz(200, files::seeds(), files::run);
}
