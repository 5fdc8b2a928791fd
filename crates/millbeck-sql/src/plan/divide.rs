//! Divides a persistent query's select items between its sink's key and value.

use millbeck_formats::Field;

use super::declare::check_not_pseudo;
use super::query::{Analysis, Steps};
use super::select::{Item, StarBounds};
use super::{Checked, Planner, both, gather};
use crate::SqlError;
use crate::catalog::Column;
use crate::syntax::ast::{ExprKind, Query};

/// A query whose select items are divided between a sink's key and its value.
pub(super) struct Divided {
    pub analysis: Analysis,
    pub keys: Vec<Field>,
    pub values: Vec<Item>,
    /// The steps that compute `values`.
    pub steps: Steps,
}

impl Planner<'_> {
    pub(super) fn divide(&self, query: &Query) -> Checked<Divided> {
        if let Some(limit) = &query.limit {
            return Err(SqlError::mistake(
                "a query that writes a stream or table never ends, so it takes no LIMIT",
                limit.span,
            )
            .into());
        }
        let as_one_row = self.as_one_row(query);
        let query = as_one_row.as_ref().unwrap_or(query);
        let analysis = self.analyse(query, StarBounds::Hidden)?;
        let items = &analysis.items;
        // A pseudocolumn that becomes the key may keep its name.
        let new_keys = analysis
            .query
            .partition_by
            .as_ref()
            .map_or(&[][..], |keys| &keys.value);
        let is_key = |expr| {
            new_keys.contains(expr)
                || matches!(analysis.inputs.place(expr), Some((_, Column::Key(_))))
        };
        let keeps_name = |item: &Item| matches!(&item.expr.kind, ExprKind::Column { name, .. } if *name == item.name);
        let names = gather(
            items
                .iter()
                .filter(|item| !(keeps_name(item) && is_key(&item.expr)))
                .map(|item| {
                    check_not_pseudo(&item.name).map_err(|error| error.with_help("name it with AS"))
                }),
        );
        // The first pass finds the key. The second leaves it out of the row, so it can stay bytes.
        let (whole, _) = both(self.steps(&analysis, items), names)?;
        let positions = whole
            .key
            .selected(items, &analysis.inputs, query.select.span)?;
        let keys = positions
            .iter()
            .map(|position| whole.fields[*position].clone())
            .collect();
        let values = items
            .iter()
            .enumerate()
            .filter(|(position, _)| !positions.contains(position));
        let values: Vec<Item> = values.map(|(_, item)| item.clone()).collect();
        if values.is_empty() {
            return Err(SqlError::mistake(
                "the result needs a column besides its key",
                query.select.span,
            )
            .with_help("AS_VALUE(...) copies a key column into the value")
            .into());
        }
        let mut steps = self.steps(&analysis, &values)?;
        // The key is selected too, though no step computes it.
        steps.plan.root.text = whole.plan.root.text;
        Ok(Divided {
            analysis,
            keys,
            values,
            steps,
        })
    }
}
