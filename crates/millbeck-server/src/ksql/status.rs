//! The routes that tell about the server and its cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use millbeck::log::{Clock, SystemClock};
use millbeck::{Holder, Location};
use millbeck_sql::EngineOptions;
use millbeck_sql::service::Service;
use serde_json::{Map, Value, json};

use super::PROTOCOL_VERSION;
use super::statements::command_status;
use crate::app::{App, host_of};
use crate::error::{Code, Result};
use crate::request::may_set;

type Reply = Result<Json<Value>>;

pub(crate) async fn info(State(app): State<Arc<App>>) -> Reply {
    let service = app.service()?;
    Ok(Json(json!({ "KsqlServerInfo": {
        "version": PROTOCOL_VERSION,
        "millbeckVersion": env!("CARGO_PKG_VERSION"),
        "kafkaClusterId": cluster_id(service),
        "ksqlServiceId": service.id(),
        "serverStatus": if service.catalog_faults().is_empty() { "RUNNING" } else { "DEGRADED" },
    }})))
}

fn cluster_id(service: &Service) -> String {
    service
        .log()
        .cluster_id()
        .unwrap_or_else(|| "embedded".to_owned())
}

pub(crate) async fn metadata_id(State(app): State<Arc<App>>) -> Reply {
    let service = app.service()?;
    let clusters = json!({ "kafka-cluster": cluster_id(service), "ksql-cluster": service.id() });
    Ok(Json(
        json!({ "id": "", "scope": { "path": [], "clusters": clusters } }),
    ))
}

pub(crate) async fn metadata(app: State<Arc<App>>) -> Reply {
    Ok(Json(
        json!({ "version": PROTOCOL_VERSION, "clusterId": metadata_id(app).await?.0 }),
    ))
}

pub(crate) async fn commands(State(app): State<Arc<App>>) -> Reply {
    let changes = app.service()?.changes().into_iter();
    let statuses: Map<_, _> = changes
        .map(|change| (change.id, json!("SUCCESS")))
        .collect();
    Ok(Json(json!({ "commandStatuses": statuses })))
}

pub(crate) async fn command(State(app): State<Arc<App>>, Path(id): Path<String>) -> Reply {
    let changes = app.service()?.changes();
    let found = changes
        .iter()
        .find(|change| change.id.replace('`', "") == id.replace('`', ""));
    Ok(Json(command_status(found.ok_or_else(|| {
        Code::NotFound.because("Command not found")
    })?)))
}

pub(crate) async fn is_valid_property(
    State(app): State<Arc<App>>,
    Path(name): Path<String>,
) -> Reply {
    if !EngineOptions::has_setting(&name) {
        return Err(Code::BadRequest.because(format_args!(
            "there is no setting {name} that a request can set"
        )));
    }
    may_set(&app, &name).map(|()| Json(json!(true)))
}

/// The servers that hold a part of some table, as the queries' groups know them.
pub(crate) async fn cluster(State(app): State<Arc<App>>) -> Reply {
    let (service, now_ms) = (app.service()?, SystemClock.now_ms());
    let blank = || {
        let lags = json!({ "updateTimeMs": now_ms, "stateStoreLags": {} });
        json!({ "hostAlive": true, "lastStatusUpdateMs": now_ms, "activeStandbyPerQuery": {}, "hostStoreLags": lags })
    };
    let mut hosts = BTreeMap::from([(app.host().to_owned(), blank())]);
    for status in service.queries() {
        let (id, table) = (&status.query.id, &status.query.sink);
        for Location {
            partition,
            active,
            standbys,
            ..
        } in service.locate(id)
        {
            let copies = active
                .iter()
                .map(|it| ("active", it))
                .chain(standbys.iter().map(|it| ("standBy", it)));
            for (role, Holder { server, lag, .. }) in copies {
                let host = hosts
                    .entry(server.as_deref().map_or(app.host(), host_of).to_owned())
                    .or_insert_with(blank);
                let held = &mut host["activeStandbyPerQuery"][id];
                if held.is_null() {
                    *held = json!({ "activeStores": [], "activePartitions": [], "standByStores": [], "standByPartitions": [] });
                }
                held[format!("{role}Stores")] = json!([table.name]);
                if let Some(partitions) = held[format!("{role}Partitions")].as_array_mut() {
                    partitions.push(json!({ "topic": table.topic, "partition": partition }));
                }
                host["hostStoreLags"]["stateStoreLags"][&table.name]["lagByPartition"]
                    [partition.to_string()] = json!({ "offsetLag": lag });
            }
        }
    }
    Ok(Json(json!({ "clusterStatus": hosts })))
}
