//! `/query`, `/query-stream` and `/close-query`.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use futures_util::Stream;
use millbeck_sql::syntax::ast::StatementKind;
use serde::Deserialize;

use super::framing::{Accepted, Framing, RowWriter};
use super::print;
use crate::app::App;
use crate::error::{Code, Result};
use crate::guard::Caller;
use crate::outlet::{self, Outlet};
use crate::request::{JsonBody, SqlRequest, is_query};

pub(crate) async fn query(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<SqlRequest>,
) -> Result<Response> {
    let accepted = Accepted::of(&headers).unwrap_or(Accepted::V1);
    let framing = match accepted {
        Accepted::V1 | Accepted::Json => Framing::Frames,
        Accepted::Delimited => Framing::Lines,
        Accepted::Protobuf => Framing::Protobuf,
    };
    let chunks = open(&app, caller, request, framing).await?;
    Ok(outlet::reply(accepted.media_type(), chunks))
}

pub(crate) async fn query_stream(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<SqlRequest>,
) -> Result<Response> {
    let accepted = Accepted::of(&headers).unwrap_or(Accepted::Delimited);
    let framing = match accepted {
        Accepted::V1 => Framing::Frames,
        Accepted::Json => Framing::Array,
        Accepted::Delimited => Framing::Lines,
        Accepted::Protobuf => Framing::Protobuf,
    };
    let chunks = open(&app, caller, request, framing).await?;
    Ok(outlet::reply(accepted.media_type(), chunks))
}

pub(super) async fn open(
    app: &Arc<App>,
    caller: Caller,
    request: SqlRequest,
    framing: Framing,
) -> Result<impl Stream<Item = Bytes> + Send + Unpin + 'static> {
    let shared = Arc::clone(app);
    outlet::open(app, move |outlet| {
        run(&shared, &caller, &request, framing, outlet)
    })
    .await
}

fn run(
    app: &App,
    caller: &Caller,
    request: &SqlRequest,
    framing: Framing,
    outlet: &mut Outlet,
) -> Result<()> {
    let mut client = request.client(app)?;
    let statements = request.statements(&mut client, app, caller)?;
    let statement = match &statements[..] {
        [statement] if is_query(statement) => statement,
        _ => {
            let refusal = Code::BadStatement
                .because("this route takes one SELECT or PRINT; send other statements to /ksql");
            return Err(
                refusal.in_statement(&crate::secrets::hide_in_sql(&request.sql), Vec::new())
            );
        }
    };
    let refusal = |errors: Vec<_>| request.refusal(&errors, Some(statement));
    let _slot = app.slot_for(statement)?;
    if let StatementKind::Print(print) = &statement.kind {
        let records = client.print(print).map_err(|error| refusal(error.into()))?;
        return print::write(records, framing, outlet, |error| refusal(error.into()));
    }
    let query = client.query(statement).map_err(refusal)?;
    outlet.cancel = query.cancel();
    let mut writer = RowWriter::begin(framing, query.header(), outlet)?;
    let outcome = query.run(&mut writer);
    writer.end(outcome.map_err(|error| refusal(error.into())))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Close {
    query_id: String,
}

pub(crate) async fn close(
    State(app): State<Arc<App>>,
    JsonBody(Close { query_id }): JsonBody<Close>,
) -> Result<()> {
    if app.service()?.end_push(&query_id) {
        return Ok(());
    }
    Err(Code::BadRequest.because(format_args!("No query with id {query_id}")))
}
