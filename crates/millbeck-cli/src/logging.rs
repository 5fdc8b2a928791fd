//! Shows the library's warnings on standard error.

use std::fmt::{Debug, Write};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use crate::console;

/// Logs a query's failure, which is shown as the script's error.
const FAILURES: &str = "millbeck::runtime::instance";
/// Logs a task's first skipped record, which is shown in the report at the end.
const SKIPPED_RECORDS: &str = "millbeck::failure::settle";

/// When `follows`, the end is too far off to wait for.
pub(crate) fn start(follows: bool) {
    tracing::subscriber::set_global_default(Warnings { follows }).expect("logging starts once");
}

struct Warnings {
    follows: bool,
}

impl Subscriber for Warnings {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let is_shown_later =
            metadata.target() == FAILURES || metadata.target() == SKIPPED_RECORDS && !self.follows;
        metadata.is_event() && *metadata.level() <= Level::WARN && !is_shown_later
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = Line::default();
        event.record(&mut line);
        console::warn(&(line.message + &line.details));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[derive(Default)]
struct Line {
    message: String,
    details: String,
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            name => write!(self.details, "; {name}: {value:?}").expect("a string takes any text"),
        }
    }
}
