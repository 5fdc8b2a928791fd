//! `millbeck completions`.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use millbeck_sql::SqlError;

use crate::arguments::Arguments;
use crate::console;
use crate::run::FAILED;

pub(crate) fn print(shell: Shell) -> ExitCode {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "millbeck", &mut script);
    match std::io::stdout().write_all(&script) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let error = SqlError::runtime(format_args!("cannot write the script: {error}"));
            console::say(error.render("", None, console::has_colour()));
            FAILED.into()
        }
        _ => ExitCode::SUCCESS,
    }
}
