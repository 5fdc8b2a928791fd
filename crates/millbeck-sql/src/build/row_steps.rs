//! Steps that make at most one row from each. A run of them is one operator, which pull queries share.

use std::sync::Arc;

use millbeck_formats::{Row, Value};

use super::Result;
use super::data::RecordKey;
use super::evaluate::{ExpressionErrors, Projection};
use super::keys::KeyFormat;
use super::scan::window_bound;
use crate::catalog::Column;
use crate::expr::Compiled;
use crate::plan::steps::{Aggregation, Node, Step};

#[derive(Clone)]
pub(super) struct RowSteps(Vec<RowStep>);

#[derive(Clone)]
enum RowStep {
    /// From a group's state to its calls' results, and its window's bounds.
    Finish(Arc<Aggregation>),
    ReadKey(Arc<KeyFormat>),
    ReadBound(Column),
    Filter(Compiled),
    Project(Projection),
}

impl RowSteps {
    /// The longest run that ends at `node`, and the node whose records it takes.
    pub(super) fn ending_at(mut node: &Node) -> Result<(Self, &Node)> {
        let read_key =
            |node: &Node| KeyFormat::new(&node.key.part).map(|keys| RowStep::ReadKey(keys.into()));
        let mut steps = Vec::new();
        loop {
            steps.push(match &node.step {
                Step::ReadKey => read_key(node)?,
                Step::ReadBound(bound) => RowStep::ReadBound(*bound),
                Step::Filter(condition) => RowStep::Filter(condition.clone()),
                Step::Project(exprs) => RowStep::Project(Projection::new(exprs)),
                _ => break,
            });
            node = node.input();
        }
        if let Step::Aggregate(aggregation) = &node.step {
            if aggregation.reads_key {
                steps.push(read_key(node)?);
            }
            steps.push(RowStep::Finish(Arc::clone(aggregation)));
        }
        steps.reverse();
        Ok((Self(steps), node))
    }

    pub(super) fn filters(&self) -> bool {
        self.0.iter().any(|step| matches!(step, RowStep::Filter(_)))
    }

    /// The resulting row, unless a filter turns it away.
    #[inline]
    pub(super) fn apply(
        &self,
        key: &impl RecordKey,
        mut row: Row,
        errors: &ExpressionErrors,
    ) -> Option<Row> {
        self.apply_in_place(key, &mut row, errors).then_some(row)
    }

    /// Returns whether the filters have let the row through.
    #[inline]
    pub(super) fn apply_in_place(
        &self,
        key: &impl RecordKey,
        row: &mut Row,
        errors: &ExpressionErrors,
    ) -> bool {
        for step in &self.0 {
            match step {
                RowStep::Finish(aggregation) => {
                    let results = aggregation.calls.iter();
                    *row = results
                        .map(|call| call.function.result(&row[call.state.clone()]))
                        .collect();
                    if let Some(window) = key.window() {
                        row.extend([Value::BigInt(window.start), Value::BigInt(window.end)]);
                    }
                }
                RowStep::ReadKey(keys) => row.extend(keys.columns(key.key(), errors)),
                RowStep::ReadBound(bound) => row.push(window_bound(*bound, key.window())),
                RowStep::Filter(condition) if errors.holds(condition, row) => {}
                RowStep::Filter(_) => return false,
                RowStep::Project(projection) => projection.apply(row, errors),
            }
        }
        true
    }
}
