//! Has the library expire a table's rows, and drop a stream's duplicates.

use millbeck::{StoreOptions, Table};

use super::data::{RecordKey, Values};
use super::flow::{Flow, Rows};
use super::keys::duration;
use crate::plan::steps::{Node, Step};

fn with_ttl<K: RecordKey>(table: Table<K, Values>, ttl_ms: Option<i64>) -> Table<K, Values> {
    match ttl_ms {
        Some(ttl_ms) => table.materialized(StoreOptions::default().time_to_live(duration(ttl_ms))),
        None => table,
    }
}

/// The table that `node` gives, which is a source's rows as they were read or after a shuffle. Each
/// such copy expires by the time of its own task, so that a stream expires the one that it is joined to.
pub(super) fn expiring<K: RecordKey>(table: Table<K, Values>, node: &Node) -> Table<K, Values> {
    match &node.step {
        Step::Scan(scan) => with_ttl(table, scan.source.lifetime.ttl_ms),
        Step::Shuffle(_) | Step::ReadKey => expiring(table, node.input()),
        _ => table,
    }
}

impl Flow<'_> {
    /// `entries` are the rows of the query's result, or its groups' states.
    pub(super) fn expiring_result<K: RecordKey>(
        &self,
        entries: Table<K, Values>,
    ) -> Table<K, Values> {
        with_ttl(entries, self.plan.lifetime.ttl_ms)
    }

    pub(super) fn deduplicated<K: RecordKey>(&self, rows: Rows<K>) -> Rows<K> {
        match self.plan.lifetime.deduplicate_ms {
            Some(period_ms) => rows.deduplicate(duration(period_ms)),
            None => rows,
        }
    }
}
