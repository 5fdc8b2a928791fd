//! `INSERT ... VALUES`.

use std::sync::Arc;

use millbeck_formats::{Row, Value};

use super::declare::check_has_values;
use super::resolve::unknown_column;
use super::{Checked, InsertedRow, Plan, Planner, gather};
use crate::catalog::{Catalog, Column, Source};
use crate::expr::{Conversion, EvalError, Meter};
use crate::functions::Registry;
use crate::syntax::ast::{Clause, Expr, Ident, InsertValues, SourceKind};
use crate::syntax::quote_name;
use crate::{SqlError, counted, expr};

/// The source that `name` means, if anything may write to it.
fn writable<'a>(catalog: &'a Catalog, name: &Ident) -> Result<&'a Arc<Source>, SqlError> {
    let source = catalog.require(name)?;
    if source.read_only {
        return Err(SqlError::mistake(
            format!("{name} was declared with SOURCE, and so is read-only"),
            name.span,
        ));
    }
    Ok(source)
}

/// The source that `name` means, if `INSERT INTO ... SELECT` may write to it.
pub(super) fn query_target<'a>(
    catalog: &'a Catalog,
    name: &Ident,
) -> Result<&'a Arc<Source>, SqlError> {
    let source = writable(catalog, name)?;
    let refuse = |message: String, help| Err(SqlError::mistake(message, name.span).with_help(help));
    if source.kind == SourceKind::Table {
        let message = format!("{name} is a table, and a query can insert only into a stream");
        refuse(
            message,
            "give the query a table of its own with CREATE TABLE ... AS SELECT",
        )
    } else if !source.headers.is_empty() {
        let message = format!("{name} has header columns, which a query cannot write");
        refuse(
            message,
            "declare a stream without them on the same topic, and insert into that",
        )
    } else {
        Ok(source)
    }
}

/// The source that `name` means, if rows from outside may be added to it.
pub(crate) fn insertable<'a>(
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
    Ok(source)
}

/// The source that `name` means, if a file may be loaded into it.
pub(super) fn loadable<'a>(
    catalog: &'a Catalog,
    name: &Ident,
) -> Result<&'a Arc<Source>, SqlError> {
    let source = insertable(catalog, name)?;
    // Its query's store would never see the rows, and so neither would a pull query.
    match catalog.creator(&source.name) {
        Some(query) if source.kind == SourceKind::Table => {
            let message = format!(
                "the query {} maintains {name}, so no file can be loaded into it",
                query.id
            );
            Err(SqlError::mistake(message, name.span).with_help("load what that query reads"))
        }
        _ => Ok(source),
    }
}

/// The columns that a statement lists, or else those that it means by listing none.
pub(crate) fn listed_columns(insert: &InsertValues, target: &Source) -> Checked<Vec<Column>> {
    if insert.columns.is_empty() {
        let values = target.value.columns.iter().filter(|_| !insert.is_deletion);
        let values = (0..values.count()).map(Column::Value);
        return Ok(target.key_columns().chain(values).collect());
    }
    gather(insert.columns.iter().enumerate().map(|(index, name)| {
        let column = target.column(&name.name);
        let is_same = |other: &Ident| target.column(&other.name) == column;
        let refuse = |predicate| Err(SqlError::mistake(format!("{name} {predicate}"), name.span));
        match column {
            None => Err(unknown_column(name, &[target])),
            Some(_) if insert.columns[..index].iter().any(is_same) => refuse("is listed twice"),
            Some(Column::Value(_)) if insert.is_deletion => refuse("is not a part of the key"),
            Some(column) => Ok(column),
        }
    }))
}

/// The values that a row gives for `columns`.
pub(crate) fn listed_values(
    given: &Clause<Vec<Expr>>,
    columns: &[Column],
    target: &Source,
    functions: &Registry,
    conversion: Conversion,
) -> Result<Vec<Value>, SqlError> {
    if given.value.len() != columns.len() {
        let names = columns
            .iter()
            .map(|column| quote_name(target.name_of(*column)));
        let mut help = format!("the columns are {}", names.collect::<Vec<_>>().join(", "));
        if !target.headers.is_empty() {
            help.push_str("; a header column cannot be inserted");
        }
        let (wanted, found) = (counted(columns.len() as u64, "value"), given.value.len());
        let message = format!("expected {wanted}, but found {found}");
        return Err(SqlError::mistake(message, given.span).with_help(help));
    }
    let meter = Meter::new(&drop::<EvalError>);
    let value = |(column, expr): (&Column, &Expr)| {
        let value = expr::constant_by(conversion, expr, target.type_of(*column), functions)?;
        let held = meter.hold(&value);
        held.map(|()| value)
            .map_err(|error| SqlError::mistake(error.to_string(), expr.span))
    };
    columns.iter().zip(&given.value).map(value).collect()
}

impl Planner<'_> {
    pub(super) fn insert_values(&self, insert: &InsertValues) -> Checked<Plan> {
        let target = insertable(self.catalog, &insert.target)?;
        self.check_delete(insert, target)?;
        let columns = listed_columns(insert, target)?;
        gather(columns.iter().zip(&insert.columns).map(|(column, name)| {
            let reason = match column {
                Column::Key(_) | Column::Value(_) | Column::RowTime => return Ok(()),
                Column::Header(_) => "is read from a record's headers",
                _ => "is set by the log",
            };
            Err(SqlError::mistake(
                format!("{name} {reason}, and cannot be inserted"),
                name.span,
            ))
        }))?;
        // The plan holds all of the rows at once.
        let meter = Meter::new(&drop::<EvalError>);
        let row = |given: &Clause<Vec<Expr>>| {
            let row = self.inserted_row(target, &columns, given, insert.is_deletion)?;
            let held = meter.hold(&Value::Struct(row.values.as_slice().into()));
            held.map_err(|error| SqlError::mistake(error.to_string(), given.span))?;
            Ok(row)
        };
        let rows = gather(
            insert
                .rows
                .iter()
                .take_while(|_| meter.spend(0).is_ok())
                .map(row),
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
        is_deletion: bool,
    ) -> Result<InsertedRow, SqlError> {
        let name_of = |column: Column| quote_name(target.name_of(column));
        // ksqlDB drops a struct's unknown fields without a word.
        let conversion = if self.settings.is_strict {
            Conversion::Trimming
        } else {
            Conversion::Implicit
        };
        let values = listed_values(given, columns, target, self.functions, conversion)?;
        let mut row = InsertedRow {
            values: target.fields().map(|_| Value::Null).collect::<Row>(),
            time_ms: None,
            is_deletion,
            span: given.span,
        };
        for ((column, value), expr) in columns.iter().zip(values).zip(&given.value) {
            match (*column, value) {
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
