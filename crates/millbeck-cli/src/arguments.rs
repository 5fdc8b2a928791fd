//! The command line.

use std::num::NonZero;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};

use crate::cluster::ClusterArguments;
use crate::operate::OperateCommand;
use crate::remote::ConnectionArguments;
use crate::shell::{EmbeddedArguments, ShellArguments};

const LEAST_MEMORY_MIB: usize = 4;
const MOST_THREADS: usize = 1024;

/// Streaming SQL, exactly once, with no set-up. With no command, it opens a SQL prompt.
#[derive(Parser)]
#[command(name = "millbeck", version, args_conflicts_with_subcommands = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub embedded: EmbeddedArguments,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a SQL script, and print its queries' results
    Run(Box<RunArguments>),
    /// Open a SQL prompt on a server
    Shell(ShellArguments),
    /// Serve ksqlDB's HTTP protocol, and the web console
    Server(crate::server::ServerArguments),
    /// Print a line for a server's users file
    User(crate::server::UserArguments),
    /// Run the tests in SQL files
    Test(crate::test::TestArguments),
    /// Print a script that completes commands and flags in a shell
    Completions {
        #[arg(value_enum)]
        shell: clap_complete::Shell,
    },
    #[command(flatten)]
    Operate(OperateCommand),
}

#[derive(Args)]
#[command(group(ArgGroup::new("sql").required(true)))]
#[command(group(ArgGroup::new("remote").args(ConnectionArguments::IDS).multiple(true).requires("server")))]
pub(crate) struct RunArguments {
    /// The script. Relative paths in it start from its folder
    #[arg(group = "sql")]
    pub script: Option<PathBuf>,
    /// Run these statements instead of a script
    #[arg(
        short,
        long,
        value_name = "SQL",
        group = "sql",
        allow_hyphen_values = true
    )]
    pub execute: Option<String>,
    /// How to print results
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    pub format: Format,
    /// Keep the data here, so that running the script again resumes it; on Kafka, only the stores [default: temporary]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterArguments,
    /// Worker threads [default: one a core]
    #[arg(long, value_name = "N", value_parser = threads)]
    pub threads: Option<NonZero<usize>>,
    /// Memory for caches and buffers, such as 128MiB or 1G [default: up to 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = size_bytes)]
    pub memory: Option<usize>,
    /// Give the variable ${NAME} a value
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair)]
    pub define: Vec<(String, String)>,
    /// Give a setting a value, as SET does, or one of the Kafka client
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub set: Vec<(String, String)>,
    /// Keep every query running until Ctrl-C
    #[arg(long)]
    pub follow: bool,
    /// Close all windows after the script's last load or insert, so that their final results come out
    #[arg(long, conflicts_with_all = ["follow", "server"])]
    pub close_windows: bool,
    /// List the script's problems, and run nothing
    #[arg(long)]
    pub check: bool,
    /// Run it on this server
    #[arg(
        long,
        value_name = "URL",
        conflicts_with_all = ["data_dir", "bootstrap", "properties", "threads", "memory", "follow", "check"]
    )]
    pub server: Option<String>,
    #[command(flatten, next_help_heading = "With --server")]
    pub connection: ConnectionArguments,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns, for people
    #[value(alias = "tabular")]
    Table,
    /// A header, and then a line for each row
    Csv,
    /// An object on each line, keyed by column name
    Json,
}

pub(crate) fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.into())),
        _ => Err("expected a name, = and a value"),
    }
}

pub(crate) fn threads(text: &str) -> Result<NonZero<usize>, String> {
    let count = text
        .parse::<NonZero<usize>>()
        .ok()
        .filter(|count| count.get() <= MOST_THREADS);
    count.ok_or_else(|| format!("expected a number from 1 to {MOST_THREADS}"))
}

/// `K`, `M`, `G` and `T` count in 1024s, however they are spelt.
pub(crate) fn size_bytes(text: &str) -> Result<usize, String> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|prefix| {
        unit.strip_prefix(prefix)
            .is_some_and(|rest| ["", "b", "i", "ib"].contains(&rest))
    });
    let (Ok(number), Some(power)) = (number.trim().parse::<f64>(), power) else {
        return Err("expected a size, such as 128MiB or 1G".to_owned());
    };
    match (number * 1024_f64.powi(power as i32)) as usize {
        bytes if bytes < LEAST_MEMORY_MIB << 20 => {
            Err(format!("the least is {LEAST_MEMORY_MIB}MiB"))
        }
        bytes if bytes > usize::MAX / 4 => Err("no machine has that much".to_owned()),
        bytes => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::size_bytes;

    #[test]
    fn sizes_are_read_in_their_usual_spellings() {
        for text in [
            "128MiB",
            "128m",
            "128 MB",
            "128Mi",
            "131072k",
            "134217728",
            "0.125G",
        ] {
            assert_eq!(size_bytes(text), Ok(128 << 20), "{text}");
        }
        for text in ["", "lots", "128", "-1G", "1X", "1e9", "99999999999T"] {
            assert!(size_bytes(text).is_err(), "{text}");
        }
    }
}
