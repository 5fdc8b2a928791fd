//! From a plan to a topology, through the library's public API.
//!
//! A key travels as bytes in a format that the plan knows, and is decoded only where a query reads
//! it. A value is a flat row of just the columns in use. A key that a query computes is encoded
//! once, in its sink's format, and those same bytes serve the shuffle, the store and the sink.

mod aggregate;
mod data;
mod evaluate;
mod explode;
mod finish;
mod flow;
mod group;
mod join;
mod keys;
mod lifetime;
mod members;
mod output;
mod pull;
mod rekey;
mod row_steps;
mod running;
mod scan;
mod shared;
mod source_reader;
mod stored;
mod subquery;
mod tail;
mod top;
mod window;

use std::sync::Arc;

pub use evaluate::ExpressionErrors;
pub use finish::Finisher;
use millbeck::{Builder, StartAt, Topology};
pub use output::PushedRow;
pub use pull::PullReader;
pub(crate) use scan::time_of;
pub(crate) use source_reader::SourceReader;
pub use stored::{StoreHost, StoredTable};
pub use tail::TailReader;

use self::flow::Flow;
use self::output::Output;
use self::shared::Shared;
use crate::SqlError;
use crate::catalog::{Catalog, Source};
use crate::plan::{PersistentQuery, PushQuery, QueryPlan};

type Result<T> = std::result::Result<T, SqlError>;

/// A query that is ready to start.
#[non_exhaustive]
pub struct Built {
    /// Its operators.
    pub topology: Topology,
    /// The expressions that have failed in it.
    pub errors: Arc<ExpressionErrors>,
    /// What a [`PullReader`] reads, if the query keeps a table.
    pub table: Option<StoredTable>,
}

/// Builds a persistent query, whose streams are first read from `start_at`.
///
/// It must run with the query's id as its application id, since that is how later queries find
/// its time marks. What becomes of a record that cannot be decoded is for its settings to say.
pub fn persistent(query: &PersistentQuery, catalog: &Catalog, start_at: StartAt) -> Result<Built> {
    build(&query.plan, Output::Sink(&query.sink), catalog, start_at)
}

/// Builds a push query. Each record that it writes to `topic` holds one [`PushedRow`].
pub fn push(query: &PushQuery, topic: &str, catalog: &Catalog, start_at: StartAt) -> Result<Built> {
    build(
        &query.plan,
        Output::Push { query, topic },
        catalog,
        start_at,
    )
}

/// Builds a query that only keeps a declared table in a store. It serves any pull query on it.
pub fn materialise(table: &Arc<Source>, catalog: &Catalog) -> Result<Built> {
    let plan = QueryPlan::whole(table);
    build(&plan, Output::Nowhere, catalog, StartAt::Earliest)
}

fn build(
    plan: &QueryPlan,
    output: Output<'_>,
    catalog: &Catalog,
    start_at: StartAt,
) -> Result<Built> {
    let flow = Flow {
        builder: Builder::new(),
        plan,
        output,
        catalog,
        start_at,
        errors: Arc::default(),
        shared: Shared::default(),
    };
    let table = flow.draw()?;
    let topology = flow.builder.build().map_err(SqlError::runtime)?;
    Ok(Built {
        topology,
        errors: flow.errors,
        table,
    })
}
