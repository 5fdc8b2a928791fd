//! The `millbeck` command.

use std::process::ExitCode;

use millbeck_cli::functions::Registry;

fn main() -> ExitCode {
    millbeck_cli::main(Registry::builtin())
}
