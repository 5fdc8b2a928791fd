//! Runs a push query that keeps no state straight on its source's records.

use millbeck::log::RecordRef;
use millbeck::{Rejection, Windowed};

use super::Result;
use super::evaluate::ExpressionErrors;
use super::keys::KeyFormat;
use super::output::PushedRow;
use super::row_steps::RowSteps;
use super::scan::Scanner;
use crate::catalog::{Catalog, Column};
use crate::plan::PushQuery;
use crate::plan::steps::Step;
use crate::syntax::ast::SourceKind;

/// Gives the rows of a push query, with no application, topic or store.
pub struct TailReader {
    scanner: Scanner,
    steps: RowSteps,
    keys: KeyFormat,
    key_parts: Vec<Option<Column>>,
    is_table: bool,
    errors: ExpressionErrors,
}

impl TailReader {
    /// A reader, if the query only selects from one source, and perhaps filters a stream. A table's
    /// filter has to remember which rows have passed. It waits for any schema that it needs.
    pub fn new(query: &PushQuery, catalog: &Catalog) -> Result<Option<Self>> {
        let (steps, first) = RowSteps::ending_at(&query.plan.root)?;
        let is_table = first.kind == SourceKind::Table;
        let scan = match &first.step {
            Step::Scan(scan) if !(is_table && steps.filters()) => scan,
            _ => return Ok(None),
        };
        Ok(Some(Self {
            scanner: Scanner::new(scan, 0, &catalog.schemas().waiting())?,
            steps,
            keys: KeyFormat::new(&first.key.part)?,
            key_parts: query.key_parts.clone(),
            is_table,
            errors: ExpressionErrors::default(),
        }))
    }

    /// The row or deletion that a record of the source's topic gives, if any.
    pub fn read(
        &self,
        partition: u32,
        record: &RecordRef<'_>,
    ) -> std::result::Result<Option<PushedRow>, Rejection> {
        let scanned = self.scanner.read(partition, record)?;
        let (key, errors) = (&scanned.key, &self.errors);
        Ok(match scanned.row {
            _ if self.is_table && key.bytes().is_none() => None,
            Some(row) => {
                let values = match scanned.window.map(|window| Windowed {
                    key: key.clone(),
                    window,
                }) {
                    Some(key) => self.steps.apply(&key, row, errors),
                    None => self.steps.apply(key, row, errors),
                };
                values.map(|values| PushedRow {
                    values,
                    is_deletion: false,
                })
            }
            None => self.is_table.then(|| {
                PushedRow::deletion(
                    &self.key_parts,
                    &self.keys.columns(key, errors),
                    scanned.window,
                )
            }),
        })
    }
}
