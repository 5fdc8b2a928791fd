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
    let is_shown = move |event: &Metadata<'_>| {
        let is_shown_later =
            event.target() == FAILURES || event.target() == SKIPPED_RECORDS && !follows;
        *event.level() <= Level::WARN && !is_shown_later
    };
    subscribe(is_shown, |event| {
        let mut line = Line::default();
        event.record(&mut line);
        console::warn(&(line.message + &line.details));
    });
}

/// Gives `show` each event that `is_shown`.
pub(crate) fn subscribe(
    is_shown: impl Fn(&Metadata<'_>) -> bool + Send + Sync + 'static,
    show: impl Fn(&Event<'_>) + Send + Sync + 'static,
) {
    tracing::subscriber::set_global_default(Events(is_shown, show)).expect("logging starts once");
}

struct Events<Filter, Show>(Filter, Show);

impl<Filter, Show> Subscriber for Events<Filter, Show>
where
    Filter: Fn(&Metadata<'_>) -> bool + 'static,
    Show: Fn(&Event<'_>) + 'static,
{
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && self.0(metadata)
    }

    fn event(&self, event: &Event<'_>) {
        self.1(event);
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
