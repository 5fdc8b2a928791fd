//! `COPY ... FROM`: commits a file's rows, each time with a note of how far it has come.

use std::hash::Hasher;
use std::time::{Duration, Instant};

use millbeck::Producer;
use millbeck::log::{Clock, SystemClock};
use millbeck_formats::files;

use super::feed::{Chunk, Failure, Feed, Reading};
use super::journal::{Entry, LoadState, Stager};
use super::records::RowEncoder;
use super::report::counted;
use super::resume::START_AFRESH;
use super::{Engine, Listener, LoadProgress, Notice, Place};
use crate::SqlError;
use crate::plan::Transfer;
use crate::syntax::quote_name;

pub(super) const MEND_OR_SKIP: &str = "mend the row, or pass over such rows WITH (ON_ERROR='skip')";
const DECLARE_OR_SKIP: &str = "a pipe's columns are inferred from its first rows; declare them \
    and use COPY, or pass over such rows WITH (ON_ERROR='skip')";
const COMMIT_BYTES: usize = 2 << 20;
/// The longest that a pipe's row waits for its commit to begin.
const PIPE_DELAY: Duration = Duration::from_millis(20);

pub(super) struct Load {
    pub transfer: Transfer,
    place: Place,
    entry: Entry,
    /// As of the last commit that was begun.
    state: LoadState,
    /// The rows that an earlier run loaded.
    resumed_rows: u64,
    source: Option<files::Source>,
    feed: Option<Feed>,
    chunk: Chunk,
    producer: Producer,
    stager: Stager,
    last_commit: Instant,
    /// Whether the statement has made a topic, which should go if no row arrives in it.
    pub made_topic: bool,
}

impl Load {
    /// Writes the entry, with `state` as the point to go on from. Reading begins with the first step.
    pub(super) fn begin(
        engine: &mut Engine,
        transfer: Transfer,
        (place, source): (Place, files::Source),
        entry: Entry,
        state: LoadState,
    ) -> Result<Self, SqlError> {
        let mut load = Self {
            transfer,
            place,
            producer: producer(engine, &entry)?,
            stager: engine.journal.stager().clone(),
            entry: Entry {
                is_finished: false,
                ..entry
            },
            resumed_rows: state.rows,
            state,
            source: Some(source),
            feed: None,
            chunk: Chunk::default(),
            last_commit: Instant::now(),
            made_topic: false,
        };
        // A load that is resumed keeps its old entry until its first rows have been compared.
        if load.resumed_rows == 0 {
            load.begin_commit()?;
            load.flush(engine)?;
        }
        load.producer.resume_after(load.resumed_rows);
        Ok(load)
    }

    pub(super) fn is_pipe(&self) -> bool {
        self.state.fingerprint.is_none()
    }

    pub(super) fn number(&self) -> i64 {
        self.entry.number
    }

    pub(super) fn has_loaded_nothing(&self) -> bool {
        self.state.rows == 0 && self.state.earlier_rows == 0
    }

    /// Takes what has been read, and says whether the load is complete.
    pub(super) fn step(
        &mut self,
        engine: &mut Engine,
        listener: &mut dyn Listener,
    ) -> Result<bool, SqlError> {
        if let Some(source) = self.source.take() {
            self.feed = Some(Feed::start(source, self.reading(engine)?)?);
        }
        self.take()?;
        self.pass_on_warnings(listener);
        let Some(end) = self.chunk.end.take() else {
            let pending_bytes = self.producer.pending_bytes();
            let is_due =
                self.is_pipe() && pending_bytes > 0 && self.last_commit.elapsed() >= PIPE_DELAY;
            if is_due || pending_bytes >= COMMIT_BYTES {
                self.begin_commit()?;
            }
            listener.progress(Some(self.progress()));
            return Ok(false);
        };
        listener.progress(None);
        if let Err(failure) = end {
            return Err(self.fail(engine, failure)?);
        }
        self.entry.is_finished = true;
        self.begin_commit()?;
        self.flush(engine)?;
        self.announce(listener);
        Ok(true)
    }

    /// Commits the rows that have been read, so that a later run can go on after them.
    pub(super) fn suspend(
        &mut self,
        engine: &mut Engine,
        listener: &mut dyn Listener,
    ) -> Result<(), SqlError> {
        self.take()?;
        self.pass_on_warnings(listener);
        self.announce_skipped(listener);
        self.commit_pending(engine)
    }

    /// Moves what has been read into the open transaction.
    fn take(&mut self) -> Result<(), SqlError> {
        let Some(feed) = &self.feed else {
            return Ok(());
        };
        feed.take(&mut self.chunk);
        let now_ms = if self.is_pipe() {
            SystemClock.now_ms()
        } else {
            self.state.started_ms
        };
        let topic = &self.transfer.source.topic;
        self.chunk
            .records
            .send(&mut self.producer, topic, now_ms)
            .map_err(SqlError::runtime)
    }

    fn commit_pending(&mut self, engine: &mut Engine) -> Result<(), SqlError> {
        if self.producer.pending_bytes() > 0 {
            self.begin_commit()?;
        }
        self.flush(engine)
    }

