//! Planning against the catalogue and the settings as they stand, or as they stood.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck::log::Log;
use millbeck_formats::{Field, Schemas};

use super::journal::{Entry, Found};
use super::prepared::Preparer;
use super::settings::Settings;
use super::{EngineOptions, processing_log, schemas};
use crate::SqlError;
use crate::catalog::Catalog;
use crate::functions::Registry;
use crate::plan::{FindSchema, Plan, Planner};
use crate::syntax::ast::{Create, CreateBody, Statement, StatementKind};
use crate::syntax::{self, Aliases, Variables};

#[derive(Clone)]
pub(super) struct Session {
    pub catalog: Catalog,
    pub settings: Settings,
    pub functions: Registry,
    /// Those that each persistent query was started with, by its id.
    query_settings: BTreeMap<String, Arc<Settings>>,
    /// Whether every topic really has one partition, whatever the statements say. So it is in a test.
    pub has_one_partition: bool,
}

/// A plan, and the topics and schemas that went into it.
pub(super) type Planned = (Plan, Found);

impl Session {
    pub(super) fn new(options: &EngineOptions, schemas: Schemas) -> Self {
        let mut settings = options.settings.clone();
        settings.planner.keeps_windows = !options.follows && !settings.planner.is_strict;
        settings.is_on_cluster = options.runtime.iter().any(|it| it.log().is_remote());
        settings.closes_windows = options.closes_windows && !options.follows;
        let mut session = Self {
            catalog: Catalog::default().with_schemas(schemas),
            settings,
            functions: options.functions.clone(),
            query_settings: BTreeMap::new(),
            has_one_partition: false,
        };
        session
            .catalog
            .service
            .clone_from(&session.settings.service);
        let declared =
            parse_stored(&processing_log::declaration(), &Aliases::new()).and_then(|statement| {
                let plan = session.with_planner(
                    &Settings::default(),
                    &|_| None,
                    &|_| Ok(None),
                    |planner| planner.plan(&statement),
                )?;
                Ok((plan, statement.normalised))
            });
        let (plan, text) = declared.expect("the processing log's declaration is valid");
        session.apply(&plan, &text);
        session
    }

    /// Makes a plan's change to the catalogue.
    pub(super) fn apply(&mut self, plan: &Plan, statement: &str) {
        self.apply_under(plan, statement, self.settings.clone());
    }

    /// As [`apply`](Self::apply), for a plan that was made under other settings.
    pub(super) fn apply_under(&mut self, plan: &Plan, statement: &str, settings: Settings) {
        self.catalog.apply(plan, statement);
        if let Plan::Start(query) = plan {
            self.query_settings
                .insert(query.id.clone(), settings.into());
        }
        for query in plan.ended_queries() {
            self.query_settings.remove(&query.id);
        }
    }

    /// The settings that a persistent query keeps.
    pub(super) fn settings_of(&self, id: &str) -> &Settings {
        self.query_settings.get(id).map_or(&self.settings, |it| it)
    }

    /// Builds queries for this catalogue, with no processing log.
    pub(super) fn preparer<'a>(&'a self, settings: &'a Settings) -> Preparer<'a> {
        Preparer {
            catalog: &self.catalog,
            settings,
            processing_log: None,
        }
    }

    /// `columns` are those of the statement's file, once they have been inferred.
    pub(super) fn plan(
        &self,
        statement: &Statement,
        columns: Option<&[Field]>,
        log: &dyn Log,
    ) -> Result<Planned, Vec<SqlError>> {
        self.plan_on(log, |planner| plan_with(planner, statement, columns))
    }

    /// Plans the statement of an `EXPLAIN`.
    pub(super) fn plan_explained(
        &self,
        statement: &Statement,
        log: &dyn Log,
    ) -> Result<Plan, Vec<SqlError>> {
        Ok(self
            .plan_on(log, |planner| planner.plan_explained(statement))?
            .0)
    }

    pub(super) fn plan_on(
        &self,
        log: &dyn Log,
        plan: impl FnOnce(Planner<'_>) -> Result<Plan, Vec<SqlError>>,
    ) -> Result<Planned, Vec<SqlError>> {
        let (found, failure) = (RefCell::new(Found::default()), RefCell::new(None));
        let partitions = |topic: &str| {
            let info = log
                .topic(topic)
                .map_err(|error| failure.replace(Some(error)))
                .ok()?
                .filter(|_| !self.has_one_partition)?;
            found
                .borrow_mut()
                .topics
                .insert(topic.to_owned(), info.partitions);
            Some(info.partitions)
        };
        let schemas = |lookup| {
            let schema = schemas::find(self.catalog.schemas(), &lookup)?;
            found
                .borrow_mut()
                .schemas
                .extend(schema.clone().map(|schema| (lookup, schema)));
            Ok(schema)
        };
        let plan = self.with_planner(&self.settings, &partitions, &schemas, plan);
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
        let partitions = |topic: &str| entry.found.topics.get(topic).copied();
        let schemas = |lookup| {
            let found = entry
                .found
                .schemas
                .iter()
                .find(|(asked, _)| *asked == lookup);
            Ok(found.map(|(_, schema)| Arc::clone(schema)))
        };
        let plan = self.with_planner(&settings, &partitions, &schemas, |planner| {
            plan_with(planner, statement, columns.as_deref())
        })?;
        Ok((plan, settings))
    }

    fn with_planner<T>(
        &self,
        settings: &Settings,
        topic_partitions: &dyn Fn(&str) -> Option<u32>,
        schemas: &FindSchema<'_>,
        plan: impl FnOnce(Planner<'_>) -> T,
    ) -> T {
        plan(Planner {
            catalog: &self.catalog,
            settings: &settings.planner,
            functions: &self.functions.with_settings(settings.for_functions()),
            topic_partitions,
            schemas,
        })
    }
}

fn plan_with(
    planner: Planner<'_>,
    statement: &Statement,
    columns: Option<&[Field]>,
) -> Result<Plan, Vec<SqlError>> {
    match columns {
        Some(columns) => planner.plan_inferred(statement, columns),
        None => planner.plan(statement),
    }
}

/// Parses the normalised text of one statement.
pub(super) fn parse_stored(text: &str, aliases: &Aliases) -> Result<Statement, Vec<SqlError>> {
    let mut script = syntax::parse_with(text, &mut Variables::default(), aliases);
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
    match parse_stored(&format!("CREATE STREAM S ({list})"), &Aliases::new())?.kind {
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
