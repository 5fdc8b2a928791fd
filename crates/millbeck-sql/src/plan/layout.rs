//! Places the columns that a query uses in a flat row, and types expressions against it.

use std::collections::BTreeSet;
use std::sync::Arc;

use millbeck_formats::SqlType;

use super::resolve::{Inputs, Place, window_bound};
use super::steps::Scan;
use crate::SqlError;
use crate::expr::{self, Compiled, Scope, Slot};
use crate::functions::Registry;
use crate::syntax::ast::{Expr, ExprKind};

/// Compiles resolved expressions for one kind of row.
pub(super) trait RowType {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError>;

    /// Compiles an expression whose value is kept, and so needs a type.
    fn typed(&self, expr: &Expr) -> Result<(Compiled, SqlType), SqlError> {
        let compiled = self.compile(expr)?;
        let sql_type = compiled.sql_type().cloned().ok_or_else(|| {
            SqlError::mistake("a bare NULL has no type", expr.span)
                .with_help("give it one, as in CAST(NULL AS STRING)")
        })?;
        Ok((compiled, sql_type))
    }

    /// Compiles what follows `keyword`, if the clause is there.
    fn condition(
        &self,
        keyword: &str,
        expr: Option<&Expr>,
    ) -> Result<Option<Compiled>, Vec<SqlError>> {
        let Some(expr) = expr else {
            return Ok(None);
        };
        match self.typed(expr)? {
            (compiled, SqlType::Boolean) => Ok(Some(compiled)),
            (_, other) => Err(SqlError::mistake(
                format!("{keyword} needs a BOOLEAN, but this is {other}"),
                expr.span,
            )
            .into()),
        }
    }
}

/// The row that a query's inputs make: each input's columns in turn, and only those that are used.
pub(super) struct Layout<'a> {
    pub inputs: &'a Inputs,
    pub functions: &'a Registry,
    pub places: Vec<Place>,
}

impl<'a> Layout<'a> {
    /// The layout on which all of `exprs` can run.
    pub(super) fn new<'e>(
        inputs: &'a Inputs,
        functions: &'a Registry,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Self {
        let mut places: BTreeSet<Place> = exprs
            .into_iter()
            .flat_map(|expr| inputs.places(expr))
            .collect();
        for (index, input) in inputs.0.iter().enumerate() {
            places.extend(
                input
                    .source
                    .time_column
                    .as_ref()
                    .map(|time| (index, time.column)),
            );
        }
        Self {
            inputs,
            functions,
            places: places.into_iter().collect(),
        }
    }

    pub(super) fn scan(&self, index: usize) -> Scan {
        let columns = self
            .places
            .iter()
            .filter(|place| place.0 == index)
            .map(|place| place.1);
        Scan {
            source: Arc::clone(&self.inputs.0[index].source),
            columns: columns.collect(),
        }
    }

    pub(super) fn is_aggregate_call(&self, expr: &Expr) -> bool {
        matches!(&expr.kind, ExprKind::Call { name, .. } if self.functions.is_aggregate(&name.name))
    }
}

impl RowType for Layout<'_> {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError> {
        expr::compile(expr, &mut &*self, self.functions)
    }
}

impl Scope for &Layout<'_> {
    fn resolve(&mut self, expr: &Expr) -> Result<Option<Slot>, SqlError> {
        let layout = *self;
        if layout.is_aggregate_call(expr) {
            return Err(SqlError::mistake("an aggregate function cannot be used here", expr.span)
                .with_help("aggregates go in the SELECT or HAVING of a query with GROUP BY, and do not nest"));
        }
        if window_bound(expr).is_some() {
            return Err(SqlError::mistake(
                "a window's bounds are known only after grouping",
                expr.span,
            )
            .with_help("use them in SELECT or HAVING, outside aggregate functions"));
        }
        let Some(place @ (input, column)) = layout.inputs.place(expr) else {
            return Ok(None);
        };
        let sql_type = layout.inputs.0[input].source.type_of(column).clone();
        Ok(layout
            .places
            .binary_search(&place)
            .ok()
            .map(|index| Slot { index, sql_type }))
    }
}
