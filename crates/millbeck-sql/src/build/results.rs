//! From a stored entry to a table's row. The running query and pull queries share this.

use std::sync::Arc;

use millbeck::Window;
use millbeck_formats::{Row, Value};

use super::Result;
use super::data::Key;
use super::evaluate::{ExpressionErrors, Projection};
use super::keys::KeyFormat;
use crate::expr::Compiled;
use crate::plan::QueryPlan;
use crate::plan::steps::Aggregation;

/// The steps that follow a query's last store.
pub(super) struct Results {
    pub keys: KeyFormat,
    pub aggregation: Option<Arc<Aggregation>>,
    /// `HAVING`, or the `WHERE` of a table that is not grouped.
    pub condition: Option<Compiled>,
    pub projection: Projection,
}

impl Results {
    pub(super) fn new(plan: &QueryPlan) -> Result<Self> {
        let aggregation = plan.aggregation().cloned();
        let condition = match &aggregation {
            Some(aggregation) => aggregation.having.clone(),
            None => plan.filter.clone(),
        };
        let projection = plan.projection.as_deref().map_or(
            Projection::Keep((0..plan.scan.columns.len()).collect()),
            Projection::new,
        );
        Ok(Self {
            keys: KeyFormat::new(&plan.key)?,
            aggregation,
            condition,
            projection,
        })
    }

    /// The row that the condition and the projection were compiled for.
    pub(super) fn expand(
        &self,
        key: &Key,
        window: Option<Window>,
        stored: Row,
        errors: &ExpressionErrors,
    ) -> Row {
        let Some(aggregation) = &self.aggregation else {
            return stored;
        };
        let mut row: Row = aggregation
            .calls
            .iter()
            .map(|call| call.function.result(&stored[call.state.clone()]))
            .collect();
        if let Some(window) = window {
            row.extend([Value::BigInt(window.start), Value::BigInt(window.end)]);
        }
        if aggregation.reads_key {
            row.extend(self.keys.columns(key, errors));
        }
        row
    }

    /// The table's value columns, unless the condition hides the entry.
    pub(super) fn row(
        &self,
        key: &Key,
        window: Option<Window>,
        stored: Row,
        errors: &ExpressionErrors,
    ) -> Option<Row> {
        let mut row = self.expand(key, window, stored, errors);
        if self
            .condition
            .as_ref()
            .is_some_and(|condition| !errors.holds(condition, &row))
        {
            return None;
        }
        self.projection.apply(&mut row, errors);
        Some(row)
    }
}
