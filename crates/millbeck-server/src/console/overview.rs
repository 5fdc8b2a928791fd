//! The catalogue and its figures.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::{Extension, Json};
use millbeck::StoreMetrics;
use millbeck_sql::catalog::{Catalog, DeclaredColumn, KeyWindow, Source};
use millbeck_sql::service::{Phase, QueryStatus, Service};
use millbeck_sql::syntax::ast::ColumnRole;
use millbeck_sql::syntax::{self, quote_name};
use serde::Deserialize;
use serde_json::{Value, json};

use super::cells::{cells, column};
use crate::app::{App, blocking};
use crate::error::{Code, Result};
use crate::guard::{Caller, Role};
use crate::request::one_line;

const NEWEST_RECORDS: usize = 50;

pub(super) async fn all(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Value>> {
    blocking(move || {
        let service = app.service()?;
        let catalog = service.catalog();
        let sources = catalog.sources().map(|source| (source, service.records_written(source)));
        // The processing log is always declared, and of no interest until it is used.
        let sources = sources.filter(|(source, records)| {
            !Service::is_processing_log(source) || *records > 0 || catalog.readers(&source.name).next().is_some()
        });
        Ok(Json(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "log": if service.log().is_remote() { "Kafka" } else { "embedded log" },
            "isReadOnly": caller.role == Role::Reader,
            "sources": sources.map(|(it, records)| source(it, records, &catalog)).collect::<Value>(),
            "queries": service.queries().iter().map(|status| summary(status, &catalog)).collect::<Value>(),
        })))
    })
    .await
}

fn source(source: &Source, records: u64, catalog: &Catalog) -> Value {
    let declared = |DeclaredColumn { field, role }: &DeclaredColumn| match role {
        ColumnRole::Value => column(field, "value"),
        ColumnRole::Key | ColumnRole::PrimaryKey => column(field, "key"),
        ColumnRole::Header(_) => column(field, "header"),
    };
    json!({
        "name": source.name,
        "quotedName": quote_name(&source.name),
        "kind": source.kind.keyword(),
        "topic": source.topic,
        "keyFormat": source.key.format.to_string(),
        "valueFormat": source.value.format.to_string(),
        "window": source.window.map(KeyWindow::type_name),
        "timestamp": source.time_column_name(),
        "partitions": source.partitions,
        "records": records,
        "columns": source.declared_columns().iter().map(declared).collect::<Value>(),
        "statement": syntax::in_lines(catalog.source_text(&source.name)),
    })
}

fn summary(
    QueryStatus {
        query,
        phase,
        metrics,
        ..
    }: &QueryStatus,
    catalog: &Catalog,
) -> Value {
    let state = match phase {
        Phase::Starting => "STARTING",
        Phase::Restoring => "RESTORING",
        Phase::Running => "RUNNING",
        Phase::Paused => "PAUSED",
        Phase::Failed => "ERROR",
    };
    let mut sources: Vec<_> = query.plan.sources().map(|source| &source.name).collect();
    sources.dedup();
    json!({
        "id": query.id,
        "sql": syntax::in_lines(catalog.query_text(&query.id)),
        "state": state,
        "sources": sources,
        "sink": query.writes().then_some(&query.sink.name),
        "recordsIn": metrics.records_in,
        "recordsOut": metrics.records_out,
        "lag": metrics.lag.values().sum::<u64>(),
        "dropped": metrics.dropped.values().sum::<u64>(),
    })
}

#[derive(Deserialize)]
pub(super) struct Named {
    #[serde(alias = "source")]
    id: String,
}

pub(super) async fn query(
    State(app): State<Arc<App>>,
    Query(Named { id }): Query<Named>,
) -> Result<Json<Value>> {
    let service = app.service()?;
    let status = service
        .queries()
        .into_iter()
        .find(|status| status.query.id == id);
    let status =
        status.ok_or_else(|| Code::NotFound.because(format_args!("There is no query {id}.")))?;
    let (plan, metrics) = (&status.query.plan, &status.metrics);
    let times = metrics.stream_time.iter().map(|(task, time)| {
        let (next_close, held_by) = (plan.next_close(*time), metrics.time_held_by.get(task));
        json!({ "task": task.to_string(), "streamTime": time, "nextClose": next_close, "heldBy": held_by })
    });
    // A window is in the last part of its query, after any shuffle.
    let last = metrics
        .stream_time
        .keys()
        .map(|task| task.subtopology)
        .max();
    let times = times
        .zip(metrics.stream_time.keys())
        .filter(|(_, task)| Some(task.subtopology) == last);
    let drops = metrics
        .dropped
        .iter()
        .map(|(reason, count)| json!({ "reason": reason.to_string(), "count": count }));
    let errors = status
        .errors
        .iter()
        .map(|error| json!({ "at": error.at_ms, "message": error.message }));
    let mut detail = summary(&status, &service.catalog());
    for (name, value) in [
        ("plan", json!(plan.explain())),
        (
            "window",
            json!(
                plan.window_text()
                    .map(|text| json!({ "text": text, "isFinal": plan.is_final() }))
            ),
        ),
        ("times", times.map(|(time, _)| time).collect()),
        ("stores", stores(&metrics.stores)),
        ("drops", drops.collect()),
        ("firstSkipped", json!(metrics.first_skipped)),
        (
            "warnings",
            metrics.warnings.iter().map(ToString::to_string).collect(),
        ),
        ("errors", errors.collect()),
        ("retryAt", json!(status.retry_at_ms)),
    ] {
        detail[name] = value;
    }
    Ok(Json(detail))
}

/// Each store's figures, summed over its partitions.
fn stores(partitions: &BTreeMap<(String, u32), StoreMetrics>) -> Value {
    let all: Vec<_> = partitions.iter().collect();
    let store = |parts: &[(&(String, u32), &StoreMetrics)]| {
        let sum = |figure: fn(&StoreMetrics) -> u64| {
            parts.iter().map(|(_, part)| figure(part)).sum::<u64>()
        };
        json!({
            "name": parts[0].0.0,
            "keys": sum(|it| it.keys),
            "memoryBytes": sum(|it| it.cache_bytes),
            "diskBytes": sum(|it| it.disk_bytes),
            "restored": sum(|it| it.records_restored),
            "toRestore": sum(|it| it.restore_remaining),
        })
    };
    all.chunk_by(|a, b| a.0.0 == b.0.0).map(store).collect()
}

pub(super) async fn newest_records(
    State(app): State<Arc<App>>,
    Query(Named { id }): Query<Named>,
) -> Result<Json<Value>> {
    blocking(move || {
        let _slot = app.pull_slot()?;
        let sample = app.service()?.newest(&id, NEWEST_RECORDS);
        let sample = sample.map_err(|error| Code::BadRequest.because(one_line(&error)))?;
        let rows = sample.records.iter().map(|record| {
            let cells = cells(&record.values, &sample.columns).map_err(|cause| Code::Internal.because(cause))?;
            Ok(json!({ "cells": cells, "isDeletion": record.is_deletion, "error": record.fault }))
        });
        let columns = sample.columns.iter().map(|field| column(field, "value"));
        Ok(Json(json!({ "columns": columns.collect::<Value>(), "rows": rows.collect::<Result<Value>>()? })))
    })
    .await
}
