//! One run of one workload.

use std::num::NonZero;
use std::time::{Duration, Instant};

use millbeck::BoxError;
use millbeck_sql::{Engine, EngineOptions};
use rustix::time::{ClockId, clock_gettime};

use crate::digest::Digest;
use crate::orders;
use crate::workload::{OUTPUT, Workload};

pub(crate) struct Setup {
    pub(crate) workload: Workload,
    pub(crate) orders: i32,
    pub(crate) threads: NonZero<usize>,
    pub(crate) memory_bytes: usize,
}

pub(crate) struct Measurement {
    pub(crate) elapsed: Duration,
    pub(crate) cpu: Duration,
    /// Known only on Linux.
    pub(crate) peak_mib: Option<u64>,
    pub(crate) digest: Digest,
}

pub(crate) fn process_cpu() -> Result<Duration, BoxError> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}

fn peak_mib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? / 1024)
}

pub(crate) fn measure(setup: &Setup) -> Result<Measurement, BoxError> {
    // Linux resets the peak on this. Elsewhere there is none to report.
    let has_peak = std::fs::write("/proc/self/clear_refs", "5").is_ok();
    let workload = setup.workload;
    let input = || orders::generate(setup.orders, workload.customers());
    // A named directory, because commits to a temporary runtime are not synced.
    let directory = tempfile::tempdir()?;
    let mut options = EngineOptions::default();
    options.data_directory = Some(directory.path().to_owned());
    (options.threads, options.memory_bytes) = (Some(setup.threads), Some(setup.memory_bytes));
    let mut engine = Engine::open(&options)?;
    orders::load(engine.runtime().log(), input())?;

    let (started, cpu_before) = (Instant::now(), process_cpu()?);
    engine
        .execute(&workload.sql(), &mut ())
        .map_err(|mut errors| errors.remove(0))?;
    let (elapsed, cpu, peak_mib) = (
        started.elapsed(),
        process_cpu()? - cpu_before,
        peak_mib().filter(|_| has_peak),
    );

    let digest = Digest::of_topic(&**engine.runtime().log(), OUTPUT, workload.is_table())?;
    let expected = workload.expected(input());
    if digest != expected {
        return Err(format!("the output is wrong: {digest:?}, where {expected:?} is right").into());
    }
    Ok(Measurement {
        elapsed,
        cpu,
        peak_mib,
        digest,
    })
}

#[test]
fn every_workload_gives_the_right_answer_in_little_memory() {
    for &workload in <Workload as clap::ValueEnum>::value_variants() {
        let setup = Setup {
            workload,
            orders: 20_000,
            threads: NonZero::<usize>::MIN,
            memory_bytes: 1 << 20,
        };
        assert!(measure(&setup).unwrap().digest.rows > 1900);
    }
}
