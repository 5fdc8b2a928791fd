//! `millbeck run`.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use millbeck::{BoxError, Runtime};
use millbeck_kafka::KafkaConfig;
use millbeck_registry_client::HttpRegistry;
use millbeck_sql::functions::Registry;
use millbeck_sql::{Engine, EngineOptions, Listener, Notice, Outcome, Script, SqlError, counted};
use tempfile::TempDir;

use crate::arguments::RunArguments;
use crate::console::{self, Console};
use crate::remote::Remote;
use crate::{cluster, logging, report, secrets};

pub(crate) const FAILED: u8 = 1;
pub(crate) const BAD_USAGE: u8 = 2;
pub(crate) const INTERRUPTED: u8 = 130;

pub(crate) fn run(arguments: &RunArguments, functions: Registry) -> ExitCode {
    if let Some(url) = &arguments.server {
        return run_on_server(url, arguments);
    }
    let (script, (options, cluster)) =
        match script(arguments).and_then(|script| Ok((script, options(arguments, functions)?))) {
            Ok(both) => both,
            Err(error) => {
                console::say(error.render("", None, console::has_colour()));
                return BAD_USAGE.into();
            }
        };
    let mut console = Console::new(arguments.format, arguments.follow);
    logging::start(arguments.follow);
    if arguments.close_windows && (arguments.data_dir.is_some() || cluster.is_some()) {
        console.notice(Notice::Warning(
            "--close-windows is for good: rows that a later run adds to those windows will be late"
                .to_owned(),
        ));
    }
    // The runtime in the options must go before its directory does.
    let mut scratch = None;
    let mut options = options;
    if let Some(config) = cluster
        && let Err(error) = connect(config, &mut options, &mut scratch)
    {
        console::say(SqlError::runtime(error).render("", None, console::has_colour()));
        return FAILED.into();
    }
    if let Err(error) = heed_signals(&options.interrupt) {
        console.notice(Notice::Warning(format!(
            "Ctrl-C will not stop this run cleanly: {error}"
        )));
    }
    let outcome = if arguments.check {
        check(&script, &options, &mut console)
    } else {
        execute(&script, &options, &mut console)
    };
    conclude(outcome, &script, arguments)
}

fn run_on_server(url: &str, arguments: &RunArguments) -> ExitCode {
    let prepared = script(arguments).and_then(|script| {
        let remote = Remote::new(
            url,
            &arguments.connection,
            &arguments.define,
            &arguments.set,
        );
        Ok((script, remote.map_err(SqlError::runtime)?))
    });
    let (script, mut remote) = match prepared {
        Ok(both) => both,
        Err(error) => {
            console::say(error.render("", None, console::has_colour()));
            return BAD_USAGE.into();
        }
    };
    if let Err(error) = heed_signals(remote.interrupt()) {
        console::warn(&format!("Ctrl-C will not stop this run cleanly: {error}"));
    }
    let outcome = remote.run(&script, &mut Console::new(arguments.format, false));
    conclude(outcome, &script, arguments)
}

fn conclude(
    outcome: Result<Outcome, Vec<SqlError>>,
    script: &Script,
    arguments: &RunArguments,
) -> ExitCode {
    match outcome {
        Ok(Outcome::Finished) => ExitCode::SUCCESS,
        Ok(Outcome::Interrupted) if arguments.follow => ExitCode::SUCCESS,
        Ok(_) => {
            console::say(match arguments.data_dir {
                Some(_) => "interrupted; the same command will go on from here",
                None => "interrupted",
            });
            INTERRUPTED.into()
        }
        Err(errors) => {
            show_errors(&errors, script, arguments.script.as_deref());
            FAILED.into()
        }
    }
}

pub(crate) fn show_errors(errors: &[SqlError], script: &Script, path: Option<&Path>) {
    let (text, path) = (
        secrets::masked(script.text()),
        path.map(Path::to_string_lossy),
    );
    for error in errors {
        console::say(error.render(&text, path.as_deref(), console::has_colour()) + "\n");
    }
    if errors.len() > 1 {
        console::say(format!("found {}", counted(errors.len() as u64, "problem")));
    }
}

