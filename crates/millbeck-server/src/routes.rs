//! Every route.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::Redirect;
use axum::routing::{any, get, post};

use crate::app::App;
use crate::guard::{self, Guard};
use crate::{console, ksql, peers, probes, prometheus, registry};

pub(crate) fn all(app: &Arc<App>, guard: Arc<Guard>) -> Router {
    let always = Router::new()
        .route("/chc/live", get(probes::live))
        .route("/chc/ready", get(probes::ready))
        .route("/healthcheck", get(probes::health))
        .route("/metrics", get(prometheus::scrape))
        .route("/info", get(ksql::status::info))
        .route("/", get(async || Redirect::temporary("info")));
    let routes = match app.config.queries_file {
        Some(_) => always,
        None => always
            .merge(interactive())
            .merge(registry::routes())
            .merge(console::routes()),
    };
    routes
        .fallback(async || (StatusCode::NOT_FOUND, "Not Found"))
        .layer(from_fn_with_state(guard, guard::admit))
        .with_state(Arc::clone(app))
}

fn interactive() -> Router<Arc<App>> {
    use ksql::{inserts, queries, statements, status, websocket};
    Router::new()
        .route("/ksql", post(statements::run))
        .route("/ksql/terminate", post(statements::terminate_cluster))
        .route("/query", post(queries::query))
        .route("/query-stream", post(queries::query_stream))
        .route("/close-query", post(queries::close))
        .route("/inserts-stream", post(inserts::stream))
        .route("/ws/query", any(websocket::query))
        .route("/status", get(status::commands))
        .route("/status/{*id}", get(status::command))
        .route("/is_valid_property/{name}", get(status::is_valid_property))
        .route("/v1/metadata", get(status::metadata))
        .route("/v1/metadata/id", get(status::metadata_id))
        .route("/clusterStatus", get(status::cluster))
        .route(peers::PULL_PATH, post(peers::pull))
}
