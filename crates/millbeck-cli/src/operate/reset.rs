//! `millbeck reset`.

use std::sync::Arc;

use clap::Args;
use millbeck::Admin;
use millbeck::log::Log;
use millbeck_formats::SqlType;

use super::{Outcome, print, text, unknown_application};
use crate::arguments::Format;
use crate::console::say;

#[derive(Args)]
pub(crate) struct ResetArguments {
    /// The application's id
    application_id: String,
    /// Show what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// How to print that
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    format: Format,
}

pub(super) fn run(log: &Arc<dyn Log>, arguments: &ResetArguments) -> Outcome {
    let id = &arguments.application_id;
    let admin = Admin::new(log, id);
    let mut read: Vec<_> = admin.inputs()?;
    read.retain(|input| !input.is_internal);
    read.dedup_by(|next, last| next.partition.topic == last.partition.topic);
    let positions = read
        .iter()
        .map(|input| ("its positions in", &*input.partition.topic));
    let topics = admin.internal_topics()?;
    let doomed = positions.chain(topics.iter().map(|topic| ("the topic", &**topic)));
    let rows: Vec<_> = doomed
        .map(|(what, topic)| vec![text(what), text(topic)])
        .collect();
    if rows.is_empty() {
        return Err(unknown_application(log, id));
    }
    let (heading, outcome) = if arguments.dry_run {
        admin.check_reset()?;
        ("WOULD DELETE", "a dry run: nothing was changed")
    } else {
        admin.reset()?;
        (
            "DELETED",
            "its next start is like its first; its sinks keep what was written to them",
        )
    };
    let columns = [(heading, SqlType::String), ("TOPIC", SqlType::String)];
    print(arguments.format, &columns, rows)?;
    say(outcome);
    Ok(())
}
