//! Checks and runs what is in the editor. A run's reply is one event a line.

use std::io::{self, Write};
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use axum::{Extension, Json};
use millbeck_formats::{Field, SqlType, Value};
use millbeck_sql::service::{Client, Done, Ending, QueryKind};
use millbeck_sql::syntax::ast::{Statement, StatementKind};
use millbeck_sql::{Listener, Notice, RowSink, SqlError, syntax};
use serde::Deserialize;
use serde_json::json;

use super::cells::{cells, column};
use crate::app::{App, blocking};
use crate::error::{ApiError, Result};
use crate::guard::Caller;
use crate::outlet::{self, Outlet};
use crate::request::{JsonBody, may_run};
use crate::secrets;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Draft {
    sql: String,
    #[serde(default)]
    from_start: bool,
}

impl Draft {
    fn checked(&self, client: &mut Client) -> Result<Vec<Statement>, Vec<SqlError>> {
        let statements = client.parse(&self.sql)?;
        client.check(&statements).map(|()| statements)
    }

    fn problem(&self, error: &SqlError) -> serde_json::Value {
        let place = |offset| Some(self.sql.get(..offset)?.encode_utf16().count());
        let hints: Vec<_> = error.label().into_iter().chain(error.help()).collect();
        json!({
            "message": secrets::hide_quotations(error.message(), &self.sql),
            "hint": (!hints.is_empty()).then(|| hints.join("; ")),
            "start": error.span().and_then(|span| place(span.start)),
            "end": error.span().and_then(|span| place(span.end)),
        })
    }
}

pub(super) async fn vocabulary(State(app): State<Arc<App>>) -> Result<Json<serde_json::Value>> {
    let functions = app.service()?.functions();
    let functions = functions
        .functions()
        .map(|it| json!({ "name": it.name(), "signature": it.signatures().first() }));
    Ok(Json(
        json!({ "keywords": syntax::keywords(), "functions": functions.collect::<Vec<_>>() }),
    ))
}

pub(super) async fn check(
    State(app): State<Arc<App>>,
    JsonBody(draft): JsonBody<Draft>,
) -> Result<Json<serde_json::Value>> {
    blocking(move || {
        let errors = draft
            .checked(&mut app.service()?.client())
            .err()
            .unwrap_or_default();
        Ok(Json(
            errors.iter().map(|error| draft.problem(error)).collect(),
        ))
    })
    .await
}

pub(super) async fn run(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    JsonBody(draft): JsonBody<Draft>,
) -> Result<Response> {
    let shared = Arc::clone(&app);
    let chunks = outlet::open(&app, move |outlet| {
        outlet.keeps_alive = true;
        let mut run = Run {
            client: shared.service()?.client(),
            events: Events {
                outlet,
                columns: Vec::new(),
                identity: None,
            },
            app: &shared,
            caller,
        };
        for error in run.script(&draft).err().unwrap_or_default() {
            run.events
                .send(&json!({ "event": "problem", "problem": draft.problem(&error) }));
        }
        Ok(())
    });
    Ok(outlet::reply("application/x-ndjson", chunks.await?))
}

struct Run<'a> {
    client: Client,
    events: Events<'a>,
    app: &'a App,
    caller: Caller,
}

