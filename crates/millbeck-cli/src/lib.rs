//! The `millbeck` command as a library, so that a program can be that command with functions of
//! its own.
//!
//! ```no_run
//! use millbeck_cli::functions::Registry;
//!
//! fn main() -> std::process::ExitCode {
//!     let functions = Registry::builtin(); // Register your own here.
//!     millbeck_cli::main(functions)
//! }
//! ```

mod arguments;
mod cluster;
mod completions;
mod console;
mod fit;
mod logging;
mod operate;
mod remote;
mod report;
mod run;
mod secrets;
mod server;
mod shell;
mod structured_log;
mod table;
mod test;

use std::process::ExitCode;

use clap::Parser;
pub use millbeck_sql::functions;

use crate::arguments::{Arguments, Command};

/// Does what this process's arguments ask. SQL can call `functions`, and no others.
pub fn main(functions: functions::Registry) -> ExitCode {
    main_with(functions, std::env::args_os())
}

/// Like [`main`], with these arguments, of which the first is the program's name.
pub fn main_with(
    functions: functions::Registry,
    arguments: impl IntoIterator<Item = impl Into<std::ffi::OsString> + Clone>,
) -> ExitCode {
    survive_file_size_limit();
    let Arguments { command, embedded } = Arguments::parse_from(arguments);
    let Some(command) = command else {
        return shell::on_embedded_log(&embedded, functions);
    };
    match command {
        Command::Shell(arguments) => shell::on_server(&arguments),
        Command::Operate(command) => operate::run(&command),
        Command::Server(arguments) => server::run(&arguments, functions),
        Command::User(arguments) => server::print_user(&arguments),
        Command::Run(arguments) => run::run(&arguments, functions),
        Command::Test(arguments) => test::run(&arguments, functions),
        Command::Completions { shell } => completions::print(shell),
    }
}

/// Makes a write past `ulimit -f` an error, like one to a full disk. By default it ends the process
/// without a word. Threads inherit this, so it comes before any is started.
fn survive_file_size_limit() {
    #[cfg(unix)]
    {
        use nix::sys::signal::{SigSet, Signal};
        let blocked = SigSet::from(Signal::SIGXFSZ).thread_block();
        blocked.expect("this signal can be blocked");
    }
}

/// The guide's example needs both the library and the Kafka client, as this crate does.
#[cfg(doctest)]
#[doc = include_str!("../docs/kafka.md")]
struct KafkaGuide;
