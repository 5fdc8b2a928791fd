//! From a statement to a [`Plan`].
//!
//! Planning is a pure function of the statement, the catalogue, the settings and the partition
//! counts of existing topics. A query goes through these stages, one file each:
//!
//! 1. **Resolve.** `resolve` gives every column its source among the `inputs`, `ties` splits each
//!    join's condition, `select` expands `*` and names the results, and `clauses` and `window`
//!    check the rest.
//! 2. **Plan keys.** `keys` follows the key from step to step, and `route` decides which side of
//!    each join is shuffled.
//! 3. **Type.** `layout` places the columns that are used in a flat row, against which expressions
//!    are typed and compiled. `explode` and `aggregate` do the same for the rows that they make.
//! 4. **Assemble.** `join` and `query` put the tree of `steps` together, and `divide` and `sink` fit
//!    it to a topic. `explain` prints such a tree, and `upgrade` compares two.

mod aggregate;
mod clauses;
mod declare;
mod divide;
mod explain;
mod explode;
mod file;
mod formats;
mod inputs;
mod insert;
mod join;
mod keys;
mod layout;
mod outline;
mod properties;
mod pull;
mod query;
mod resolve;
mod route;
mod select;
mod settings;
mod sink;
mod statement;
pub(crate) mod steps;
mod ties;
mod upgrade;
mod window;

use std::sync::Arc;

pub(crate) use settings::STRICT;
pub use settings::Settings;
pub use statement::{InsertedRow, PersistentQuery, Plan, PullFrom, PullQuery, PushQuery, Transfer};
pub use steps::{QueryPlan, UntimedWindow};

use crate::SqlError;
use crate::catalog::Catalog;
use crate::functions::Registry;
use crate::syntax::ast::{Create, CreateBody, DropSource, Statement, StatementKind};

/// A result with one error or more, in the order of the text.
type Checked<T> = Result<T, Vec<SqlError>>;

/// All that a plan depends on.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    /// The streams, tables and queries so far.
    pub catalog: &'a Catalog,
    /// The session's settings.
    pub settings: &'a Settings,
    /// The functions.
    pub functions: &'a Registry,
    /// A topic's partition count, if it exists. The catalogue's topics are taken to exist.
    pub topic_partitions: &'a dyn Fn(&str) -> Option<u32>,
}

impl Planner<'_> {
    /// Plans a statement, or gives its mistakes: at least one, in the order of the text.
    pub fn plan(&self, statement: &Statement) -> Result<Plan, Vec<SqlError>> {
        let plan = match &statement.kind {
            StatementKind::Create(create) => self.create(create),
            StatementKind::InsertValues(insert) => self.insert_values(insert),
            StatementKind::InsertSelect(insert) => self.insert_select(insert),
            StatementKind::Select(query) if query.emit.is_some() => self.push(query),
            StatementKind::Select(query) => self.pull(query),
            StatementKind::Drop(drop) => self.drop_source(drop),
            StatementKind::Copy(copy) => self.copy(copy),
            StatementKind::Set { name, value } => Ok(Plan::Set {
                name: name.clone(),
                value: value.clone(),
            }),
            StatementKind::Define => Ok(Plan::Nothing),
        };
        plan.map_err(in_order)
    }

    fn create(&self, create: &Create) -> Checked<Plan> {
        let name = &create.name;
        if let Some(existing) = self.catalog.source(&name.name) {
            return if create.if_not_exists {
                Ok(Plan::Nothing)
            } else if create.or_replace {
                Err(
                    SqlError::unsupported(format!("replacing a {}", existing.kind), name.span)
                        .with_help(format!(
                            "drop it first: DROP {} {name};",
                            existing.kind.keyword()
                        ))
                        .into(),
                )
            } else {
                Err(SqlError::mistake(
                    format!("there is already a {} named {name}", existing.kind),
                    name.span,
                )
                .into())
            };
        }
        if !name
            .name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        {
            let message = format!(
                "the name of a {} may hold only ASCII letters, digits, _ and -",
                create.kind.value
            );
            return Err(SqlError::mistake(message, name.span).into());
        }
        if create.read_only && (create.or_replace || !matches!(create.body, CreateBody::Columns(_)))
        {
            let message = "SOURCE declares a read-only view of a topic, and goes with no OR REPLACE, query or file";
            return Err(SqlError::mistake(message, name.span).into());
        }
        match &create.body {
            CreateBody::Columns(columns) => {
                Ok(Plan::Declare(Arc::new(self.declare(create, columns)?)))
            }
            CreateBody::Query(query) => self.create_as(create, query),
            CreateBody::File(path) => file::infer_first(create, path),
        }
    }

    fn drop_source(&self, drop: &DropSource) -> Checked<Plan> {
        let name = &drop.name;
        if drop.if_exists && self.catalog.source(&name.name).is_none() {
            return Ok(Plan::Nothing);
        }
        let source = self.catalog.require(name)?;
        let refuse = |message: String| SqlError::mistake(message, name.span);
        if source.kind != drop.kind.value {
            let error = SqlError::mistake(format!("{name} is a {}", source.kind), drop.kind.span);
            return Err(error
                .with_label(format!("did you mean {}?", source.kind.keyword()))
                .into());
        }
        let user = self.catalog.queries().iter().find(|query| {
            query.plan.sources().any(|read| read.name == source.name)
                || !query.creates_sink && query.sink.name == source.name
        });
        if let Some(query) = user {
            let error = refuse(format!("{name} is in use by the query {}", query.id));
            let sink = crate::syntax::quote_name(&query.sink.name);
            return Err(if query.creates_sink {
                error.with_help(format!("drop {sink} first"))
            } else {
                error
            }
            .into());
        }
        if drop.delete_topic && source.read_only {
            return Err(refuse(format!(
                "{name} is read-only, so its topic cannot be deleted"
            ))
            .into());
        }
        let mut sharers = self
            .catalog
            .sources()
            .filter(|other| other.topic == source.topic && other.name != source.name);
        if let Some(other) = sharers.next().filter(|_| drop.delete_topic) {
            return Err(refuse(format!(
                "the topic of {name} is also that of {}",
                other.name
            ))
            .into());
        }
        Ok(Plan::Drop {
            source: Arc::clone(source),
            query: self.catalog.creator(&source.name).cloned(),
            delete_topic: drop.delete_topic,
        })
    }
}

fn in_order(mut errors: Vec<SqlError>) -> Vec<SqlError> {
    errors.sort_by_key(|error| error.span().map(|span| span.start));
    errors.dedup();
    errors
}

/// All the values, or all the errors.
fn gather<T>(results: impl IntoIterator<Item = Result<T, SqlError>>) -> Checked<Vec<T>> {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() {
        Ok(values)
    } else {
        Err(errors)
    }
}

/// Both values, or the errors of both.
fn both<A, B>(first: Checked<A>, second: Checked<B>) -> Checked<(A, B)> {
    match (first, second) {
        (Ok(first), Ok(second)) => Ok((first, second)),
        (first, second) => Err(first
            .err()
            .into_iter()
            .chain(second.err())
            .flatten()
            .collect()),
    }
}
