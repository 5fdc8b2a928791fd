//! What a case asserts about the catalogue once it has run.

use std::collections::BTreeMap;

use millbeck_formats::Field;
use millbeck_sql::catalog::{Catalog, DeclaredColumn, KeyWindow, Source};
use millbeck_sql::syntax::ast::{ColumnRole, Create, CreateBody, StatementKind};
use millbeck_sql::syntax::{self, Variables};

use super::codecs::Side;
use super::json::Json;
use super::records::same;
use super::schemas::{self, Schemas};
use crate::suite::Result;

/// The only pattern that the suite forbids.
const REPARTITION_TOPICS: &str = ".*-repartition";
/// How the names of ksqlDB's own repartition and changelog topics begin.
const INTERNAL_PREFIX: &str = "_confluent";

pub(super) fn check(post: &Json, catalog: &Catalog, schemas: &Schemas) -> Result<()> {
    for expected in post.get("sources").items() {
        let name = expected.get("name").text();
        let source = catalog.source(&name);
        let source = source.ok_or_else(|| format!("there is no source {name}"))?;
        check_source(expected, source).map_err(|cause| format!("source {name}: {cause}"))?;
    }
    match post.get("topics").get("blacklist").as_str() {
        None => {}
        Some(REPARTITION_TOPICS) => {
            if let Some(query) = catalog.queries().iter().find(|query| query.plan.shuffles()) {
                return Err(format!("{} shuffles", query.id).into());
            }
        }
        Some(other) => return Err(format!("the runner cannot judge the blacklist {other}").into()),
    }
    for expected in post.get("topics").get("topics").items() {
        let name = expected.get("name").text();
        if name.starts_with(INTERNAL_PREFIX) {
            continue;
        }
        let source = catalog.sources().find(|source| source.topic == name);
        let source = source.ok_or_else(|| format!("the topic {name} is not in use"))?;
        for side in Side::both(source) {
            check_topic(expected, side, schemas)
                .map_err(|cause| format!("the {} of topic {name}: {cause}", side.name()))?;
        }
    }
    Ok(())
}

fn check_source(expected: &Json, source: &Source) -> Result<()> {
    same_word("type", source.kind.keyword(), expected.get("type"))?;
    if let Some(schema) = expected.get("schema").as_str() {
        same("schema", &columns_of(source), &parse_columns(schema)?)?;
    }
    let key_format = expected.get("keyFormat");
    if !key_format.is_null() {
        same_word(
            "key format",
            &source.key.format.to_string(),
            key_format.get("format"),
        )?;
        let kind = source.window.map(KeyWindow::type_name);
        let size_ms = source.window.and_then(KeyWindow::size_ms);
        same("window type", &kind, &key_format.get("windowType").as_str())?;
        same(
            "window size",
            &size_ms,
            &key_format.get("windowSize").as_i64(),
        )?;
    }
    same_word(
        "value format",
        &source.value.format.to_string(),
        expected.get("valueFormat"),
    )?;
    for side in Side::both(source) {
        let features = expected.get(&format!("{}Features", side.name()));
        if !features.is_null() {
            check_features(features, side)?;
        }
    }
    same_word(
        "isSource",
        &source.read_only.to_string(),
        expected.get("isSource"),
    )
}

fn check_topic(expected: &Json, side: Side<'_>, schemas: &Schemas) -> Result<()> {
    let format = expected.get(&format!("{}Format", side.name()));
    same_word(
        "format",
        &side.part().format.to_string(),
        format.get("format"),
    )?;
    let properties = format.get("properties").members().iter();
    same::<BTreeMap<_, _>>(
        "properties",
        &schemas::properties(side).into_iter().collect(),
        &properties
            .map(|(name, value)| (name.clone(), value.text()))
            .collect(),
    )?;
    check_features(format.get("features"), side)?;
    match expected.get(&format!("{}Schema", side.name())) {
        Json::Null => Ok(()),
        schema => schemas.check_latest(side, schema),
    }
}

fn check_features(expected: &Json, side: Side<'_>) -> Result<()> {
    same::<Vec<_>>(
        &format!("{} features", side.name()),
        &schemas::feature(side).into_iter().collect(),
        &expected.items().iter().filter_map(Json::as_str).collect(),
    )
}

/// Case does not count, and nothing is asserted if `expected` is absent.
fn same_word(what: &str, actual: &str, expected: &Json) -> Result<()> {
    if expected.is_null() {
        return Ok(());
    }
    same(
        what,
        &actual.to_uppercase(),
        &expected.text().to_uppercase(),
    )
}

fn columns_of(source: &Source) -> Vec<String> {
    comparable(source.declared_columns())
}

/// The key columns and then the others, as text in which `KEY` and `PRIMARY KEY` are the same.
fn comparable(mut columns: Vec<DeclaredColumn>) -> Vec<String> {
    for column in &mut columns {
        if column.role == ColumnRole::PrimaryKey {
            column.role = ColumnRole::Key;
        }
    }
    columns.sort_by_key(|it| (it.role != ColumnRole::Key, it.role != ColumnRole::Value));
    columns.iter().map(DeclaredColumn::to_string).collect()
}

fn parse_columns(list: &str) -> Result<Vec<String>> {
    let mut parsed = syntax::parse(
        &format!("CREATE STREAM S ({list})"),
        &mut Variables::default(),
    );
    let Some(StatementKind::Create(Create {
        body: CreateBody::Columns(columns),
        ..
    })) = parsed.statements.pop().map(|statement| statement.kind)
    else {
        return Err(format!("cannot parse the expected schema: {:?}", parsed.errors).into());
    };
    let columns = columns.into_iter().map(|column| DeclaredColumn {
        field: Field::new(column.name.name, column.sql_type),
        role: column.role,
    });
    Ok(comparable(columns.collect()))
}
