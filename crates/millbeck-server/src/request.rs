//! From a request's body to a client of the service, and from the service's errors to a reply.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use futures_util::StreamExt;
use millbeck_sql::service::Client;
use millbeck_sql::syntax::ast::{Connector, Statement, StatementKind};
use millbeck_sql::{ErrorKind, SqlError};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::app::App;
use crate::error::{ApiError, Code, Result};
use crate::guard::Caller;
use crate::secrets;

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);

/// A body in JSON, whatever its `Content-Type` says. An empty one is `{}`.
pub(crate) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let (limit, mut body) = (app.config.limits.request_bytes, Vec::new());
        let mut chunks = request.into_body().into_data_stream();
        let read = async {
            while let Some(chunk) = chunks.next().await {
                body.extend(received(chunk)?);
                if body.len() > limit {
                    return Err(too_large("the request", limit));
                }
            }
            Ok(())
        };
        let timed = tokio::time::timeout(BODY_TIMEOUT, read).await;
        timed
            .map_err(|_| Code::TimedOut.because("the request's body did not arrive in time"))??;
        parse_json(if body.is_empty() { b"{}" } else { &body }).map(Self)
    }
}

pub(crate) fn received(chunk: Result<Bytes, axum::Error>) -> Result<Bytes> {
    chunk.map_err(|cause| {
        Code::BadRequest.because(format_args!("the request was cut short: {cause}"))
    })
}

pub(crate) fn too_large(what: &str, limit: usize) -> ApiError {
    Code::TooLarge.because(format_args!(
        "{what} has more than {limit} bytes, which is the limit that millbeck.max.request.bytes sets"
    ))
}

pub(crate) fn parse_json<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|cause| {
        Code::BadRequest.because(format_args!("the request's JSON cannot be used: {cause}"))
    })
}

/// The body of `/ksql` and `/query`, and under other names that of `/query-stream`.
#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SqlRequest {
    #[serde(alias = "ksql")]
    pub sql: String,
    #[serde(alias = "streamsProperties")]
    pub properties: Option<BTreeMap<String, Value>>,
    pub session_variables: Option<BTreeMap<String, Value>>,
    pub command_sequence_number: Option<i64>,
}

impl SqlRequest {
    /// A client with this request's settings and variables. It may block.
    pub(crate) fn client(&self, app: &App) -> Result<Client> {
        let service = app.service()?;
        if let Some(number) = self.command_sequence_number
            && !service.wait_for_change(number, CATCH_UP_TIMEOUT)
        {
            let message = format!("this server has not seen command number {number}");
            return Err(Code::NotCaughtUp.because(message));
        }
        let mut client = service.client();
        for (name, text) in texts(&self.properties) {
            may_set(app, name)?;
            let refuse = |error: SqlError| Code::BadRequest.because(one_line(&error));
            client.set(name, &text).map_err(refuse)?;
        }
        for (name, text) in texts(&self.session_variables) {
            client.define(name, &text);
        }
        Ok(client)
    }

    /// Its statements, if all are well formed and the caller may run them.
    pub(crate) fn statements(
        &self,
        client: &mut Client,
        app: &App,
        caller: &Caller,
    ) -> Result<Vec<Statement>> {
        let statements = client
            .parse(&self.sql)
            .map_err(|errors| self.refusal(&errors, None))?;
        statements
            .iter()
            .try_for_each(|statement| may_run(statement, app, caller))?;
        Ok(statements)
    }

    /// A statement as it was written, but for its secrets.
    pub(crate) fn text_of(&self, statement: &Statement) -> String {
        let text = &self.sql[statement.span.start..statement.span.end];
        format!("{};", secrets::hide_in_sql(text))
    }

    pub(crate) fn refusal(&self, errors: &[SqlError], statement: Option<&Statement>) -> ApiError {
        let is_ours = errors
            .iter()
            .any(|error| error.kind() == ErrorKind::Runtime);
        let code = match statement.map(|statement| &statement.kind) {
            Some(StatementKind::Await(_)) if is_ours => Code::AssertionFailed,
            _ if is_ours => Code::Internal,
            _ => Code::BadStatement,
        };
        let lines: Vec<String> = errors.iter().map(|error| self.placed(error)).collect();
        let text = statement.map_or_else(
            || secrets::hide_in_sql(&self.sql),
            |statement| self.text_of(statement),
        );
        code.because(secrets::hide_quotations(&lines.join("\n"), &self.sql))
            .in_statement(&text, Vec::new())
    }

    fn placed(&self, error: &SqlError) -> String {
        let Some(before) = error.span().and_then(|span| self.sql.get(..span.start)) else {
            return one_line(error);
        };
        let line = before.matches('\n').count() + 1;
        let column = before
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .chars()
            .count()
            + 1;
        format!("line {line}:{column}: {}", one_line(error))
    }
}

pub(crate) fn one_line(error: &SqlError) -> String {
    let parts = [Some(error.message()), error.label(), error.help()];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

fn texts(members: &Option<BTreeMap<String, Value>>) -> impl Iterator<Item = (&String, String)> {
    members
        .iter()
        .flatten()
        .filter_map(|(name, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((name, text.clone())),
            other => Some((name, other.to_string())),
        })
}

pub(crate) fn may_set(app: &App, name: &str) -> Result<()> {
    fn plain(name: &str) -> &str {
        name.strip_prefix("ksql.streams.").unwrap_or(name)
    }
    if app
        .config
        .fixed_settings
        .iter()
        .any(|fixed| plain(fixed) == plain(name))
    {
        return Err(
            Code::BadRequest.because(format_args!("this server lets no request set {name}"))
        );
    }
    Ok(())
}

pub(crate) fn may_run(statement: &Statement, app: &App, caller: &Caller) -> Result<()> {
    match &statement.kind {
        StatementKind::Set { name, .. } => may_set(app, &name.value),
        StatementKind::Select(_)
        | StatementKind::SelectConstants(_)
        | StatementKind::Print(_)
        | StatementKind::Inspect(_)
        | StatementKind::Await(_)
        | StatementKind::Define
        | StatementKind::Connector(
            Connector::Describe(_) | Connector::List(_) | Connector::Plugins,
        ) => Ok(()),
        _ => caller.must_be_writer(),
    }
}

/// Whether its result is a stream of rows or records.
pub(crate) fn is_query(statement: &Statement) -> bool {
    matches!(
        statement.kind,
        StatementKind::Select(_) | StatementKind::SelectConstants(_) | StatementKind::Print(_)
    )
}
