//! Draws a plan's steps with the library's operators.

use std::sync::Arc;

use millbeck::{
    Builder, Codec, DataCodec, DropReason, Forward, OnError, Record, Source, StartAt, Stream,
    Table, Windowed,
};
use millbeck_formats::{Row, Value};

use super::data::{Key, RecordKey, Values};
use super::evaluate::{ExpressionErrors, Projection};
use super::keys::{KeyFormat, SinkKeys, windowed};
use super::output::Output;
use super::pull::StoredTable;
use super::results::Results;
use super::scan::Scanner;
use super::{Result, aggregate};
use crate::catalog::{Catalog, KeyWindow};
use crate::expr::Compiled;
use crate::plan::QueryPlan;
use crate::plan::steps::{Aggregation, Regroup, Scan};
use crate::syntax::ast::SourceKind;

/// A stream of rows. A record whose value is null has none.
pub(super) type Rows<K> = Stream<K, Option<Values>>;

/// The store for pull queries, if the query keeps a table for them.
type Drawn = Result<Option<StoredTable>>;

pub(super) struct Flow<'a> {
    pub builder: Builder,
    pub plan: &'a QueryPlan,
    pub output: Output<'a>,
    pub catalog: &'a Catalog,
    pub start_at: StartAt,
    pub errors: Arc<ExpressionErrors>,
}