impl Run<'_> {
    fn script(&mut self, draft: &Draft) -> Result<(), Vec<SqlError>> {
        if draft.from_start {
            self.client.set("auto.offset.reset", "earliest")?;
        }
        let statements = draft.checked(&mut self.client)?;
        for statement in &statements {
            may_run(statement, self.app, &self.caller)
                .map_err(|error| refused(error, statement))?;
        }
        for statement in &statements {
            let ran = self.statement(statement);
            ran.map_err(|errors| {
                errors
                    .into_iter()
                    .map(|error| error.or_at(statement.span))
                    .collect::<Vec<_>>()
            })?;
            self.events.flush().map_err(SqlError::runtime)?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Vec<SqlError>> {
        match &statement.kind {
            StatementKind::Select(_) | StatementKind::SelectConstants(_) => {
                return self.select(statement);
            }
            StatementKind::Print(_) => {
                let error = SqlError::mistake("the console does not run PRINT", statement.span);
                return Err(error
                    .with_help("a stream's page shows its newest records")
                    .into());
            }
            StatementKind::Connector(connector) => {
                let entity = self
                    .app
                    .connect()
                    .and_then(|connect| connect.execute(connector));
                self.events.note(&format!(
                    "{:#}",
                    entity.map_err(|error| refused(error, statement))?
                ));
                return Ok(());
            }
            _ => {}
        }
        match self
            .client
            .execute(statement, &mut self.events)
            .inspect(|done| self.caller.log(done))?
        {
            Done::Changed(change) => self.events.note(&change.message),
            Done::Skipped(message) => self.events.note(&message),
            Done::EndedPush(id) => self.events.note(&format!("{id} has been ended.")),
            Done::Quietly if let StatementKind::InsertValues(rows) = &statement.kind => {
                self.events.note(if rows.is_deletion {
                    "Deleted."
                } else {
                    "Inserted."
                })
            }
            Done::Quietly => {}
            Done::Answered(answer) => {
                for table in answer.tables() {
                    self.events.begin(&table.columns, &[], None, false);
                    table
                        .rows
                        .iter()
                        .try_for_each(|row| self.events.row(row))
                        .map_err(SqlError::runtime)?;
                }
            }
        }
        Ok(())
    }

    fn select(&mut self, statement: &Statement) -> Result<(), Vec<SqlError>> {
        let _slot = self
            .app
            .slot_for(statement)
            .map_err(|error| refused(error, statement))?;
        let query = self.client.query(statement)?;
        let header = query.header();
        self.events.outlet.cancel = query.cancel();
        self.events.begin(
            &header.columns,
            &header.is_key,
            header.identity.clone(),
            header.kind == QueryKind::Push,
        );
        if query.run(&mut self.events)? == Ending::Cancelled {
            self.events.note("The query has been terminated.");
        }
        Ok(())
    }
}

fn refused(error: ApiError, statement: &Statement) -> SqlError {
    SqlError::mistake(error.message, statement.span)
}

struct Events<'a> {
    outlet: &'a mut Outlet,
    /// Those of the result that is being sent.
    columns: Vec<Field>,
    /// The columns that tell a table's rows apart.
    identity: Option<Vec<usize>>,
}

impl Events<'_> {
    fn send(&mut self, event: &serde_json::Value) {
        writeln!(self.outlet.buffer, "{event}").expect("a vector takes any bytes");
    }

    fn note(&mut self, message: &str) {
        self.send(&json!({ "event": "note", "message": message }));
    }

    fn begin(
        &mut self,
        columns: &[Field],
        is_key: &[bool],
        identity: Option<Vec<usize>>,
        is_live: bool,
    ) {
        // A window's bounds are milliseconds, which nobody can read.
        let shown = |field: &Field| match field.name.as_str() {
            "WINDOWSTART" | "WINDOWEND" | "ROWTIME" if field.sql_type == SqlType::BigInt => {
                Field::new(&field.name, SqlType::Timestamp)
            }
            _ => field.clone(),
        };
        (self.columns, self.identity) = (columns.iter().map(shown).collect(), identity);
        let role = |index| {
            if is_key.get(index) == Some(&true) {
                "key"
            } else {
                "value"
            }
        };
        let columns: Vec<_> = self
            .columns
            .iter()
            .enumerate()
            .map(|(index, field)| column(field, role(index)))
            .collect();
        let is_table = self.identity.is_some() || is_key.contains(&true);
        self.send(&json!({ "event": "columns", "columns": columns, "isTable": is_table, "isLive": is_live }));
    }

    fn write(&mut self, values: &[Value], is_deletion: bool) -> io::Result<()> {
        let shown = |(value, column): (&Value, &Field)| match (value, &column.sql_type) {
            (Value::BigInt(ms), SqlType::Timestamp) => Value::Timestamp(*ms),
            _ => value.clone(),
        };
        let cells = cells(
            &values
                .iter()
                .zip(&self.columns)
                .map(shown)
                .collect::<Vec<_>>(),
            &self.columns,
        )?;
        let key = |identity: &Vec<usize>| {
            json!(
                identity
                    .iter()
                    .map(|index| &cells[*index])
                    .collect::<Vec<_>>()
            )
            .to_string()
        };
        match self.identity.as_ref().map(key) {
            Some(key) if is_deletion => self.send(&json!({ "event": "deletion", "key": key })),
            key => self.send(&json!({ "event": "row", "cells": cells, "key": key })),
        }
        self.outlet.flush_if_full()
    }
}

impl RowSink for Events<'_> {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        self.write(values, false)
    }

    fn deletion(&mut self, values: &[Value]) -> io::Result<()> {
        self.write(values, true)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.outlet.flush()
    }
}

impl Listener for Events<'_> {
    fn notice(&mut self, notice: Notice) {
        self.note(notice.text());
    }
}
