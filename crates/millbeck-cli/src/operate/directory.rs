//! `millbeck check` and `millbeck backup`, which read a data directory that may be in use.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::HumanBytes;
use millbeck::BoxError;
use millbeck::log::{EmbeddedLog, Inspection};
use millbeck_sql::counted;

use super::Outcome;

#[derive(Args)]
pub(crate) struct CheckArguments {
    /// The data directory, which may be in use
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

#[derive(Args)]
pub(crate) struct BackupArguments {
    /// The data directory, which may be in use
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Where the copy goes: a new or empty directory. It is a data directory itself
    #[arg(value_name = "DEST")]
    destination: PathBuf,
}

/// Where a data directory's log is. Opening would make one, and a slip would then look like an empty log.
pub(super) fn log_in(directory: &Path) -> Result<PathBuf, BoxError> {
    let log = directory.join("log");
    let refusal = || {
        format!(
            "{} is not a data directory: it has no log",
            directory.display()
        )
    };
    log.is_dir().then_some(log).ok_or_else(|| refusal().into())
}

pub(super) fn check(CheckArguments { directory }: &CheckArguments) -> Outcome {
    let found = EmbeddedLog::check(log_in(directory)?)?;
    let (directory, listed) = (directory.display(), list_faults(&found));
    // Damage is the error, whether or not anybody reads the list.
    if !found.damage.is_empty() {
        let all = counted(found.segments as u64, "segment");
        let damaged = found.damage.len();
        return Err(format!("{directory} has damage in {damaged} of its {all}").into());
    }
    listed?;
    let verdict = match found.mendable.is_empty() {
        true => "is sound",
        false => "has lost nothing",
    };
    writeln!(stdout(), "{directory} {verdict}: {}", figures(&found))?;
    Ok(())
}

fn list_faults(found: &Inspection) -> std::io::Result<()> {
    for (name, error) in &found.mendable {
        writeln!(stdout(), "{name}: {error}; the next start mends it")?;
    }
    for (name, error) in &found.damage {
        writeln!(stdout(), "{name}: {error}")?;
    }
    Ok(())
}

pub(super) fn back_up(arguments: &BackupArguments) -> Outcome {
    let (log, destination) = (log_in(&arguments.directory)?, &arguments.destination);
    // Stores that were left there would be those of another history.
    if (destination.read_dir()).is_ok_and(|mut entries| entries.next().is_some()) {
        let destination = destination.display();
        return Err(format!("{destination} is not empty; back up to a new directory").into());
    }
    let copied = EmbeddedLog::back_up(log, destination.join("log"))?;
    let (destination, figures) = (destination.display(), figures(&copied));
    Ok(writeln!(stdout(), "copied to {destination}: {figures}")?)
}

fn figures(found: &Inspection) -> String {
    let records = counted(found.records, "record");
    let topics = counted(found.topics as u64, "topic");
    format!("{records} in {topics}, {}", HumanBytes(found.bytes))
}
