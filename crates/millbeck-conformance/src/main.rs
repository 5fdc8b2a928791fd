//! Replays recorded cases from other engines against Millbeck's public API.

mod sql;
mod streams;
mod suite;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Replays recorded cases against Millbeck. Exits with 1 if any fails, and with 2 if none can be read.
#[derive(Parser)]
enum Command {
    /// Replays traces of Kafka Streams on the library's test driver.
    Streams {
        /// A directory of traces in `.json` files, or one such file.
        path: PathBuf,
        /// Crashes and recovers after every step.
        #[arg(long)]
        crash: bool,
    },
    /// Runs ksqlDB's query validation tests on the SQL engine.
    Sql(sql::Arguments),
    /// Runs ksqlDB's REST cases against a server, over HTTP.
    Rest(sql::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Streams { path, crash } => suite::run(&path, |text| streams::check(text, crash)),
        Command::Sql(arguments) => sql::run(&arguments, sql::Door::Engine),
        Command::Rest(arguments) => sql::run(&arguments, sql::Door::Server),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
