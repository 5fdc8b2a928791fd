//! `CREATE OR REPLACE` and `ALTER`.
//!
//! The topic keeps its old records, and running queries their old view of it. So a source may only
//! gain columns at its end, and a query must be able to go on with the state that it has.

use std::sync::Arc;

use millbeck_formats::Field;

use super::declare::check_not_pseudo;
use super::lifetime::may_change;
use super::{Checked, PersistentQuery, Plan, Planner};
use crate::SqlError;
use crate::catalog::{DeclaredColumn, Source};
use crate::syntax::ast::{Alter, ColumnRole, Create, CreateBody, Ident};
use crate::syntax::quote_name;

impl Planner<'_> {
    pub(super) fn replace(&self, create: &Create, old: &Source) -> Checked<Plan> {
        let name = &create.name;
        let refuse = |reason: String| {
            let (kind, message) = (
                old.kind.keyword(),
                format!("{name} cannot be replaced: {reason}"),
            );
            SqlError::mistake(message, name.span).with_help(format!(
                "to start afresh, DROP {kind} {name} and create it again"
            ))
        };
        let creator = self.catalog.creator(&old.name);
        let mut writers = self.catalog.writers(&old.topic);
        let inserter = writers.find(|query| !query.creates_sink && query.sink.name == old.name);
        let reason = match (&create.body, creator, inserter) {
            _ if old.read_only => Some("it was declared with SOURCE".to_owned()),
            _ if old.kind != create.kind.value => Some(format!("it is a {}", old.kind)),
            (CreateBody::File(_), ..) => Some("a file's rows are added with COPY".to_owned()),
            (CreateBody::Columns(_), Some(query), _) => Some(format!(
                "the query {} makes it, so it needs AS SELECT",
                query.id
            )),
            (CreateBody::Query(_), _, Some(query)) => {
                Some(format!("the query {} inserts into it", query.id))
            }
            _ => None,
        };
        reason.map_or(Ok(()), |reason| Err(refuse(reason)))?;
        let mut plan = self.create_anew(create)?;
        if let Some(new) = plan.new_source() {
            check_growth(old, new).map_err(refuse)?;
        }
        if let (Plan::Start(query), Some(creator)) = (&mut plan, creator) {
            query.plan.check_upgrade(&creator.plan).map_err(refuse)?;
            let query: &mut PersistentQuery = Arc::get_mut(query).expect("it has just been made");
            query.id.clone_from(&creator.id);
        }
        Ok(plan)
    }

    pub(super) fn alter(&self, alter: &Alter) -> Checked<Plan> {
        let name = &alter.name;
        let mut source = Source::clone(self.source_of_kind(name, &alter.kind)?);
        let refuse = |reason: &str| {
            SqlError::mistake(format!("{name} cannot be altered: {reason}"), name.span)
        };
        if source.read_only {
            return Err(refuse("it was declared with SOURCE").into());
        } else if let Some(query) = self.catalog.creator(&source.name) {
            let error = refuse(&format!("the query {} makes it", query.id));
            let help = "select the new columns in CREATE OR REPLACE ... AS SELECT";
            return Err(error.with_help(help).into());
        } else if is_bare(&source) {
            return Err(refuse(BARE).into());
        }
        for column in &alter.columns {
            check_new_column(&column.name, &source)?;
            if column.role != ColumnRole::Value {
                return Err(SqlError::mistake("ALTER adds only value columns", column.span).into());
            }
            let field = Field::new(column.name.name.clone(), column.sql_type.clone());
            source.value.columns.push(field);
            let checked = source.value.check();
            checked.map_err(|error| SqlError::mistake(error.to_string(), column.span))?;
        }
        Ok(Plan::Alter(Arc::new(source)))
    }
}

const BARE: &str = "its value is one bare column, with no room for another";

fn is_bare(source: &Source) -> bool {
    let mut properties = source.properties().into_iter();
    properties.any(|(name, value)| name == "WRAP_SINGLE_VALUE" && value.as_deref() == Some("false"))
}

fn check_new_column(name: &Ident, source: &Source) -> Result<(), SqlError> {
    check_not_pseudo(name)?;
    if source.column(&name.name).is_some() {
        let message = format!("{} already has a column {name}", quote_name(&source.name));
        return Err(SqlError::mistake(message, name.span));
    }
    Ok(())
}

/// Whether `new` can read all that was written as `old`.
fn check_growth(old: &Source, new: &Source) -> Result<(), String> {
    let grows = new.value.columns.len() > old.value.columns.len();
    if grows && is_bare(old) {
        return Err(BARE.to_owned());
    }
    let list = |columns: &[DeclaredColumn]| match columns {
        [] => "nothing".to_owned(),
        _ => columns
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", "),
    };
    let [(old_keys, old_values, old_headers), (keys, values, headers)] = [old, new].map(|source| {
        let mut keys = source.declared_columns();
        let mut values = keys.split_off(source.key.columns.len());
        let headers = values.split_off(source.value.columns.len());
        (keys, values, headers)
    });
    if keys != old_keys {
        return Err(format!(
            "its key would change from {} to {}",
            list(&old_keys),
            list(&keys)
        ));
    }
    for (old, new) in [(old_values, values), (old_headers, headers)] {
        let mut columns = old.iter().enumerate();
        if let Some((index, column)) = columns.find(|(index, it)| new.get(*index) != Some(it)) {
            return Err(match new.get(index) {
                Some(other) => format!(
                    "{other} would take the place of {column}, and columns can only be added at the end"
                ),
                None => format!("it would lose the column {column}"),
            });
        }
    }
    let shown = |value: Option<String>| value.map_or("none".to_owned(), |text| format!("'{text}'"));
    for ((name, before), (_, after)) in old.properties().into_iter().zip(new.properties()) {
        if may_change(name, before.as_deref(), after.as_deref()) {
            continue;
        }
        if before != after && !(grows && name == "WRAP_SINGLE_VALUE") {
            return Err(format!(
                "its {name} would change from {} to {}",
                shown(before),
                shown(after)
            ));
        }
    }
    Ok(())
}