fn script(arguments: &RunArguments) -> Result<Script, SqlError> {
    match &arguments.script {
        Some(path) => read_script(path),
        None => Ok(Script::new(
            arguments.execute.as_deref().unwrap_or_default(),
        )),
    }
}

pub(crate) fn read_script(path: &Path) -> Result<Script, SqlError> {
    Script::read(path)
        .map_err(|error| SqlError::runtime(format_args!("cannot read {}: {error}", path.display())))
}

fn options(
    arguments: &RunArguments,
    functions: Registry,
) -> Result<(EngineOptions, Option<KafkaConfig>), SqlError> {
    let chosen = arguments
        .cluster
        .choose(&arguments.set)
        .map_err(SqlError::runtime)?;
    let settings = Vec::from_iter(chosen.of_engine);
    let mut options = session_options(functions, &arguments.define, &settings)?;
    options.data_directory.clone_from(&arguments.data_dir);
    options.threads = arguments.threads;
    options.memory_bytes = arguments.memory;
    options.follows = arguments.follow;
    options.closes_windows = arguments.close_windows;
    Ok((options, chosen.cluster))
}

/// Options with these functions, variables and settings.
pub(crate) fn session_options(
    functions: Registry,
    variables: &[(String, String)],
    settings: &[(String, String)],
) -> Result<EngineOptions, SqlError> {
    let mut options = EngineOptions::default();
    options.functions = functions;
    for (name, value) in variables {
        options.variables.define(name, value);
    }
    let is_of_registry = |(name, _): &(String, String)| HttpRegistry::has_setting(name);
    let (of_registry, of_engine): (Vec<_>, Vec<_>) =
        settings.iter().cloned().partition(is_of_registry);
    for (name, value) in &of_engine {
        options.set(name, value)?;
    }
    if !of_registry.is_empty() {
        let registry = HttpRegistry::from_properties(of_registry).map_err(SqlError::runtime)?;
        options.schema_registry = Some(Arc::new(registry));
    }
    Ok(options)
}

/// Gives the options a runtime on a cluster. With no data directory, the stores go in `scratch`.
fn connect(
    config: KafkaConfig,
    options: &mut EngineOptions,
    scratch: &mut Option<TempDir>,
) -> Result<(), BoxError> {
    let log = cluster::connect(config)?;
    let directory = match &options.data_directory {
        Some(directory) => directory,
        None => scratch.insert(TempDir::with_prefix("millbeck-")?).path(),
    };
    options.runtime = Some(Runtime::on(log, directory, &options.runtime_options())?);
    Ok(())
}

/// The first signal asks the engine to stop. A second does not wait, which is as safe as a crash.
pub(crate) fn heed_signals(interrupt: &Arc<AtomicBool>) -> Result<(), ctrlc::Error> {
    let interrupt = Arc::clone(interrupt);
    ctrlc::set_handler(move || {
        if interrupt.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED.into());
        }
    })
}

fn check(
    script: &Script,
    options: &EngineOptions,
    console: &mut Console,
) -> Result<Outcome, Vec<SqlError>> {
    let outcome = Engine::check(script, options, console)?;
    if outcome == Outcome::Finished {
        console::say("found no problems");
    }
    Ok(outcome)
}

fn execute(
    script: &Script,
    options: &EngineOptions,
    console: &mut Console,
) -> Result<Outcome, Vec<SqlError>> {
    let mut engine = Engine::open(options)?;
    let outcome = engine.run(script, console);
    let stopped = engine.stop();
    let reports = engine.reports();
    // After `| head`, only what was lost is worth a word.
    if !console::is_output_closed() || reports.iter().any(|report| report.has_losses()) {
        report::print(&reports);
    }
    match (outcome, stopped) {
        (outcome, Ok(())) => outcome,
        (outcome, Err(error)) => Err(outcome.err().into_iter().flatten().chain([error]).collect()),
    }
}
