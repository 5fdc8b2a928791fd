//! Planning against the catalogue and the settings as they stand, or as they stood.

use std::cell::RefCell;
use std::collections::BTreeMap;

use millbeck::log::Log;
use millbeck_formats::Field;

use super::EngineOptions;
use super::journal::Entry;
use super::settings::Settings;
use crate::SqlError;
use crate::catalog::Catalog;
use crate::functions::Registry;
use crate::plan::{Plan, Planner};
use crate::syntax::ast::{Create, CreateBody, Statement, StatementKind};
use crate::syntax::{self, Variables};

#[derive(Clone)]
pub(super) struct Session {
    pub catalog: Catalog,
    pub settings: Settings,
    functions: Registry,
}

/// A plan, and the partition counts of the existing topics that went into it.
pub(super) type Planned = (Plan, BTreeMap<String, u32>);

impl Session {
    pub(super) fn new(options: &EngineOptions) -> Self {
        let mut settings = options.settings.clone();
        settings.planner.keeps_windows = !options.follows && !settings.planner.is_strict;
        Self {
            catalog: Catalog::default(),
            settings,
            functions: options.functions.clone(),
        }
    }

    /// `columns` are those of the statement's file, once they have been inferred.
    pub(super) fn plan(
        &self,
        statement: &Statement,
        columns: Option<&[Field]>,
        log: &dyn Log,
    ) -> Result<Planned, Vec<SqlError>> {
        let (found, failure) = (RefCell::new(BTreeMap::new()), RefCell::new(None));
        let partitions = |topic: &str| {
            let info = log
                .topic(topic)
                .map_err(|error| failure.replace(Some(error)))
                .ok()??;
            found.borrow_mut().insert(topic.to_owned(), info.partitions);
            Some(info.partitions)
        };
        let plan = self.plan_with(&self.settings, statement, columns, &partitions);
        match failure.into_inner() {
            Some(error) => Err(SqlError::runtime(error).into()),
            None => Ok((plan?, found.into_inner())),
        }
    }

    /// Plans a statement as it was when `entry` was written.
    pub(super) fn plan_again(
        &self,
        statement: &Statement,
        entry: &Entry,
    ) -> Result<(Plan, Settings), Vec<SqlError>> {
        let settings = self
            .settings
            .as_applied(&entry.settings, entry.keeps_windows)?;
        let columns = entry.columns.as_deref().map(parse_columns).transpose()?;
        let partitions = |topic: &str| entry.found_topics.get(topic).copied();
        let plan = self.plan_with(&settings, statement, columns.as_deref(), &partitions)?;
        Ok((plan, settings))
    }

    fn plan_with(
        &self,
        settings: &Settings,
        statement: &Statement,
        columns: Option<&[Field]>,
        topic_partitions: &dyn Fn(&str) -> Option<u32>,
    ) -> Result<Plan, Vec<SqlError>> {
        let planner = Planner {
            catalog: &self.catalog,
            settings: &settings.planner,
            functions: &self.functions,
            topic_partitions,
        };
        match columns {
            Some(columns) => planner.plan_inferred(statement, columns),
            None => planner.plan(statement),
        }
    }
}

/// Parses the normalised text of one statement.
pub(super) fn parse_stored(text: &str) -> Result<Statement, Vec<SqlError>> {
    let mut script = syntax::parse(text, &mut Variables::default());
    script.statements.pop().ok_or(script.errors)
}

pub(super) fn columns_to_sql(columns: &[Field]) -> String {
    columns
        .iter()
        .map(Field::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

fn parse_columns(list: &str) -> Result<Vec<Field>, Vec<SqlError>> {
    match parse_stored(&format!("CREATE STREAM S ({list})"))?.kind {
        StatementKind::Create(Create {
            body: CreateBody::Columns(columns),
            ..
        }) => Ok(columns
            .into_iter()
            .map(|column| Field::new(column.name.name, column.sql_type))
            .collect()),
        _ => Err(SqlError::runtime(format_args!("{list} is not a list of columns")).into()),
    }
}
