//! A server's log: one line for each event, with its fields.

use std::fmt::Debug;

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata};

use crate::{console, logging};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum LogFormat {
    /// The time, the level, the message, and then `name=value` pairs
    Text,
    /// An object on each line
    Json,
}

/// `MILLBECK_LOG` names the least level that is written.
pub(crate) fn start(format: LogFormat) {
    let least = std::env::var("MILLBECK_LOG")
        .ok()
        .and_then(|level| level.parse().ok());
    let least: Level = least.unwrap_or(Level::INFO);
    // Other crates' finer events may hold what a request carried.
    let is_shown = move |event: &Metadata<'_>| {
        *event.level()
            <= if event.target().starts_with("millbeck") {
                least
            } else {
                Level::WARN
            }
    };
    logging::subscribe(is_shown, move |event| console::say(line(event, format)));
}

fn line(event: &Event<'_>, format: LogFormat) -> String {
    let (mut fields, level) = (Fields::default(), event.metadata().level().as_str());
    event.record(&mut fields);
    let (Fields(mut fields), time) = (fields, format!("{:.3}", jiff::Timestamp::now()));
    if let LogFormat::Json = format {
        let common = [
            ("time", time.as_str()),
            ("level", level),
            ("target", event.metadata().target()),
        ];
        fields.extend(common.map(|(name, value)| (name.to_owned(), value.into())));
        return Value::from(fields).to_string();
    }
    let message = fields.remove("message").unwrap_or_default();
    let message = message
        .as_str()
        .unwrap_or_default()
        .replace(char::is_control, " ");
    let pairs = fields
        .iter()
        .map(|(name, value)| format!(" {name}={value}"));
    format!("{time} {level:5} {message}{}", pairs.collect::<String>())
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}
