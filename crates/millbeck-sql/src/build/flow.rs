//! Draws a plan's tree with the library's operators.

use std::sync::Arc;

use millbeck::{
    Builder, DataCodec, DropReason, Forward, Record, Source, StartAt, Stream, Table, Windowed,
};
use millbeck_formats::Row;

use super::Result;
use super::data::{Key, RecordKey, Values};
use super::evaluate::ExpressionErrors;
use super::keys::SinkKeys;
use super::lifetime::expiring;
use super::output::Output;
use super::row_steps::RowSteps;
use super::scan::Scanner;
use super::shared::Shared;
use super::stored::StoredTable;
use crate::catalog::Catalog;
use crate::plan::QueryPlan;
use crate::plan::steps::{Node, Scan, Step};
use crate::syntax::ast::SourceKind;

/// A stream of rows. A record whose value is null has none.
pub(super) type Rows<K> = Stream<K, Option<Values>>;

pub(super) struct Flow<'a> {
    pub builder: Builder,
    pub plan: &'a QueryPlan,
    pub output: Output<'a>,
    pub catalog: &'a Catalog,
    pub start_at: StartAt,
    pub errors: Arc<ExpressionErrors>,
    pub shared: Shared,
}

impl Flow<'_> {
    /// Returns the store for pull queries, if the query keeps a table for them.
    pub(super) fn draw(&self) -> Result<Option<StoredTable>> {
        match self.plan.window {
            None => self.draw_with::<Key>(),
            Some(_) => self.draw_with::<Windowed<Key>>(),
        }
    }

    fn draw_with<K: RecordKey>(&self) -> Result<Option<StoredTable>> {
        let root = &self.plan.root;
        let (rows, stored) = match root.kind {
            SourceKind::Stream => (self.deduplicated(self.stream::<K>(root)?), None),
            SourceKind::Table => self.result_table(root)?,
        };
        let written = match self.output {
            Output::Sink(sink) => &sink.key,
            _ => &root.key.part,
        };
        let schemas = self.catalog.schemas();
        let mut keys = SinkKeys::new(&root.key.part, written, schemas)?;
        if self.plan.has_partition_by() {
            keys = keys.wrapping_null(written, schemas)?;
        }
        let keys = K::codec(keys, root.key.window);
        self.output
            .write(&rows, keys, self.plan, schemas, &self.errors)?;
        Ok(stored)
    }

    pub(super) fn stream<K: RecordKey>(&self, node: &Node) -> Result<Rows<K>> {
        match &node.step {
            Step::Scan(scan) => self.scan_stream(scan),
            Step::Shuffle(shuffle) => self.shuffle(&self.stream(node.input())?, shuffle, node),
            Step::Join(join) => self.join_stream(join, node),
            Step::PartitionBy(step) => match node.input().key.window {
                None => self.partition_by::<Key, K>(step, node),
                Some(_) => self.partition_by::<Windowed<Key>, K>(step, node),
            },
            Step::Explode(arrays) => self.explode(arrays, node),
            Step::ReadKey | Step::ReadBound(_) | Step::Filter(_) | Step::Project(_) => {
                self.stream_row_steps(node)
            }
            Step::ReadTime => self.read_time(node),
            Step::Union => self.union_of_streams(node),
            Step::Running(step) => self.running(step, node),
            Step::Aggregate(_) | Step::TopN(_) => unreachable!("these steps give a table"),
        }
    }

    pub(super) fn table<K: RecordKey>(&self, node: &Node) -> Result<Table<K, Values>> {
        match &node.step {
            Step::Scan(scan) => Ok(expiring(self.scan_table(scan)?, node)),
            Step::Shuffle(shuffle) => {
                let updates = self.table::<K>(node.input())?.to_stream();
                Ok(expiring(
                    self.shuffle(&updates, shuffle, node)?.to_table(),
                    node,
                ))
            }
            Step::Join(join) => self.join_tables(join, node),
            Step::Union => self.union_of_tables(node),
            Step::TopN(step) => K::top_n(self, step, node),
            Step::ReadKey
            | Step::ReadBound(_)
            | Step::Filter(_)
            | Step::Project(_)
            | Step::Aggregate(_) => {
                let (steps, first) = RowSteps::ending_at(node)?;
                Ok(self.view(&self.table_under(first)?, steps))
            }
            Step::PartitionBy(_) | Step::Explode(_) | Step::ReadTime | Step::Running(_) => {
                unreachable!("these steps take a stream")
            }
        }
    }

    /// The table that a run of row steps starts from. An aggregate's holds its groups' states.
    fn table_under<K: RecordKey>(&self, node: &Node) -> Result<Table<K, Values>> {
        match &node.step {
            Step::Aggregate(step) => self.shared_aggregate(step, node),
            _ => self.table(node),
        }
    }

    fn view<K: RecordKey>(&self, table: &Table<K, Values>, steps: RowSteps) -> Table<K, Values> {
        let errors = Arc::clone(&self.errors);
        table.filter_map_values(move |key, Values(row)| steps.apply(key, row, &errors).map(Values))
    }

    /// The updates of the query's result, and the store that pull queries read.
    fn result_table<K: RecordKey>(&self, root: &Node) -> Result<(Rows<K>, Option<StoredTable>)> {
        let (steps, first) = RowSteps::ending_at(root)?;
        let (is_pulled, filters) = (!matches!(self.output, Output::Push { .. }), steps.filters());
        let mut table = self.table_under::<K>(first)?;
        // A table with no store to read keeps its result, whose layout no later change of the filter
        // or the projection can upset.
        let after_store = if first.serves_pull_queries() {
            Some(steps)
        } else {
            table = self.view(&table, steps);
            None
        };
        if is_pulled || filters {
            table = self.expiring_result(table.stored());
        }
        let stored = is_pulled.then(|| StoredTable::new(&table, after_store.clone(), root));
        if let Some(steps) = after_store {
            table = self.view(&table, steps);
        }
        // Below a store, a filter knows which rows there were, and deletes only those.
        if filters {
            table = table.filter(|_, _| true);
        }
        Ok((table.to_stream(), stored.transpose()?))
    }

    fn stream_row_steps<K: RecordKey>(&self, node: &Node) -> Result<Rows<K>> {
        let ((steps, first), errors) = (RowSteps::ending_at(node)?, Arc::clone(&self.errors));
        let rows = self.stream::<K>(first)?;
        if !steps.filters() {
            return Ok(
                rows.map_values(move |key, value| steps.apply(key, value?.0, &errors).map(Values))
            );
        }
        Ok(rows.transform_values(move |mut record, forward| {
            let Some(Values(row)) = &mut record.value else {
                forward.count_drop(DropReason::NullValue);
                return Ok(());
            };
            if steps.apply_in_place(&record.key, row, &errors) {
                forward.send(record);
            }
            Ok(())
        }))
    }

    pub(super) fn read_stream<K: RecordKey>(&self, scan: &Scan) -> Result<Rows<K>> {
        Ok(self.builder.stream(self.source(scan)?))
    }

    pub(super) fn read_table<K: RecordKey>(&self, scan: &Scan) -> Result<Table<K, Values>> {
        Ok(self.builder.table(self.source(scan)?))
    }

    pub(super) fn source<K: RecordKey>(&self, scan: &Scan) -> Result<Source<K, Option<Values>>> {
        let is_stream = scan.source.kind == SourceKind::Stream;
        let spare = if is_stream { self.appended_to(scan) } else { 0 };
        let scanner = Scanner::new(scan, spare, self.catalog.schemas())?;
        let topic = &scan.source.topic;
        let keys = K::codec(DataCodec::default(), scan.source.window);
        let source = Source::decoded_by(topic, keys, move |partition, record| {
            let scanned = scanner.read(partition, &record)?;
            Ok(Record {
                key: K::assemble(scanned.key, scanned.window),
                value: scanned.row.map(Values),
                timestamp: scanned.time_ms,
                headers: record.headers.into(),
            })
        });
        // A table is always read whole, and its times close no window.
        if scan.source.lifetime.is_preloaded {
            return Ok(source.preload());
        } else if !is_stream {
            return Ok(source);
        }
        let writers = self.catalog.writers(topic);
        Ok(
            writers.fold(source.start_at(self.start_at), |source, writer| {
                source.written_by(&self.catalog.application_id(&writer.id))
            }),
        )
    }

    /// How many columns the tables that a stream is joined to will add to its rows, in place.
    fn appended_to(&self, stream: &Scan) -> usize {
        let is_leftmost = std::ptr::eq(self.plan.root.leftmost(), stream);
        let joined = self
            .plan
            .root
            .nodes()
            .into_iter()
            .filter_map(|node| node.inputs.get(1));
        let tables = joined.filter(|right| is_leftmost && right.kind == SourceKind::Table);
        tables.map(|table| table.width).sum()
    }
}

/// Forwards what `step` makes of a record's row. A record without one is dropped, and counted.
#[inline]
pub(super) fn with_row<K, L, W>(
    record: Record<K, Option<Values>>,
    forward: &mut Forward<'_, L, W>,
    step: impl FnOnce(K, Row) -> (L, W),
) -> std::result::Result<(), millbeck::BoxError> {
    let Record {
        key,
        value,
        timestamp,
        headers,
    } = record;
    match value.map(|Values(row)| step(key, row)) {
        Some((key, value)) => forward.send(Record {
            key,
            value,
            timestamp,
            headers,
        }),
        None => forward.count_drop(DropReason::NullValue),
    }
    Ok(())
}
