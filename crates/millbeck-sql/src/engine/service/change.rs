//! Names for changes to the catalogue, as ksqlDB's clients expect them.

use crate::plan::Plan;
use crate::syntax::ast::{ControlAction, SourceKind, Statement, StatementKind};

/// A statement that has been applied.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// `<type>/<entity>/<action>`, such as `table/USERS/drop`.
    pub id: String,
    /// Its place in the catalogue's log.
    pub number: i64,
    /// What it did.
    pub message: String,
    /// The query that it started.
    pub query: Option<String>,
}

impl Change {
    pub(super) fn of(statement: &Statement, plan: &Plan, number: i64) -> Self {
        let query = match plan {
            Plan::Start(query) => Some(query.id.clone()),
            _ => None,
        };
        let (id, message) = describe(statement, plan);
        let message = query
            .as_ref()
            .map_or(message, |id| format!("Created query with ID {id}"));
        Self {
            id,
            number,
            message,
            query,
        }
    }
}

/// An id and a message.
fn describe(statement: &Statement, plan: &Plan) -> (String, String) {
    let titled = |kind| {
        if kind == SourceKind::Stream {
            "Stream"
        } else {
            "Table"
        }
    };
    match &statement.kind {
        StatementKind::Create(create) => {
            let (kind, name) = (create.kind.value, &create.name.name);
            (
                format!("{kind}/`{name}`/create"),
                format!("{} created", titled(kind)),
            )
        }
        StatementKind::InsertSelect(insert) => (
            format!("stream/`{}`/create", insert.target.name),
            String::new(),
        ),
        StatementKind::Alter(alter) => {
            let (kind, name) = (alter.kind.value, &alter.name.name);
            (
                format!("{kind}/{name}/alter"),
                format!("{} {name} altered.", titled(kind)),
            )
        }
        StatementKind::Drop(drop) => {
            let name = &drop.name.name;
            let message = match plan {
                Plan::Drop { source, .. } => {
                    format!("Source `{name}` (topic: {}) was dropped.", source.topic)
                }
                _ => format!("Source `{name}` does not exist."),
            };
            (format!("{}/{name}/drop", drop.kind.value), message)
        }
        StatementKind::CreateType(create) => (
            format!("type/{}/create", create.name.name),
            "Type created".to_owned(),
        ),
        StatementKind::DropType { name, .. } => {
            let outcome = if matches!(plan, Plan::Nothing) {
                "does not exist"
            } else {
                "was dropped"
            };
            (
                format!("type/{}/drop", name.name),
                format!("Type `{}` {outcome}.", name.name),
            )
        }
        StatementKind::Control(control) => {
            let (verb, done) = match control.action {
                ControlAction::Terminate => ("terminate", "terminated"),
                ControlAction::Pause => ("pause", "paused"),
                ControlAction::Resume => ("resume", "resumed"),
            };
            let query = control.query.as_ref().map_or("ALL", |id| &id.name);
            (format!("{verb}/{query}/execute"), format!("Query {done}."))
        }
        _ => ("statement/OTHER/execute".to_owned(), "Done.".to_owned()),
    }
}
