//! From a statement to a [`Plan`].
//!
//! Planning is a pure function of the statement, the catalogue, the settings, the partition
//! counts of existing topics and the schemas that it is given. A query goes through these stages, one file each:
//!
//! 1. **Resolve.** `resolve` gives every column its source among the `inputs`, `ties` splits each
//!    join's condition, `select` expands `*` and names the results, and `clauses` and `window`
//!    check the rest. A `subquery` or a `union` goes through all stages, and is then an input.
//! 2. **Plan keys.** `keys` follows the key from step to step, and `route` decides which side of
//!    each join is shuffled.
//! 3. **Type.** `layout` places the columns that are used in a flat row, against which expressions
//!    are typed and compiled. `explode`, `aggregate` and `over` do the same for the rows that they make.
//! 4. **Assemble.** `join` and `query` put the tree of `steps` together, and `divide` and `sink` fit
//!    it to a topic. `untangle` adds the shuffles that a source needs if it is read twice.
//!    `explain` prints such a tree, and `upgrade` compares two.

pub(crate) mod access;
mod aggregate;
mod clauses;
mod constants;
mod control;
mod create;
mod declare;
mod delete;
mod divide;
mod evolve;
mod explain;
mod explode;
mod file;
pub(crate) mod finish;
mod formats;
mod inputs;
mod insert;
mod join;
mod join_rules;
mod keys;
mod layout;
mod lifetime;
mod members;
mod one_group;
mod outline;
mod over;
mod properties;
mod pull;
mod pull_groups;
mod pull_limits;
mod pull_order;
mod query;
mod ranking;
mod resolve;
mod route;
mod running;
mod schemas;
mod select;
mod settings;
mod side_topics;
mod sink;
mod statement;
pub(crate) mod steps;
mod subquery;
mod ties;
mod union;
mod untangle;
mod upgrade;
mod window;

pub(crate) use insert::{insertable, listed_columns, listed_values};
pub(crate) use outline::reserved_topic;
pub(crate) use schemas::schema_error;
pub use schemas::{FindSchema, SchemaLookup};
pub(crate) use settings::STRICT;
pub use settings::Settings;
pub use side_topics::SideTopics;
pub use statement::{InsertedRow, PersistentQuery, Plan, PullFrom, PullQuery, PushQuery, Transfer};
pub use steps::{QueryPlan, UntimedWindow};

use crate::SqlError;
use crate::catalog::Catalog;
use crate::error::MAX_ERRORS;
use crate::functions::Registry;
use crate::syntax::ast::{Statement, StatementKind};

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
    /// The schemas that a statement names, or takes its columns from.
    pub schemas: &'a FindSchema<'a>,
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
            StatementKind::SelectConstants(items) => self.constants(items),
            StatementKind::Drop(drop) => self.drop_source(drop),
            StatementKind::Alter(alter) => self.alter(alter),
            StatementKind::CreateType(create) => self.create_type(create),
            StatementKind::DropType { name, if_exists } => self.drop_type(name, *if_exists),
            StatementKind::Control(control) => self.control(control),
            StatementKind::Inspect(inspection) => self.inspect(inspection),
            StatementKind::Print(print) => Ok(Plan::Print(print.clone())),
            StatementKind::Await(awaited) => Ok(Plan::Await(awaited.clone())),
            StatementKind::Connector(_) => {
                let message =
                    "only a server that has a Kafka Connect cluster can manage connectors";
                Err(SqlError::mistake(message, statement.span).into())
            }
            StatementKind::Assert(_) | StatementKind::RunScript(_) => {
                let message = "this statement belongs in a test";
                Err(SqlError::mistake(message, statement.span).into())
            }
            StatementKind::Copy(copy) => self.copy(copy),
            StatementKind::Set { name, value } => Ok(Plan::Set {
                name: name.clone(),
                value: value.clone(),
            }),
            StatementKind::Define => Ok(Plan::Nothing),
        };
        plan.map_err(in_order)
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
        if errors.len() == MAX_ERRORS {
            break;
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
