//! `INSERT ... VALUES`.

use std::sync::Arc;

use millbeck_formats::{Row, Value};

use super::declare::check_has_values;
use super::resolve::unknown_column;
use super::{Checked, InsertedRow, Plan, Planner, gather};
use crate::catalog::{Catalog, Column, Source};
use crate::syntax::ast::{Clause, Expr, Ident, InsertValues, SourceKind};
use crate::syntax::quote_name;
use crate::{SqlError, expr};

/// The source that `name` means, if a query may write to it.
pub(super) fn writable<'a>(
    catalog: &'a Catalog,
    name: &Ident,
) -> Result<&'a Arc<Source>, SqlError> {
    let source = catalog.require(name)?;
    if source.read_only {
        return Err(SqlError::mistake(
            format!("{name} was declared with SOURCE, and so is read-only"),
            name.span,
        ));
    }
    Ok(source)
}

/// The source that `name` means, if rows from outside may be added to it.
pub(super) fn loadable<'a>(
    catalog: &'a Catalog,
    name: &Ident,
) -> Result<&'a Arc<Source>, SqlError> {
    let source = writable(catalog, name)?;
    check_has_values(source, name)?;
    if source.window.is_some() {
        return Err(SqlError::mistake(
            format!("{name} is windowed, so only a query can write to it"),
            name.span,
        ));
    }
    // Its query's store would never see the rows, and so neither would a pull query.
    if let Some(query) = catalog
        .creator(&source.name)
        .filter(|_| source.kind == SourceKind::Table)
    {
        return Err(SqlError::unsupported(
            format!(
                "adding rows to a table that the query {} maintains",
                query.id
            ),
            name.span,
        ));
    }
    Ok(source)
}

impl Planner<'_> {
    pub(super) fn insert_values(&self, insert: &InsertValues) -> Checked<Plan> {
        let target = loadable(self.catalog, &insert.target)?;
        let columns = if insert.columns.is_empty() {
            target.key_columns().chain(target.value_columns()).collect()
        } else {
            gather(insert.columns.iter().enumerate().map(|(index, name)| {
                let column = target.column(&name.name);
                let is_same = |other: &Ident| target.column(&other.name) == column;
                match column {
                    Some(_) if insert.columns[..index].iter().any(is_same) => Err(
                        SqlError::mistake(format!("{name} is listed twice"), name.span),
                    ),
                    Some(column @ (Column::Key(_) | Column::Value(_) | Column::RowTime)) => {
                        Ok(column)
                    }
                    Some(_) => Err(SqlError::mistake(
                        format!("{name} is set by the log, and cannot be inserted"),
                        name.span,
                    )),
                    None => Err(unknown_column(name, &[target])),
                }
            }))?
        };
        let rows = gather(
            insert
                .rows
                .iter()
                .map(|row| self.inserted_row(target, &columns, row)),
        )?;
        Ok(Plan::Insert {
            target: Arc::clone(target),
            rows,
        })
    }

    fn inserted_row(
        &self,
        target: &Source,
        columns: &[Column],
        given: &Clause<Vec<Expr>>,
    ) -> Result<InsertedRow, SqlError> {
        let name_of = |column: Column| quote_name(target.name_of(column));
        if given.value.len() != columns.len() {
            let names: Vec<String> = columns.iter().copied().map(name_of).collect();
            let message = format!(
                "expected {} values, but found {}",
                columns.len(),
                given.value.len()
            );
            return Err(SqlError::mistake(message, given.span)
                .with_help(format!("the columns are {}", names.join(", "))));
        }
        let mut row = InsertedRow {
            values: target.fields().map(|_| Value::Null).collect::<Row>(),
            time_ms: None,
        };
        for (column, expr) in columns.iter().zip(&given.value) {
            match (
                *column,
                expr::constant(expr, target.type_of(*column), self.functions)?,
            ) {
                (Column::Key(index), value) => row.values[index] = value,
                (Column::Value(index), value) => {
                    row.values[target.key.columns.len() + index] = value
                }
                (_, Value::BigInt(time_ms @ 0..)) => row.time_ms = Some(time_ms),
                _ => {
                    return Err(SqlError::mistake(
                        "ROWTIME cannot be null or negative",
                        expr.span,
                    ));
                }
            }
        }
        let missing = target
            .key_columns()
            .zip(&row.values)
            .find(|(_, value)| value.is_null());
        match missing.filter(|_| target.kind == SourceKind::Table) {
            Some((key, _)) => Err(SqlError::mistake(
                format!("a table's row needs a value for its key {}", name_of(key)),
                given.span,
            )),
            None => Ok(row),
        }
    }
}
