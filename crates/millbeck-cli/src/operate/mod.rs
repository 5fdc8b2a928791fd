//! The commands for the person on call. Most work on a data directory or on a Kafka cluster.

mod directory;
mod offsets;
mod reset;
mod topics;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Subcommand};
use millbeck::BoxError;
use millbeck::log::{EmbeddedLog, Log};
use millbeck_formats::{Field, SqlType, Value};
use millbeck_sql::{Listener, SqlError};

use crate::arguments::{Format, pair};
use crate::cluster::{self, ClusterArguments};
use crate::console::{self, Console};
use crate::logging;

type Outcome = Result<(), BoxError>;

#[derive(Subcommand)]
pub(crate) enum OperateCommand {
    /// List, create, alter and delete topics
    Topics(WithLog<topics::TopicsArguments>),
    /// Show how far behind an application is, or move its positions
    Offsets(WithLog<offsets::OffsetsArguments>),
    /// Delete an application's positions and internal topics, so that it starts afresh
    Reset(WithLog<reset::ResetArguments>),
    /// Read all of a data directory's log, and report any damage. Changes nothing
    Check(directory::CheckArguments),
    /// Copy a data directory as it is at one moment, even while a server runs on it
    Backup(directory::BackupArguments),
}

#[derive(Args)]
pub(crate) struct WithLog<Own: Args> {
    #[command(flatten)]
    own: Own,
    #[command(flatten, next_help_heading = "Which log")]
    log: LogArguments,
}

#[derive(Args)]
struct LogArguments {
    /// Use the embedded log in this data directory, which no other process may have open
    #[arg(long, value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArguments,
    /// Give a setting of the Kafka client a value
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, global = true)]
    set: Vec<(String, String)>,
}

impl LogArguments {
    fn open(&self) -> Result<Arc<dyn Log>, BoxError> {
        match (self.cluster.choose(&self.set)?.cluster, &self.data_dir) {
            (Some(config), None) => cluster::connect(config),
            (None, Some(path)) => Ok(Arc::new(EmbeddedLog::open(directory::log_in(path)?)?)),
            _ => Err("name one log, with either --data-dir or --bootstrap".into()),
        }
    }
}

impl<Own: Args> WithLog<Own> {
    fn run(&self, command: fn(&Arc<dyn Log>, &Own) -> Outcome) -> Outcome {
        command(&self.log.open()?, &self.own)
    }
}

pub(crate) fn run(command: &OperateCommand) -> ExitCode {
    logging::start(false);
    let outcome = match command {
        OperateCommand::Topics(arguments) => arguments.run(topics::run),
        OperateCommand::Offsets(arguments) => arguments.run(offsets::run),
        OperateCommand::Reset(arguments) => arguments.run(reset::run),
        OperateCommand::Check(arguments) => directory::check(arguments),
        OperateCommand::Backup(arguments) => directory::back_up(arguments),
    };
    match outcome {
        Err(error) if !console::is_output_closed() => {
            console::say(SqlError::runtime(error).render("", None, console::has_colour()));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn print(format: Format, columns: &[(&str, SqlType)], rows: Vec<Vec<Value>>) -> Outcome {
    let field = |(name, sql_type): &(&str, SqlType)| Field::new(*name, sql_type.clone());
    let fields: Vec<_> = columns.iter().map(field).collect();
    let mut sink = Console::new(format, false).open_result(&fields)?;
    rows.iter().try_for_each(|row| sink.row(row))?;
    Ok(sink.finish()?)
}

fn text(text: &str) -> Value {
    Value::String(text.into())
}

/// The error for an id under which the log has nothing.
fn unknown_application(log: &Arc<dyn Log>, id: &str) -> BoxError {
    let known = match log.group_names() {
        Ok(mut names) => {
            names.retain(|name| !name.starts_with('_'));
            names
        }
        Err(error) => return error.into(),
    };
    let some = known.iter().take(20).map(String::as_str);
    match Vec::from_iter(some).join(", ") {
        none if none.is_empty() => format!("there is no application `{id}`, nor any other").into(),
        some => format!("there is no application `{id}`; the log's groups include {some}").into(),
    }
}
