//! SQL workloads on the embedded log, exactly once. Each output is checked against a plain recomputation.

mod digest;
mod measure;
mod workload;

use std::num::NonZero;

use clap::Args;
use measure::{Measurement, Setup, measure};
use millbeck::BoxError;
use workload::{Format, Workload};

use crate::{median, name};

#[derive(Args)]
pub(crate) struct Size {
    /// Input records [default: 2,000,000; 5,000,000 for distinct-keys]
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..))]
    orders: Option<i32>,
    /// Runs of each workload, of which the median is printed
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// The memory budget, in MiB
    #[arg(long, default_value_t = 128)]
    memory_mib: u16,
}

#[derive(Args)]
pub(crate) struct Embedded {
    /// What to run
    #[arg(value_enum, default_values = ["filter", "aggregate"])]
    workloads: Vec<Workload>,
    /// Worker threads
    #[arg(long, default_value = "1")]
    threads: NonZero<usize>,
    /// The format of the input and the output
    #[arg(long, value_enum, default_value = "json")]
    format: Format,
    #[command(flatten)]
    size: Size,
}

impl Size {
    fn setup(&self, workload: Workload) -> Setup {
        Setup {
            workload,
            format: Format::Json,
            orders: self.orders.unwrap_or(workload.default_orders()),
            threads: NonZero::<usize>::MIN,
            memory_bytes: usize::from(self.memory_mib) << 20,
        }
    }

    /// Compares threads, windows and formats, each with its simplest case.
    pub(crate) fn contrast(&self) -> Result<(), BoxError> {
        println!("| what | against | measure | its seconds | the other's | ratio |");
        println!("|---|---|---|--:|--:|--:|");
        let compare = |titles: String, pair: [Setup; 2], figure: fn(&Measurement) -> f64| {
            let round = |_| Ok([figure(&measure(&pair[0])?), figure(&measure(&pair[1])?)]);
            let rounds = (0..self.runs.get()).map(round);
            let rounds = rounds.collect::<Result<Vec<_>, BoxError>>()?;
            let [own, other] = [0_usize, 1].map(|side| median(&rounds, |round| round[side]));
            println!("| {titles} | {own:.2} | {other:.2} | {:.2} |", own / other);
            Ok::<_, BoxError>(())
        };
        for workload in [Workload::Filter, Workload::Aggregate] {
            let (plain, title) = (self.setup(workload), name(workload));
            let threads = plain.threads.saturating_add(1);
            let titles = format!("`{title}`, one worker | two | elapsed");
            compare(titles, [plain, Setup { threads, ..plain }], |it| it.seconds)?;
            for format in [Format::Avro, Format::Protobuf] {
                let titles = format!("`{title}` over {format:?} | JSON | CPU");
                compare(titles, [Setup { format, ..plain }, plain], |it| {
                    it.cpu_seconds
                })?;
            }
        }
        let windows = [Workload::Hopping, Workload::Tumbling].map(|it| self.setup(it));
        compare("`hopping` | `tumbling` | CPU".to_owned(), windows, |it| {
            it.cpu_seconds
        })
    }
}

impl Embedded {
    pub(crate) fn run(&self) -> Result<(), BoxError> {
        println!(
            "{:<14} {:>9} {:>8} {:>8} {:>14} {:>9} {:>9}  digest",
            "workload", "input", "seconds", "cpu", "per cpu second", "peak MiB", "rows"
        );
        for &workload in &self.workloads {
            let setup = Setup {
                threads: self.threads,
                format: self.format,
                ..self.size.setup(workload)
            };
            let runs = (0..self.size.runs.get()).map(|_| measure(&setup));
            let runs = runs.collect::<Result<Vec<_>, _>>()?;
            // The first, since checking an output leaves memory behind that a later run would be charged for.
            let Measurement {
                peak_mib, digest, ..
            } = &runs[0];
            let peak = peak_mib.map_or("-".to_owned(), |peak| peak.to_string());
            let seconds = median(&runs, |run| run.seconds);
            let cpu = median(&runs, |run| run.cpu_seconds);
            let (name, rate) = (name(workload), f64::from(setup.orders) / cpu);
            println!(
                "{name:<14} {:>9} {seconds:>8.2} {cpu:>8.2} {rate:>14.0} {peak:>9} {:>9}  {:x}",
                setup.orders, digest.rows, digest.sum
            );
        }
        Ok(())
    }
}
