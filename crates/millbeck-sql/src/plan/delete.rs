//! What `DELETE` needs beyond an `INSERT` of its keys.

use super::Planner;
use super::resolve::unknown_column;
use crate::SqlError;
use crate::catalog::{Column, Source};
use crate::syntax::ast::{InsertValues, SourceKind};
use crate::syntax::quote_name;

impl Planner<'_> {
    pub(super) fn check_delete(&self, rows: &InsertValues, table: &Source) -> Result<(), SqlError> {
        let (Some(condition), name) = (rows.condition, &rows.target) else {
            return Ok(());
        };
        if table.kind == SourceKind::Stream {
            let message = format!("{name} is a stream, and only a table's rows can be deleted");
            return Err(SqlError::mistake(message, name.span));
        }
        // Its query's store would keep the row, and write it again.
        if let Some(query) = self.catalog.creator(&table.name) {
            let message = format!("the query {} maintains {name}", query.id);
            return Err(SqlError::mistake(message, name.span)
                .with_help("delete from what that query reads"));
        }
        let mut missing: Vec<Column> = table.key_columns().collect();
        for given in &rows.columns {
            match table.column(&given.name) {
                Some(key @ Column::Key(_)) => missing.retain(|column| *column != key),
                Some(_) => {
                    let message = format!("{given} is not a part of the key of {name}");
                    return Err(SqlError::mistake(message, given.span)
                        .with_help("DELETE finds rows by their keys, which a SELECT can list"));
                }
                None => return Err(unknown_column(given, &[table])),
            }
        }
        missing.first().map_or(Ok(()), |column| {
            let column = quote_name(table.name_of(*column));
            let message = format!("DELETE needs the whole key, and this does not give {column}");
            Err(SqlError::mistake(message, condition))
        })
    }
}
