//! Runs SQL workloads on the embedded log, exactly once, and prints what a record costs.

mod calls;
mod contestant;
mod digest;
mod hand_over;
mod measure;
mod nexmark;
mod orders;
mod race;
mod recovery;
mod server;
mod workload;

use std::num::NonZero;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};
use measure::{Setup, measure};
use millbeck::BoxError;
use workload::Workload;

/// Runs SQL workloads on the embedded log, exactly once, and prints records per CPU second.
///
/// CPU time is that of the whole process, from the first statement until all output is durable. Each
/// run's output is checked against a plain recomputation.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// What to run
    #[arg(value_enum, default_values = ["filter", "aggregate"])]
    workloads: Vec<Workload>,
    /// Input records [default: 2,000,000; 5,000,000 for distinct-keys]
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..))]
    orders: Option<i32>,
    /// Runs of each workload, of which the median is printed
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// Worker threads
    #[arg(long, default_value = "1")]
    threads: NonZero<usize>,
    /// The memory budget, in MiB
    #[arg(long, default_value_t = 128)]
    memory_mib: u16,
}

#[derive(Subcommand)]
enum Command {
    /// Race Kafka Streams on a local broker, and print the ratios. Needs a JDK and Maven
    Race(race::Race),
    /// Run the Nexmark queries on the embedded log, and print events per CPU second
    Nexmark(nexmark::Nexmark),
    /// Run one workload on a Kafka cluster until killed, for a harness that measures from outside
    Contestant(contestant::Contestant),
    /// Time a contestant's return after kill -9, and its restore from nothing
    Recovery(recovery::Recovery),
    /// Time the stalls when a second instance joins a contestant, and when that is killed
    HandOver(recovery::Recovery),
    /// Measure a server's inserts against COPY, its lookups under load, and its idle queries
    Server(server::Figures),
    /// Keep a server busy, and check that its memory, disk, threads and open files level off
    Soak(server::Soak),
    /// Compare the rate of an async map with that of blocking calls to the same service
    Calls(calls::Comparison),
}

fn run(arguments: &Arguments) -> Result<(), BoxError> {
    match &arguments.command {
        Some(Command::Contestant(contestant)) => return contestant.run(),
        Some(Command::Race(race)) => return race.run(),
        Some(Command::Nexmark(nexmark)) => return nexmark.run(),
        Some(Command::Recovery(recovery)) => return recovery.run(),
        Some(Command::HandOver(recovery)) => return hand_over::run(recovery),
        Some(Command::Server(figures)) => return figures.run(),
        Some(Command::Soak(soak)) => return soak.run(),
        Some(Command::Calls(comparison)) => return comparison.run(),
        None => {}
    }
    println!(
        "{:<14} {:>9} {:>8} {:>8} {:>14} {:>9} {:>9}  digest",
        "workload", "input", "seconds", "cpu", "per cpu second", "peak MiB", "rows"
    );
    for &workload in &arguments.workloads {
        let setup = Setup {
            workload,
            orders: arguments.orders.unwrap_or(workload.default_orders()),
            threads: arguments.threads,
            memory_bytes: usize::from(arguments.memory_mib) << 20,
        };
        let mut runs = (0..arguments.runs.get())
            .map(|_| measure(&setup))
            .collect::<Result<Vec<_>, _>>()?;
        // The first, since checking an output leaves memory behind that a later run would be charged for.
        let peak = runs[0]
            .peak_mib
            .map_or("-".to_owned(), |peak| peak.to_string());
        runs.sort_by_key(|run| run.cpu);
        let median = &runs[runs.len() / 2];
        let name = name(workload);
        let (seconds, cpu) = (median.elapsed.as_secs_f64(), median.cpu.as_secs_f64());
        let rate = f64::from(setup.orders) / cpu;
        let digest = &median.digest;
        println!(
            "{name:<14} {:>9} {seconds:>8.2} {cpu:>8.2} {rate:>14.0} {peak:>9} {:>9}  {:x}",
            setup.orders, digest.rows, digest.sum
        );
    }
    Ok(())
}

/// How a choice is written on the command line.
fn name(choice: impl ValueEnum) -> String {
    let value = choice.to_possible_value();
    value.map_or_else(String::new, |value| value.get_name().to_owned())
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
