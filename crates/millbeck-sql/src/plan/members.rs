//! Aggregate calls that must know which values a group has: `DISTINCT`, and a table's `MIN` and `MAX`.

use std::cmp::Ordering;

use millbeck::Windows;
use millbeck_formats::SqlType;

use super::layout::Layout;
use super::steps::Window;
use crate::SqlError;
use crate::expr::{self, CompiledAggregate};
use crate::syntax::ast::{Expr, SourceKind, WindowShape};

/// What a call needs of the store of its groups' values. Its first argument is the value, and its
/// last says whether the row counts.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Members {
    /// To be given each value of this expression once, as the type that the function takes.
    Distinct(String, Option<SqlType>),
    /// To be told the least value, or the greatest.
    Extreme(Ordering),
}

impl Window {
    /// No window is shorter than the first of these, or longer than the second. `None` if a row's time
    /// does not say which windows it is in.
    pub(crate) fn lengths_ms(&self) -> Option<(i64, i64)> {
        match self.shape {
            _ if self.by_processing_time => None,
            WindowShape::Tumbling { size_ms } | WindowShape::Hopping { size_ms, .. } => {
                Some((size_ms, size_ms))
            }
            // Both its bounds are included.
            WindowShape::Sliding { size_ms } => {
                Some((size_ms.saturating_add(1), size_ms.saturating_add(1)))
            }
            // The longest has half a day to spare, and no change of the clocks has halved a window.
            WindowShape::Calendar { count, unit } => {
                let longest_ms = self.calendar(count, unit).size().as_millis() as i64;
                Some((longest_ms / 3, longest_ms))
            }
            WindowShape::Session { .. } => None,
        }
    }
}

/// Compiles a call in the form that suits its input and its window.
pub(super) fn compile(
    call: &Expr,
    layout: &Layout<'_>,
    window: Option<Window>,
) -> Result<(CompiledAggregate, Option<Members>), SqlError> {
    let compiled = expr::compile_aggregate(call, &mut &*layout, layout.functions)?;
    let is_table = layout.inputs.leftmost().kind == SourceKind::Table;
    if let Some(wanted) = compiled.function.extreme().filter(|_| is_table) {
        return Ok((compiled.told_its_result(), Some(Members::Extreme(wanted))));
    }
    if !compiled.is_distinct {
        return Ok((compiled, None));
    }
    let value = layout.inputs.text(call.operands().first().copied());
    let members = Members::Distinct(value, compiled.arguments[0].sql_type().cloned());
    Ok(match window.map(|window| window.lengths_ms()) {
        None => (compiled, Some(members)),
        Some(Some(_)) => (compiled.told_of_sightings(), Some(members)),
        Some(None) => (compiled.keeping_its_values(), None),
    })
}
