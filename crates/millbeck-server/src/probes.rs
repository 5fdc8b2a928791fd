//! What orchestrators and load balancers ask.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use millbeck_sql::service::Phase;
use serde_json::{Value, json};

use crate::app::{App, blocking};
use crate::error::{Code, Result};

pub(crate) async fn live() -> Json<Value> {
    Json(json!({}))
}

/// A failed query leaves the server ready, or one bad statement would take every server out of service.
pub(crate) async fn ready(State(app): State<Arc<App>>) -> Result<Json<Value>> {
    let queries = app.service()?.queries();
    let waiting = queries.iter().filter(|status| {
        status.is_new && matches!(status.phase, Phase::Starting | Phase::Restoring)
    });
    match waiting.count() {
        0 => Ok(Json(json!({}))),
        count => Err(Code::Starting.because(format_args!(
            "queries that are still restoring their state: {count}"
        ))),
    }
}

pub(crate) async fn health(State(app): State<Arc<App>>) -> Result<Json<Value>> {
    blocking(move || {
        let service = app.service();
        let state = match &service {
            Ok(_) => "READY",
            Err(error) if error.code == Code::Starting => "INITIALIZING",
            Err(_) => "TERMINATING",
        };
        let has_log = service
            .as_ref()
            .is_ok_and(|service| service.reaches_log() && !service.log().is_poisoned());
        let follows = service
            .as_ref()
            .is_ok_and(|service| service.catalog_faults().is_empty());
        Ok(Json(json!({
            "isHealthy": has_log && follows,
            "details": {
                "metastore": { "isHealthy": service.is_ok() },
                "kafka": { "isHealthy": has_log },
                "commandRunner": { "isHealthy": follows },
            },
            "serverState": state,
        })))
    })
    .await
}
