//! One run of one workload.

use std::num::NonZero;
use std::time::Instant;

use millbeck::BoxError;
use millbeck_sql::{Engine, EngineOptions};

use super::digest::Digest;
use super::workload::{Format, OUTPUT, Workload};
use crate::orders;
use crate::usage::{peak_mib, process_cpu, reset_peak};

#[derive(Clone, Copy)]
pub(super) struct Setup {
    pub(super) workload: Workload,
    pub(super) format: Format,
    pub(super) orders: i32,
    pub(super) threads: NonZero<usize>,
    pub(super) memory_bytes: usize,
}

/// Of the whole process, from the query's statement until all of its output is durable.
pub(super) struct Measurement {
    pub(super) seconds: f64,
    pub(super) cpu_seconds: f64,
    pub(super) peak_mib: Option<u64>,
    pub(super) digest: Digest,
}

pub(super) fn measure(setup: &Setup) -> Result<Measurement, BoxError> {
    let (has_peak, workload) = (reset_peak(), setup.workload);
    let input = || orders::generate(setup.orders, workload.customers());
    // A named directory, because commits to a temporary runtime are not synced.
    let directory = tempfile::tempdir()?;
    let mut options = EngineOptions::default();
    options.data_directory = Some(directory.path().to_owned());
    (options.threads, options.memory_bytes) = (Some(setup.threads), Some(setup.memory_bytes));
    let mut engine = Engine::open(&options)?;
    orders::load(engine.runtime().log(), input())?;
    let mut execute = |sql: &str| {
        let outcome = engine.execute(sql, &mut ());
        outcome.map_err(|errors| errors[0].render(sql, None, false))
    };
    let [before, query, after] = workload.sql(setup.format);
    execute(&before)?;

    let (started, cpu_before) = (Instant::now(), process_cpu()?);
    execute(&query)?;
    let (elapsed, cpu) = (started.elapsed(), process_cpu()? - cpu_before);
    let peak_mib = peak_mib().filter(|_| has_peak);

    execute(&after)?;
    let digest = Digest::of_topic(engine.runtime().log(), OUTPUT, workload.is_table())?;
    let expected = workload.expected(input());
    if digest != expected {
        return Err(format!("the output is wrong: {digest:?}, where {expected:?} is right").into());
    }
    Ok(Measurement {
        seconds: elapsed.as_secs_f64(),
        cpu_seconds: cpu.as_secs_f64(),
        peak_mib,
        digest,
    })
}

#[test]
fn every_workload_gives_the_right_answer_in_little_memory() {
    let workloads = <Workload as clap::ValueEnum>::value_variants();
    let formats = [Format::Json, Format::Avro, Format::Protobuf];
    for (&workload, format) in workloads.iter().zip(formats.into_iter().cycle()) {
        let setup = Setup {
            workload,
            format,
            orders: 21_000,
            threads: NonZero::<usize>::MIN,
            memory_bytes: 1 << 20,
        };
        assert!(measure(&setup).unwrap().digest.rows > 1900);
    }
}
