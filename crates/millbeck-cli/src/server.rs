//! `millbeck server`, and `millbeck user`, which makes the lines of its users file.

use std::collections::BTreeMap;
use std::io::{BufRead, IsTerminal};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Args;
use millbeck::{BoxError, Properties, Runtime};
use millbeck_server::{Config, Credential, Role, Server};
use millbeck_sql::SqlError;
use millbeck_sql::functions::Registry;

use crate::arguments::{pair, size_bytes, threads};
use crate::run::{BAD_USAGE, FAILED, INTERRUPTED, session_options};
use crate::structured_log::{self, LogFormat};
use crate::{cluster, console};

const DATA_DIRECTORY: &str = "millbeck-data";

#[derive(Args)]
pub(crate) struct ServerArguments {
    /// Settings, as for ksqlDB. KSQL_* variables win over these, and flags over both
    #[arg(value_name = "FILE.properties")]
    files: Vec<PathBuf>,
    /// Where to take requests [default: 127.0.0.1:8088]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Keep the data here; on Kafka, only the stores [default: ./millbeck-data; with --demo, temporary]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Use the Kafka cluster that has these brokers
    #[arg(long, value_name = "HOST:PORT,...")]
    bootstrap: Option<String>,
    /// Run these statements, and take no others
    #[arg(long, value_name = "FILE.sql")]
    queries_file: Option<PathBuf>,
    /// Give a setting a value
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// Replay a week of flights as a live stream, with a few queries over it
    #[arg(long, conflicts_with = "queries_file")]
    demo: bool,
    /// Worker threads [default: one a core]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<NonZero<usize>>,
    /// Memory for caches and buffers, such as 128MiB or 1G [default: up to 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = size_bytes)]
    memory: Option<usize>,
    /// How to write the log to standard error [default: text on a terminal, otherwise json]
    #[arg(long, value_enum)]
    log_format: Option<LogFormat>,
}

pub(crate) fn run(arguments: &ServerArguments, functions: Registry) -> ExitCode {
    let format = arguments
        .log_format
        .unwrap_or(match std::io::stderr().is_terminal() {
            true => LogFormat::Text,
            false => LogFormat::Json,
        });
    structured_log::start(format);
    match serve(arguments, functions) {
        Ok(()) => ExitCode::SUCCESS,
        Err((status, error)) => {
            console::say(SqlError::runtime(error).render("", None, console::has_colour()));
            status.into()
        }
    }
}

fn serve(arguments: &ServerArguments, functions: Registry) -> Result<(), (u8, BoxError)> {
    fn misused(error: impl Into<BoxError>) -> (u8, BoxError) {
        (BAD_USAGE, error.into())
    }
    let mut settings = settings(arguments).map_err(misused)?;
    let mut config = Config::take_from(&mut settings).map_err(misused)?;
    config.queries_file = arguments.queries_file.clone().or(config.queries_file);
    config.is_demo = arguments.demo;
    let is_headless = config.queries_file.is_some();
    let directory = settings
        .remove("state.dir")
        .or(settings.remove("ksql.streams.state.dir"));
    let directory = arguments.data_dir.clone().or(directory.map(PathBuf::from));
    let chosen = cluster::choose_among(settings).map_err(misused)?;
    let mut options =
        session_options(functions, &[], &Vec::from_iter(chosen.of_engine)).map_err(misused)?;
    (options.threads, options.memory_bytes) = (arguments.threads, arguments.memory);
    let is_temporary = arguments.demo && chosen.cluster.is_none();
    options.data_directory = directory.or((!is_temporary).then(|| DATA_DIRECTORY.into()));

    let server = Server::bind(config).map_err(|error| (FAILED, error.into()))?;
    let (stopping, is_second) = (server.stopping(), AtomicBool::new(false));
    // A second signal does not wait, which is as safe as a crash.
    let heeded = ctrlc::set_handler(move || match is_second.swap(true, Ordering::Relaxed) {
        false => stopping.begin(),
        true => std::process::exit(INTERRUPTED.into()),
    });
    heeded.map_err(|error| (FAILED, error.into()))?;
    if !is_headless {
        tracing::info!("the console is at {}/ui", server.urls()[0]);
    }
    let served = server.run(|| {
        if let (Some(config), Some(directory)) = (chosen.cluster, &options.data_directory) {
            options.runtime = Some(Runtime::on(
                cluster::connect(config)?,
                directory,
                &options.runtime_options(),
            )?);
        }
        Ok(options)
    });
    served.map_err(|error| (FAILED, error.into()))
}

fn settings(arguments: &ServerArguments) -> Result<BTreeMap<String, String>, BoxError> {
    let mut settings = BTreeMap::new();
    for file in &arguments.files {
        settings.extend(Properties::read(file)?);
    }
    for (variable, value) in std::env::vars_os() {
        if let Some(name) = variable.to_str().and_then(Config::setting_of_variable) {
            settings.insert(
                name,
                value
                    .into_string()
                    .map_err(|_| format!("{} is not UTF-8", variable.display()))?,
            );
        }
    }
    settings.extend(arguments.set.iter().cloned());
    let flags = [
        ("listeners", &arguments.listen),
        ("bootstrap.servers", &arguments.bootstrap),
    ];
    settings.extend(
        flags
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value.clone()?))),
    );
    Ok(settings)
}

#[derive(Args)]
pub(crate) struct UserArguments {
    /// The user's name. The password is read from standard input
    name: String,
    /// Let the user run queries and look, and change nothing
    #[arg(long)]
    read_only: bool,
    /// Make a bearer token in place of a password, and show it once, on standard error
    #[arg(long)]
    token: bool,
}

pub(crate) fn print_user(arguments: &UserArguments) -> ExitCode {
    let printed = credential(arguments).and_then(|credential| {
        Ok(std::io::Write::write_fmt(
            &mut std::io::stdout(),
            format_args!("{credential}\n"),
        )?)
    });
    printed.map_or_else(
        |error| {
            console::say(SqlError::runtime(error).render("", None, console::has_colour()));
            FAILED.into()
        },
        |()| ExitCode::SUCCESS,
    )
}

fn credential(
    UserArguments {
        name,
        read_only,
        token,
    }: &UserArguments,
) -> Result<Credential, BoxError> {
    let role = if *read_only {
        Role::Reader
    } else {
        Role::Writer
    };
    if *token {
        let (credential, token) = Credential::with_new_token(name, role)?;
        console::say(format!("token: {token}"));
        return Ok(credential);
    }
    let password = if std::io::stdin().is_terminal() {
        console::ask_for_password()?
    } else {
        std::io::stdin()
            .lock()
            .lines()
            .next()
            .transpose()?
            .unwrap_or_default()
    };
    Ok(Credential::with_password(name, role, &password)?)
}
