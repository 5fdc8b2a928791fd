//! Brings the rows of each group together, as the arguments of its aggregate calls.

use std::sync::Arc;

use millbeck::{Stream, Table, Windowed};
use millbeck_formats::Row;

use super::data::{Key, RecordKey, Values};
use super::evaluate::Projection;
use super::flow::{Flow, with_row};
use super::keys::KeyFormat;
use super::{Result, aggregate};
use crate::plan::steps::{Aggregation, Node};
use crate::syntax::ast::SourceKind;

impl Flow<'_> {
    /// The table of the groups' states.
    pub(super) fn aggregate<K: RecordKey>(
        &self,
        step: &Arc<Aggregation>,
        node: &Node,
    ) -> Result<Table<K, Values>> {
        let input = node.input();
        let arguments = match (input.kind, input.key.window) {
            (SourceKind::Table, None) => return self.aggregate_table::<Key, K>(step, node),
            (SourceKind::Table, Some(_)) => {
                return self.aggregate_table::<Windowed<Key>, K>(step, node);
            }
            (SourceKind::Stream, None) if !step.shuffles => self.group_in_place(step, node)?,
            (SourceKind::Stream, None) => self.regroup::<Key>(step, node)?,
            (SourceKind::Stream, Some(_)) => self.regroup::<Windowed<Key>>(step, node)?,
        };
        let arguments = self.with_members(arguments, step, node);
        Ok(K::aggregate(&arguments.group_by_key(), step))
    }

    fn aggregate_table<Old: RecordKey, K: RecordKey>(
        &self,
        step: &Arc<Aggregation>,
        node: &Node,
    ) -> Result<Table<K, Values>> {
        let group = self.grouper(step, node)?;
        let groups = self
            .table::<Old>(node.input())?
            .group_by(move |_, Values(row)| {
                let (key, arguments) = group(row);
                (K::assemble(key, None), arguments)
            });
        if !step.keeps_members() {
            return Ok(aggregate::of_table(&groups, step));
        }
        let changes = self.with_tallies(&groups.changes(), step, node);
        Ok(aggregate::of_changes(&changes.group_by_key(), step))
    }

    fn regroup<Old: RecordKey>(
        &self,
        step: &Arc<Aggregation>,
        node: &Node,
    ) -> Result<Stream<Key, Values>> {
        let (rows, group) = (self.stream::<Old>(node.input())?, self.grouper(step, node)?);
        Ok(rows.transform(move |record, forward| with_row(record, forward, |_, row| group(row))))
    }

    fn group_in_place(&self, step: &Aggregation, node: &Node) -> Result<Stream<Key, Values>> {
        let (projection, errors) = (Projection::new(&step.arguments), Arc::clone(&self.errors));
        Ok(self
            .stream::<Key>(node.input())?
            .transform_values(move |record, forward| {
                with_row(record, forward, |key, mut row| {
                    projection.apply(&mut row, &errors);
                    (key, Values(row))
                })
            }))
    }

    /// Gives a row's group, and the arguments of the aggregate calls.
    fn grouper(
        &self,
        step: &Arc<Aggregation>,
        node: &Node,
    ) -> Result<impl Fn(Row) -> (Key, Values) + use<>> {
        let (keys, arguments) = (
            KeyFormat::new(&node.key.part)?,
            Projection::new(&step.arguments),
        );
        let (step, errors) = (Arc::clone(step), Arc::clone(&self.errors));
        Ok(move |mut row: Row| {
            let key = keys.compute(&step.keys, &row, true, &errors);
            arguments.apply(&mut row, &errors);
            (key, Values(row))
        })
    }
}
