//! Appends a table's row to each row of a stream.

use std::sync::Arc;

use millbeck::{DataCodec, Table};
use millbeck_formats::Value;

use super::Result;
use super::data::{Key, Values};
use super::flow::{Flow, Rows, with_row};
use super::keys::KeyFormat;
use crate::plan::steps::TableJoin;

impl Flow<'_> {
    pub(super) fn join(&self, rows: &Rows<Key>, join: &Arc<TableJoin>) -> Result<Rows<Key>> {
        let table: Table<Key, Values> = self
            .builder
            .table(self.source(&join.table, DataCodec::<Key>::default())?);
        let mut rows = rows.clone();
        if join.shuffles {
            let (join, errors) = (Arc::clone(join), Arc::clone(&self.errors));
            let keys = KeyFormat::new(&join.table.source.key)?;
            rows = rows.transform(move |record, forward| {
                with_row(record, forward, |key, mut row| {
                    let key = join.new_key.as_ref().map_or(key, |expr| {
                        keys.compute(std::slice::from_ref(expr), &row, true, &errors)
                    });
                    join.spent
                        .iter()
                        .for_each(|index| row[*index] = Value::Null);
                    (key, Some(Values(row)))
                })
            });
        }
        let width = join.table.columns.len();
        let append = move |_: &Key, mut left: Option<Values>, right: Option<&Values>| {
            if let Some(Values(row)) = &mut left {
                match right {
                    Some(Values(columns)) => row.extend(columns.iter().cloned()),
                    None => row.resize(row.len() + width, Value::Null),
                }
            }
            left
        };
        Ok(if join.is_left {
            rows.left_join_table(&table, append)
        } else {
            rows.join_table(&table, move |key, left, right| {
                append(key, left, Some(right))
            })
        })
    }
}