    fn reading(&self, engine: &Engine) -> Result<Reading, SqlError> {
        Ok(Reading {
            fields: self.transfer.fields.clone(),
            options: self.transfer.options.clone(),
            sort_space: engine.sort_space.clone(),
            encoder: RowEncoder::new(&self.transfer.source, engine.catalog().schemas())?,
            loaded_rows: self.state.rows,
            loaded_digest: self.state.digest,
        })
    }

    fn begin_commit(&mut self) -> Result<(), SqlError> {
        let totals = &self.chunk.totals;
        self.state.rows = totals.rows;
        self.state.digest = totals.hasher.finish();
        self.state.skipped_rows = totals.skipped_rows;
        self.entry.load = Some(self.state.clone());
        self.stager.stage(&mut self.producer, &self.entry)?;
        self.producer
            .begin_commit(Vec::new())
            .map_err(SqlError::runtime)?;
        // The entry took a turn among the partitions, which must not depend on when commits fall.
        self.producer.resume_after(self.state.rows);
        self.last_commit = Instant::now();
        // Waiting for the commit before may have used up the reader's call to come and take more.
        std::thread::current().unpark();
        Ok(())
    }

    fn flush(&mut self, engine: &mut Engine) -> Result<(), SqlError> {
        self.producer.flush().map_err(SqlError::runtime)?;
        if self.state.rows > self.resumed_rows || self.resumed_rows == 0 || self.entry.is_finished {
            engine.journal.note(&self.entry);
        }
        Ok(())
    }

    /// Notes that the user may now mend the file, and says what is wrong with it.
    fn fail(&mut self, engine: &mut Engine, failure: Failure) -> Result<SqlError, SqlError> {
        let (cause, remedy) = match failure {
            Failure::OtherRows => return Ok(self.other_rows()),
            Failure::BadRow(cause) if self.is_pipe() && self.entry.columns.is_some() => {
                (cause, DECLARE_OR_SKIP)
            }
            Failure::BadRow(cause) => (cause, MEND_OR_SKIP),
            Failure::Unreadable(cause) => (cause, ""),
        };
        // A pipe's rows may not come again. A file's will, and the fewer that are in, the more
        // freely it can be mended.
        if !self.is_pipe() {
            self.producer.flush().map_err(SqlError::runtime)?;
            self.producer = producer(engine, &self.entry)?;
        }
        self.commit_pending(engine)?;
        engine.journal.mark_failed(self.entry.number)?;
        let mut help = remedy.to_owned();
        if self.state.rows > 0 && engine.keeps_data {
            let loaded = counted(self.state.rows, "row");
            help += if help.is_empty() { "" } else { "; " };
            help += &format!("the same command will then go on after the {loaded} loaded so far");
        }
        let error = self.place.cannot_read(cause, self.transfer.path.span);
        Ok(if help.is_empty() {
            error
        } else {
            error.with_help(help)
        })
    }

    fn other_rows(&self) -> SqlError {
        let loaded = counted(self.resumed_rows, "row");
        let message = format!(
            "{} has changed: it no longer begins with the {loaded} loaded from it",
            self.place
        );
        let help = if self.is_pipe() {
            "give it the same rows again, or take all that it has as new with --set millbeck.pipe.resume=append"
        } else {
            &format!("put those rows and their options back as they were, {START_AFRESH}")
        };
        SqlError::runtime(message)
            .or_at(self.transfer.path.span)
            .with_help(help)
    }

    fn progress(&self) -> LoadProgress<'_> {
        let totals = &self.chunk.totals;
        LoadProgress {
            target: &self.transfer.source.name,
            rows: totals.rows,
            read_bytes: totals
                .progress
                .as_ref()
                .map_or(0, files::Progress::read_bytes),
            total_bytes: totals
                .progress
                .as_ref()
                .and_then(files::Progress::total_bytes),
        }
    }

    fn announce(&self, listener: &mut dyn Listener) {
        let (totals, target) = (&self.chunk.totals, quote_name(&self.transfer.source.name));
        let mut note = format!(
            "loaded {} from {} into {target}",
            counted(totals.rows, "row"),
            self.place
        );
        if self.resumed_rows > 0 {
            note += &format!(
                ", counting {} from an earlier run",
                counted(self.resumed_rows, "row")
            );
        }
        listener.notice(Notice::Note(note));
        self.announce_skipped(listener);
    }

    fn pass_on_warnings(&mut self, listener: &mut dyn Listener) {
        for warning in self.chunk.warnings.drain(..) {
            listener.notice(Notice::Warning(format!("{}: {warning}", self.place)));
        }
    }

    fn announce_skipped(&self, listener: &mut dyn Listener) {
        let totals = &self.chunk.totals;
        if let Some(first) = &totals.first_skipped {
            let skipped = counted(totals.skipped_rows, "bad row");
            listener.notice(Notice::Warning(format!(
                "{}: skipped {skipped}; the first is at {first}",
                self.place
            )));
        }
    }
}

/// Each load has its own, so that a transaction never holds another's rows without its note.
fn producer(engine: &Engine, entry: &Entry) -> Result<Producer, SqlError> {
    let job = format!("load-{}", entry.number);
    engine
        .journal
        .producer(engine.runtime.log(), &job)
        .map_err(SqlError::runtime)
}
