//! Millbeck's benchmarks. `docs/performance.md` has their methods and figures.

mod calls;
mod contestant;
mod embedded;
mod hand_over;
mod nexmark;
mod orders;
mod race;
mod recovery;
mod server;
mod usage;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use millbeck::BoxError;

/// Millbeck's benchmarks. Each checks the output that it times.
#[derive(Parser)]
enum Command {
    /// Race Kafka Streams on a local broker, and print the ratios. Needs a JDK and Maven
    Race(race::Race),
    /// Time Kafka Streams and Millbeck from their start, and from a record's input to its output
    Latency(race::Latency),
    /// Run the race's workloads on ten times the records and keys, in the same memory
    Scale(race::Course),
    /// Run SQL on the embedded log, and print records per CPU second
    Embedded(embedded::Embedded),
    /// Compare two workers with one, hopping windows with tumbling ones, and Avro and Protobuf with JSON
    Contrast(embedded::Size),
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

impl Command {
    fn run(&self) -> Result<(), BoxError> {
        match self {
            Self::Race(race) => race.run(),
            Self::Latency(latency) => latency.run(),
            Self::Scale(course) => course.scale(),
            Self::Embedded(embedded) => embedded.run(),
            Self::Contrast(size) => size.contrast(),
            Self::Nexmark(nexmark) => nexmark.run(),
            Self::Contestant(contestant) => contestant.run(),
            Self::Recovery(recovery) => recovery.run(),
            Self::HandOver(recovery) => hand_over::run(recovery),
            Self::Server(figures) => figures.run(),
            Self::Soak(soak) => soak.run(),
            Self::Calls(comparison) => comparison.run(),
        }
    }
}

fn median<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    let mut figures: Vec<f64> = runs.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// How a choice is written on the command line.
fn name(choice: impl ValueEnum) -> String {
    let value = choice.to_possible_value();
    value.map_or_else(String::new, |value| value.get_name().to_owned())
}

fn main() -> ExitCode {
    match Command::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
