//! Places the columns that a query uses in a flat row, and types expressions against it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use millbeck_formats::SqlType;

use super::inputs::{Inputs, Place};
use super::resolve::window_bound;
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
    /// Whether the joins' synthetic key follows them.
    pub has_synthetic_key: bool,
}

/// The type of a resolved expression over the inputs.
pub(super) fn type_of(
    expr: &Expr,
    inputs: &Inputs,
    functions: &Registry,
) -> Result<SqlType, SqlError> {
    let (_, sql_type) = Layout::new(inputs, functions, [expr]).typed(expr)?;
    Ok(sql_type)
}

impl<'a> Layout<'a> {
    /// The layout on which all of `exprs` can run.
    pub(super) fn new<'e>(
        inputs: &'a Inputs,
        functions: &'a Registry,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Self {
        let (mut places, mut has_synthetic_key) = (BTreeSet::new(), false);
        for expr in exprs {
            places.extend(inputs.places(expr));
            has_synthetic_key |= expr
                .find(&|inner| inputs.as_synthetic_key(inner).is_some())
                .is_some();
        }
        let scanned = inputs.list.iter().enumerate();
        for (index, input) in scanned.filter(|(_, input)| input.subquery.is_none()) {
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
            has_synthetic_key,
        }
    }

    /// The row that some of the inputs make, before they are joined to the others.
    pub(super) fn of_inputs(&self, range: Range<usize>) -> Self {
        let places = self.places.iter().filter(|place| range.contains(&place.0));
        Self {
            places: places.copied().collect(),
            has_synthetic_key: false,
            ..*self
        }
    }

    pub(super) fn width(&self) -> usize {
        self.places.len() + usize::from(self.has_synthetic_key)
    }

    pub(super) fn scan(&self, index: usize) -> Scan {
        let columns = self
            .places
            .iter()
            .filter(|place| place.0 == index)
            .map(|place| place.1);
        Scan {
            source: Arc::clone(&self.inputs.list[index].source),
            columns: columns.collect(),
        }
    }

    pub(super) fn is_aggregate_call(&self, expr: &Expr) -> bool {
        matches!(&expr.kind, ExprKind::Call { name, .. } if self.functions.is_aggregate(&name.name))
    }

    pub(super) fn is_table_call(&self, expr: &Expr) -> bool {
        matches!(&expr.kind, ExprKind::Call { name, .. } if self.functions.is_table_function(&name.name))
    }

    /// The code that gives a table function's rows as an array, and their type.
    pub(super) fn table_call(&self, call: &Expr) -> Result<(Compiled, SqlType), SqlError> {
        let array = expr::compile_table_function(call, &mut &*self, self.functions)?;
        let Some(SqlType::Array(item)) = array.sql_type().cloned() else {
            return Err(SqlError::mistake(
                "the rows of this call have no type",
                call.span,
            ));
        };
        Ok((array, SqlType::clone(&item)))
    }

    /// Where an expression's value is in the row, if it is there.
    pub(super) fn slot(&self, expr: &Expr) -> Result<Option<Slot>, SqlError> {
        if self.is_aggregate_call(expr) {
            return Err(
                SqlError::mistake("an aggregate function cannot be used here", expr.span)
                    .with_help("aggregates go in SELECT or HAVING, and do not nest"),
            );
        }
        if self.is_table_call(expr) {
            return Err(
                SqlError::mistake("a table function cannot be used here", expr.span).with_help(
                    "table functions go in the SELECT of a continuous query, and do not nest",
                ),
            );
        }
        if let Some(key) = self.inputs.as_synthetic_key(expr) {
            let (index, sql_type) = (self.places.len(), key.sql_type.clone());
            return Ok(Some(Slot { index, sql_type }));
        }
        if window_bound(expr).is_some() {
            return Err(SqlError::mistake(
                "a window's bounds are known only after grouping",
                expr.span,
            )
            .with_help("use them in SELECT, outside aggregate functions"));
        }
        let Some(place @ (input, column)) = self.inputs.place(expr) else {
            return Ok(None);
        };
        let sql_type = self.inputs.list[input].source.type_of(column).clone();
        Ok(self
            .places
            .binary_search(&place)
            .ok()
            .map(|index| Slot { index, sql_type }))
    }
}

impl RowType for Layout<'_> {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError> {
        expr::compile(expr, &mut &*self, self.functions)
    }
}

impl Scope for &Layout<'_> {
    fn resolve(&mut self, expr: &Expr) -> Result<Option<Slot>, SqlError> {
        self.slot(expr)
    }
}

/// Types a select item before it is known which step will compute it. The code is not to be run.
pub(super) struct AnyCall<'a>(pub &'a Layout<'a>);

impl RowType for AnyCall<'_> {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError> {
        expr::compile(expr, &mut AnyCall(self.0), self.0.functions)
    }
}

impl Scope for AnyCall<'_> {
    fn resolve(&mut self, expr: &Expr) -> Result<Option<Slot>, SqlError> {
        let layout = self.0;
        let sql_type = if layout.is_aggregate_call(expr) {
            let call = expr::compile_aggregate(expr, &mut &*layout, layout.functions)?;
            call.function.result_type()
        } else if layout.is_table_call(expr) {
            layout.table_call(expr)?.1
        } else if window_bound(expr).is_some() {
            SqlType::BigInt
        } else {
            return layout.slot(expr);
        };
        Ok(Some(Slot { index: 0, sql_type }))
    }
}
