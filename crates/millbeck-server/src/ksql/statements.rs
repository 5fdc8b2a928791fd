//! `/ksql`: every statement that is not a query.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use millbeck_sql::service::{Change, Client, Done};
use millbeck_sql::syntax::ast::{Await, Resource, Statement, StatementKind};
use millbeck_sql::{Listener, Notice};
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::entities::Describer;
use crate::app::{App, blocking};
use crate::error::{Code, Result};
use crate::guard::Caller;
use crate::request::{JsonBody, SqlRequest, is_query, one_line};

pub(crate) async fn run(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<SqlRequest>,
) -> Result<Json<Vec<Value>>> {
    blocking(move || {
        let mut client = request.client(&app)?;
        let statements = request.statements(&mut client, &app, &caller)?;
        if let Some(query) = statements.iter().find(|statement| is_query(statement)) {
            let refusal =
                Code::QueryOnWrongRoute.because("send SELECT and PRINT to /query or /query-stream");
            return Err(refusal.in_statement(&request.text_of(query), Vec::new()));
        }
        if statements.len() > 1 {
            client.check(&statements).map_err(|errors| {
                let place = errors
                    .first()
                    .and_then(|error| error.span())
                    .map(|span| span.start);
                let at_fault = statements
                    .iter()
                    .rfind(|it| place.is_some_and(|place| it.span.start <= place));
                request.refusal(&errors, at_fault)
            })?;
        }
        let mut entities = Vec::new();
        for statement in &statements {
            let (text, mut warnings) = (request.text_of(statement), Warnings::default());
            let entity = execute(
                statement,
                &mut client,
                &mut warnings,
                (&app, &caller, &request),
            );
            if let Some(mut entity) =
                entity.map_err(|error| error.in_statement(&text, entities.clone()))?
            {
                (entity["statementText"], entity["warnings"]) = (text.into(), warnings.0.into());
                entities.push(entity);
            }
        }
        Ok(Json(entities))
    })
    .await
}

#[derive(Default)]
struct Warnings(Vec<Value>);

impl Listener for Warnings {
    fn notice(&mut self, notice: Notice) {
        if let Notice::Warning(message) = notice {
            self.0.push(json!({ "message": message }));
        }
    }
}

fn execute(
    statement: &Statement,
    client: &mut Client,
    warnings: &mut Warnings,
    (app, caller, request): (&App, &Caller, &SqlRequest),
) -> Result<Option<Value>> {
    match &statement.kind {
        StatementKind::Connector(connector) => return app.connect()?.execute(connector).map(Some),
        StatementKind::Await(Await {
            resource: Resource::Schema { .. },
            ..
        }) if !app.service()?.has_registry() => {
            return Err(Code::NoRegistry
                .because("there is no Schema Registry; set ksql.schema.registry.url"));
        }
        _ => {}
    }
    let done = client
        .execute(statement, warnings)
        .inspect(|done| caller.log(done));
    Ok(Some(
        match done.map_err(|errors| request.refusal(&errors, Some(statement)))? {
            Done::Changed(change) => current_status(&change),
            Done::Skipped(message) => json!({ "@type": "warning_entity", "message": message }),
            Done::Answered(answer) => Describer::new(app)?.entity(&answer)?,
            Done::EndedPush(id) => {
                json!({ "@type": "terminate_query", "queryId": id, "wasTerminated": true })
            }
            Done::Quietly => match &statement.kind {
                StatementKind::Await(awaited) => assertion(awaited),
                _ => return Ok(None),
            },
        },
    ))
}

fn assertion(
    Await {
        resource, exists, ..
    }: &Await,
) -> Value {
    match resource {
        Resource::Topic { name, .. } => {
            json!({ "@type": "assert_topic", "topicName": name.value, "exists": exists })
        }
        Resource::Schema { subject, id } => {
            json!({ "@type": "assert_schema", "subject": subject, "id": id, "exists": exists })
        }
    }
}

fn current_status(change: &Change) -> Value {
    json!({
        "@type": "currentStatus",
        "commandId": change.id,
        "commandStatus": command_status(change),
        "commandSequenceNumber": change.number,
    })
}

pub(super) fn command_status(change: &Change) -> Value {
    json!({ "status": "SUCCESS", "message": change.message, "queryId": change.query })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Termination {
    delete_topic_list: Option<Vec<String>>,
}

pub(crate) async fn terminate_cluster(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    JsonBody(request): JsonBody<Termination>,
) -> Result<Json<Value>> {
    caller.must_be_writer()?;
    let compile = |pattern: &String| {
        let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        whole.map_err(|cause| {
            Code::BadRequest.because(format_args!(
                "{pattern:?} is not a regular expression: {cause}"
            ))
        })
    };
    let patterns: Vec<_> = request
        .delete_topic_list
        .iter()
        .flatten()
        .map(compile)
        .collect::<Result<_>>()?;
    tracing::warn!(user = caller.name, "terminating the cluster");
    blocking(move || {
        let ended = app
            .service()?
            .terminate(&|topic| patterns.iter().any(|pattern| pattern.is_match(topic)));
        let mut entity =
            current_status(&ended.map_err(|error| Code::Internal.because(one_line(&error)))?);
        (entity["statementText"], entity["warnings"]) = (json!("TERMINATE CLUSTER;"), json!([]));
        Ok(Json(json!([entity])))
    })
    .await
}
