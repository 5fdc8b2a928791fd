//! Pull queries and `COPY ... TO`.

use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use millbeck::log::RecordRef;
use millbeck::{Consumer, DataCodec, Metrics, Reach, Record, Source};
use millbeck_formats::files::{FileOptions, RowWriter};
use millbeck_formats::{Field, Row, Value};

use super::report::{QueryReport, counted};
use super::run::Run;
use super::{Notice, Place, Result, RowSink};
use crate::SqlError;
use crate::build::{Finisher, PullReader};
use crate::plan::{PullFrom, PullQuery};
use crate::syntax::ast::Clause;
use crate::syntax::quote_name;

#[doc(hidden)]
impl RowSink for RowWriter<'_> {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        self.write(values)
    }

    fn flush(&mut self) -> io::Result<()> {
        RowWriter::flush(self)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        RowWriter::finish(*self)
    }
}

impl Run<'_> {
    pub(super) fn pull(&mut self, query: &PullQuery, name: String) -> Result<()> {
        let written = match self.listener.open_result(&query.columns) {
            Ok(sink) => self.write_rows(query, name, sink)?,
            Err(error) => Err(error),
        };
        self.unless_closed(written).map(drop)
    }

    pub(super) fn constants(&mut self, columns: &[Field], row: &[Value]) -> Result<()> {
        let opened = self.listener.open_result(columns);
        let written = opened.and_then(|mut sink| sink.row(row).and_then(|()| sink.finish()));
        self.unless_closed(written).map(drop)
    }

    pub(super) fn export(
        &mut self,
        query: &PullQuery,
        name: String,
        path: &Clause<String>,
        options: &FileOptions,
    ) -> Result<()> {
        let place = self.script.place(&path.value);
        let writer = match &place {
            Place::Standard if self.is_output_closed => return Ok(()),
            Place::Standard => self
                .listener
                .standard_output()
                .and_then(|output| RowWriter::new(output, &query.columns, options)),
            Place::Path(path) => RowWriter::create(path, &query.columns, options),
        };
        let written = match writer {
            Ok(writer) => self.write_rows(query, name, Box::new(writer))?,
            Err(error) => Err(error),
        };
        if place == Place::Standard {
            return self.unless_closed(written).map(drop);
        }
        let rows = written.map_err(|error| {
            SqlError::runtime(format_args!("cannot write {place}: {error}")).or_at(path.span)
        })?;
        let (rows, source) = (counted(rows, "row"), quote_name(&query.source().name));
        self.listener
            .notice(Notice::Note(format!("wrote {rows} of {source} to {place}")));
        Ok(())
    }

    /// Gives the number of rows, or the sink's error.
    fn write_rows(
        &mut self,
        query: &PullQuery,
        name: String,
        mut sink: Box<dyn RowSink>,
    ) -> Result<io::Result<u64>> {
        let keeper = match &query.from {
            PullFrom::Topic => None,
            PullFrom::Query(keeper) => Some(keeper.id.clone()),
            PullFrom::Materialised => {
                let id = self
                    .engine
                    .queries
                    .materialise(query.source(), &self.engine.session)?;
                self.settle()?;
                Some(id)
            }
        };
        let (mut rows, mut written) = (0, Ok(()));
        let interrupt = &self.engine.interrupt;
        let mut give = |row: Option<Row>| {
            if let Some(row) = row.filter(|_| query.limit != Some(0)) {
                written = sink.row(&row);
                rows += 1;
            }
            let is_over =
                written.is_err() || query.limit == Some(rows) || interrupt.load(Ordering::Relaxed);
            if is_over {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let reader = PullReader::new(query, self.engine.catalog())?;
        let mut finisher = Finisher::new(query, reader.errors(), &self.engine.sort_space);
        let mut metrics = Metrics::default();
        let mut each = |row: Option<Row>| -> Result<ControlFlow<()>> {
            Ok(give(row.map_or(Ok(None), |row| finisher.push(row))?))
        };
        match keeper {
            Some(id) => {
                let (application, table) = self.engine.queries.table(&id)?;
                for row in reader.read_table(application, table, Reach::default())? {
                    metrics.records_in += 1;
                    if each(Some(row?))?.is_break() {
                        break;
                    }
                }
            }
            None => self.read_topic(query, &reader, &mut metrics, &mut each)?,
        }
        while give(None).is_continue()
            && let Some(row) = finisher.next_row()?
            && give(Some(row)).is_continue()
        {}
        metrics.records_out = rows;
        let report = QueryReport {
            name,
            ..QueryReport::default()
        }
        .with_figures(metrics, reader.errors());
        if report.has_losses() {
            self.engine.queries.add_report(report);
        }
        // Half a file must not take the place of a whole one.
        self.check_interrupt()?;
        Ok(written.and_then(|()| sink.finish()).map(|()| rows))
    }

    /// Calls `each` for every record, with its row if it gives one.
    fn read_topic(
        &self,
        query: &PullQuery,
        reader: &PullReader<'_>,
        metrics: &mut Metrics,
        each: &mut dyn FnMut(Option<Row>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let topic = &query.source().topic;
        let source = Source::decoded_by(topic, DataCodec::default(), |partition, raw| {
            let value = (partition, raw.offset, raw.value.map(<[u8]>::to_vec));
            Ok(Record {
                headers: raw.headers.into(),
                ..Record::new(raw.key.map(<[u8]>::to_vec), value, raw.timestamp)
            })
        });
        let mut consumer = Consumer::new(self.engine.runtime.log(), source)?;
        while let Some(Record {
            key,
            value: (partition, offset, value),
            timestamp,
            headers,
        }) = consumer.poll()?
        {
            let raw = RecordRef {
                offset,
                timestamp,
                key: key.as_deref(),
                value: value.as_deref(),
                headers: headers.as_raw(),
            };
            metrics.records_in += 1;
            let row = reader
                .read_record(partition, &raw)
                .unwrap_or_else(|rejection| {
                    *metrics.dropped.entry(rejection.reason()).or_default() += 1;
                    metrics.first_skipped.get_or_insert_with(|| {
                        format!("at offset {offset} of {topic}-{partition}: {rejection}")
                    });
                    None
                });
            if each(row)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
