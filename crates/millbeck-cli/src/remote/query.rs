//! `SELECT` and `PRINT`, whose replies are read as they come.

use std::io::{self, BufRead, Write};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use millbeck_formats::Field;
use millbeck_sql::syntax::Span;
use millbeck_sql::{Listener, Notice, RowSink};
use serde_json::json;

use super::connection::Refusal;
use super::rows::Frame;
use super::{ConnectionArguments, Remote, Result, Run, Stop, spawn, unless_closed};
use crate::console::Output;
use crate::table::escape;

#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    rows: Option<u64>,
    time: Option<Duration>,
}

impl Limits {
    pub(super) fn of(arguments: &ConnectionArguments) -> Self {
        Self {
            rows: arguments.query_row_limit.map(u64::from),
            time: (arguments.query_timeout).map(|ms| Duration::from_millis(ms.get())),
        }
    }
}

/// Why a query did not come to its end.
pub(super) enum Fault {
    Stop(Stop),
    Refused(Refusal),
    Unwritable(io::Error),
    /// It was cut short by this flag.
    Limit(&'static str),
}

enum Event {
    Line(String),
    Quiet,
    End,
}

/// A query that is under way.
pub(super) struct Query<'a> {
    remote: &'a Remote,
    /// Each line of the reply, and then `None`.
    lines: Receiver<Result<Option<String>, Refusal>>,
    limits: Limits,
    began: Instant,
    /// Set while the server is running it.
    id: Option<String>,
    pub rows: u64,
    /// Opened by the header. The caller finishes it, or not.
    pub sink: Option<Box<dyn RowSink>>,
}

impl<'a> Query<'a> {
    pub(super) fn start(remote: &'a Remote, sql: &str, limits: Limits) -> Result<Self> {
        let (connection, body) = (remote.connection.clone(), remote.body(sql));
        let lines = spawn(move |lines| {
            let ended = connection.post("/query", &body).and_then(|reply| {
                for line in reply.lines() {
                    let line = line.map_err(|cause| connection.unreadable(cause))?;
                    if lines.send(Ok(Some(line))).is_err() {
                        break;
                    }
                }
                Ok(None)
            });
            lines.send(ended).ok();
        })?;
        Ok(Self {
            remote,
            lines,
            limits,
            began: Instant::now(),
            id: None,
            rows: 0,
            sink: None,
        })
    }

    fn next_event(&self) -> Result<Event, Fault> {
        if self.limits.rows == Some(self.rows) {
            return Err(Fault::Limit("--query-row-limit"));
        }
        if (self.limits.time).is_some_and(|time| self.began.elapsed() >= time) {
            return Err(Fault::Limit("--query-timeout"));
        }
        match self.remote.receive(&self.lines).map_err(Fault::Stop)? {
            None => Ok(Event::Quiet),
            Some(Ok(Some(line))) => Ok(Event::Line(line)),
            Some(Ok(None)) => Ok(Event::End),
            Some(Err(refusal)) => Err(Fault::Refused(refusal)),
        }
    }

    /// Passes every row to the sink that `open` gives.
    pub(super) fn read_rows(
        &mut self,
        mut open: impl FnMut(&[Field]) -> io::Result<Box<dyn RowSink>>,
    ) -> Result<(), Fault> {
        let connection = &self.remote.connection;
        let unreadable = |cause: millbeck::BoxError| Fault::Refused(connection.unreadable(cause));
        let (mut columns, mut is_whole, mut flushed) = (Vec::new(), false, Instant::now());
        loop {
            let event = self.next_event()?;
            if let Some(sink) = &mut self.sink
                && flushed.elapsed() >= super::TICK
            {
                sink.flush().map_err(Fault::Unwritable)?;
                flushed = Instant::now();
            }
            let line = match event {
                Event::Line(line) => line,
                Event::Quiet => continue,
                Event::End => break,
            };
            is_whole |= line.trim_end().ends_with(']');
            let frame = Frame::read(&line).map_err(|cause| unreadable(cause.into()))?;
            if let Some(refusal) = frame.error_message {
                return Err(Fault::Refused(refusal));
            }
            if let Some(header) = frame.header {
                self.id.clone_from(&header.query_id);
                columns = header.columns().map_err(unreadable)?;
                self.sink = Some(open(&columns).map_err(Fault::Unwritable)?);
            }
            if let (Some(row), Some(sink)) = (frame.row, &mut self.sink) {
                let values = row.values(&columns).map_err(unreadable)?;
                let written = match row.tombstone {
                    true => sink.deletion(&values),
                    false => sink.row(&values),
                };
                written.map_err(Fault::Unwritable)?;
                self.rows += 1;
            }
        }
        self.id = None;
        match is_whole && self.sink.is_some() {
            true => Ok(()),
            false => Err(unreadable("it was cut short".into())),
        }
    }

    fn print_records(&mut self) -> Result<(), Fault> {
        loop {
            match self.next_event()? {
                Event::Line(line) if !line.is_empty() => {
                    writeln!(Output, "{}", escape(&line)).map_err(Fault::Unwritable)?;
                    self.rows += u64::from(line.starts_with("rowtime:"));
                }
                Event::End => return Ok(()),
                _ => {}
            }
        }
    }
}

impl Drop for Query<'_> {
    /// The reading thread holds the connection until its next line, so the server must be told.
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            // It refuses if the query has ended already, or is a pull query.
            let connection = self.remote.connection.briefly();
            drop(connection.post("/close-query", &json!({ "queryId": id })));
        }
    }
}

impl Run<'_> {
    pub(super) fn select(&mut self, span: Span, is_push: bool) -> Result<()> {
        let mut query = Query::start(self.remote, &self.sql(span), self.remote.limits)?;
        let console = &mut *self.console;
        let read = query.read_rows(|columns| console.open_rows(columns, is_push));
        let finished = query.sink.take().map_or(Ok(()), |sink| sink.finish());
        drop(query);
        self.conclude(read, span).and(unless_closed(finished))
    }

    pub(super) fn print(&mut self, span: Span) -> Result<()> {
        let read = Query::start(self.remote, &self.sql(span), self.remote.limits)?.print_records();
        self.conclude(read, span)
    }

    fn conclude(&mut self, read: Result<(), Fault>, span: Span) -> Result<()> {
        match read {
            Ok(()) => Ok(()),
            Err(Fault::Stop(stop)) => Err(stop),
            Err(Fault::Refused(refusal)) => Err(self.refused(&refusal, span)),
            Err(Fault::Unwritable(error)) => unless_closed(Err(error)),
            Err(Fault::Limit(flag)) => {
                self.console
                    .notice(Notice::Note(format!("{flag} ended the query")));
                Ok(())
            }
        }
    }
}