impl Flow<'_> {
    pub(super) fn draw(&self) -> Drawn {
        let scan = &self.plan.scan;
        match (scan.source.kind, scan.source.window) {
            (SourceKind::Stream, None) => {
                let rows = self
                    .builder
                    .stream(self.source(scan, DataCodec::<Key>::default())?);
                let rows = self.filter(
                    self.plan
                        .joins
                        .iter()
                        .try_fold(rows, |rows, join| self.join(&rows, join))?,
                );
                match &self.plan.regroup {
                    Regroup::GroupBy(step) if !step.shuffles => self.group_in_place(&rows, step),
                    _ => self.regroup(&rows, self.sink_keys()?),
                }
            }
            (SourceKind::Stream, Some(window)) => {
                let rows = self
                    .builder
                    .stream(self.source(scan, windowed(DataCodec::default(), window))?);
                self.regroup(&self.filter(rows), self.windowed_sink_keys(window)?)
            }
            (SourceKind::Table, None) => self.table(
                self.builder
                    .table(self.source(scan, DataCodec::<Key>::default())?),
                self.sink_keys()?,
            ),
            (SourceKind::Table, Some(window)) => {
                let table = self
                    .builder
                    .table(self.source(scan, windowed(DataCodec::default(), window))?);
                self.table(table, self.windowed_sink_keys(window)?)
            }
        }
    }

    fn sink_keys(&self) -> Result<SinkKeys> {
        match self.output {
            Output::Sink(sink) => SinkKeys::new(&self.plan.key, &sink.key),
            _ => SinkKeys::new(&self.plan.key, &self.plan.key),
        }
    }

    fn windowed_sink_keys(&self, window: KeyWindow) -> Result<impl Codec<Windowed<Key>>> {
        Ok(windowed(self.sink_keys()?, window))
    }

    pub(super) fn source<K: RecordKey>(
        &self,
        scan: &Scan,
        keys: impl Codec<K>,
    ) -> Result<Source<K, Option<Values>>> {
        let is_stream = scan.source.kind == SourceKind::Stream;
        let joined = self
            .plan
            .joins
            .iter()
            .map(|join| join.table.columns.len())
            .sum();
        let scanner = Scanner::new(scan, if is_stream { joined } else { 0 })?;
        let topic = &scan.source.topic;
        let source = Source::decoded_by(topic, keys, move |partition, record| {
            let scanned = scanner.read(partition, &record)?;
            Ok(Record {
                key: K::assemble(scanned.key, scanned.window),
                value: scanned.row.map(Values),
                timestamp: scanned.time_ms,
                headers: record.headers.into(),
            })
        });
        let source = source.on_error(OnError::Skip);
        // A table is always read whole, and its times close no window.
        if !is_stream {
            return Ok(source);
        }
        let writers = self.catalog.writers(topic);
        Ok(
            writers.fold(source.start_at(self.start_at), |source, writer| {
                source.written_by(&writer.id)
            }),
        )
    }

    fn filter<K: RecordKey>(&self, rows: Rows<K>) -> Rows<K> {
        let (Some(condition), errors) = (self.plan.filter.clone(), Arc::clone(&self.errors)) else {
            return rows;
        };
        rows.transform_values(move |record, forward| {
            match &record.value {
                Some(Values(row)) if errors.holds(&condition, row) => forward.send(record),
                Some(_) => {}
                None => forward.count_drop(DropReason::NullValue),
            }
            Ok(())
        })
    }

    fn regroup<K: RecordKey>(&self, rows: &Rows<K>, keys: impl Codec<K>) -> Drawn {
        match &self.plan.regroup {
            Regroup::Keep => self.finish_stream(rows, keys),
            Regroup::PartitionBy {
                keys,
                from_key_alone,
            } => self.finish_stream(
                &self.partition_by(rows, keys, from_key_alone)?,
                self.sink_keys()?,
            ),
            Regroup::GroupBy(step) => {
                let group = self.grouper(step)?;
                let arguments = rows.transform(move |record, forward| {
                    with_row(record, forward, |_, row| group(row))
                });
                self.aggregate(&arguments, step)
            }
        }
    }

    /// The sink places each record by its new key, so this needs no shuffle of its own.
    fn partition_by<K: RecordKey>(
        &self,
        rows: &Rows<K>,
        exprs: &Arc<[Compiled]>,
        from_key_alone: &[bool],
    ) -> Result<Rows<Key>> {
        let (keys, exprs, errors) = (
            KeyFormat::new(&self.plan.key)?,
            Arc::clone(exprs),
            Arc::clone(&self.errors),
        );
        let scanner = Scanner::new(&self.plan.scan, 0)?;
        let from_key_alone = from_key_alone.to_vec();
        Ok(rows.select_key(move |key, value| {
            if let Some(Values(row)) = value {
                return keys.compute(&exprs, row, false, &errors);
            }
            let Ok(row) = scanner.key_row(key.key()) else {
                return Key::NULL;
            };
            let column = |(expr, is_known): (&Compiled, &bool)| {
                if *is_known {
                    errors.value(expr, &row)
                } else {
                    Value::Null
                }
            };
            let columns: Row = exprs.iter().zip(&from_key_alone).map(column).collect();
            errors.recover(keys.encode(&columns)).unwrap_or(Key::NULL)
        }))
    }

    /// Gives a row's group, and the arguments of the aggregate calls.
    fn grouper(&self, step: &Arc<Aggregation>) -> Result<impl Fn(Row) -> (Key, Values) + use<>> {
        let (keys, arguments) = (
            KeyFormat::new(&self.plan.key)?,
            Projection::new(&step.arguments),
        );
        let (step, errors) = (Arc::clone(step), Arc::clone(&self.errors));
        Ok(move |mut row: Row| {
            let key = keys.compute(&step.keys, &row, true, &errors);
            arguments.apply(&mut row, &errors);
            (key, Values(row))
        })
    }

    fn group_in_place(&self, rows: &Rows<Key>, step: &Arc<Aggregation>) -> Drawn {
        let (projection, errors) = (Projection::new(&step.arguments), Arc::clone(&self.errors));
        let arguments = rows.transform_values(move |record, forward| {
            with_row(record, forward, |key, mut row| {
                projection.apply(&mut row, &errors);
                (key, Values(row))
            })
        });
        self.aggregate(&arguments, step)
    }

    fn aggregate(&self, arguments: &Stream<Key, Values>, step: &Arc<Aggregation>) -> Drawn {
        let groups = arguments.group_by_key();
        match step.window.zip(self.plan.window) {
            Some((window, in_keys)) => self.finish_table(
                aggregate::of_windows(&groups, step, window),
                self.windowed_sink_keys(in_keys)?,
            ),
            None => self.finish_table(aggregate::of_stream(&groups, step), self.sink_keys()?),
        }
    }

    fn table<K: RecordKey>(&self, mut table: Table<K, Values>, keys: impl Codec<K>) -> Drawn {
        let Some(step) = self.plan.aggregation() else {
            return self.finish_table(table, keys);
        };
        if let (Some(condition), errors) = (self.plan.filter.clone(), Arc::clone(&self.errors)) {
            table = table.filter(move |_, Values(row)| errors.holds(&condition, row));
        }
        let group = self.grouper(step)?;
        let groups = table.group_by(move |_, Values(row)| group(row));
        self.finish_table(aggregate::of_table(&groups, step), self.sink_keys()?)
    }

    fn finish_stream<K: RecordKey>(&self, rows: &Rows<K>, keys: impl Codec<K>) -> Drawn {
        let (projection, errors) = (
            Results::new(self.plan)?.projection,
            Arc::clone(&self.errors),
        );
        let rows = rows.map_values(move |_, mut value| {
            if let Some(Values(row)) = &mut value {
                projection.apply(row, &errors);
            }
            value
        });
        self.output
            .write(&rows, keys, self.plan, &self.errors)
            .map(|()| None)
    }

    fn finish_table<K: RecordKey>(
        &self,
        mut table: Table<K, Values>,
        keys: impl Codec<K>,
    ) -> Drawn {
        let results = Arc::new(Results::new(self.plan)?);
        // With a store above it, a filter knows which rows used to pass, and deletes only those.
        if results.condition.is_some() {
            table = table.stored();
        }
        let is_pulled = !matches!(self.output, Output::Push { .. });
        let stored = is_pulled.then(|| StoredTable {
            store: K::store(table.queryable()),
            results: Arc::clone(&results),
        });
        let (has_condition, errors) = (results.condition.is_some(), Arc::clone(&self.errors));
        let mut rows = table.map_values(move |key, Values(stored)| {
            results
                .row(key.key(), key.window(), stored, &errors)
                .map(Values)
        });
        if has_condition {
            rows = rows.filter(|_, row| row.is_some());
        }
        let rows = rows.to_stream().map_values(|_, row| row.flatten());
        self.output
            .write(&rows, keys, self.plan, &self.errors)
            .map(|()| stored)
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
