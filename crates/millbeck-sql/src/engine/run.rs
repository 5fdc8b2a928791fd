//! The waits in a script's run, during which its loads and push queries keep moving.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::load::Load;
use super::push::{Pumped, Push};
use super::{Engine, Listener, Notice, Result, Script, Stop};
use crate::SqlError;
use crate::error::MAX_ERRORS;
use crate::plan::PushQuery;
use crate::syntax::quote_name;

/// The longest wait between looks at the interrupt and at pipes.
const TICK: Duration = Duration::from_millis(25);

/// How a script that did not fail came to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Every statement ran. When the engine follows, it was then interrupted, or its listener left.
    Finished,
    /// It was interrupted before that. What it had done is committed.
    Interrupted,
}

pub(super) fn conclude(result: Result<()>) -> Result<Outcome, Vec<SqlError>> {
    match result {
        Ok(()) => Ok(Outcome::Finished),
        Err(Stop::Interrupted) => Ok(Outcome::Interrupted),
        Err(Stop::Failed(errors)) => Err(errors.into_iter().take(MAX_ERRORS).collect()),
    }
}

/// One script's time in an engine.
pub(super) struct Run<'a> {
    pub engine: &'a mut Engine,
    pub script: &'a Script,
    pub listener: &'a mut dyn Listener,
    pub is_output_closed: bool,
    /// The input has ended, so settling closes all windows.
    pub closes_windows: bool,
    /// The streams whose rows have been given the time of their load.
    pub untimed_streams: Vec<String>,
    /// Each with the sources that it reads.
    pushes: Vec<(Push<'static>, Vec<String>)>,
    /// When the engine follows, pipes wait here until the script ends or needs their rows.
    loads: Vec<Load>,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        engine: &'a mut Engine,
        script: &'a Script,
        listener: &'a mut dyn Listener,
    ) -> Self {
        Self {
            engine,
            script,
            listener,
            is_output_closed: false,
            closes_windows: false,
            untimed_streams: Vec::new(),
            pushes: Vec::new(),
            loads: Vec::new(),
        }
    }

    pub(super) fn check_interrupt(&self) -> Result<()> {
        if self.engine.interrupt.load(Ordering::Relaxed) {
            Err(Stop::Interrupted)
        } else {
            Ok(())
        }
    }

    /// Gives `None` if nobody is reading the results any more.
    pub(super) fn unless_closed<T>(&mut self, written: io::Result<T>) -> Result<Option<T>> {
        match written {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.is_output_closed = true;
                Ok(None)
            }
            Err(error) => {
                Err(SqlError::runtime(format_args!("cannot write the results: {error}")).into())
            }
        }
    }

    pub(super) fn push(&mut self, query: &PushQuery, name: String) -> Result<()> {
        let opened = self.listener.open_result(&query.columns);
        let Some(sink) = self.unless_closed(opened)? else {
            return Ok(());
        };
        let Engine {
            queries,
            session,
            runtime,
            ..
        } = &mut *self.engine;
        let id = queries.start_push(query, name, session)?;
        let sources = query
            .plan
            .sources()
            .map(|source| source.name.clone())
            .collect();
        self.pushes
            .push((Push::new(runtime.log(), &id, query.limit, sink)?, sources));
        self.settle()?;
        if !self.engine.follows {
            self.end_pushes()?;
        }
        Ok(())
    }

    pub(super) fn end_pushes_over(&mut self, source: &str) -> Result<()> {
        while let Some(index) = self
            .pushes
            .iter()
            .position(|(_, sources)| sources.iter().any(|name| name == source))
        {
            let warning = format!("a SELECT has ended, as {} is dropped", quote_name(source));
            self.listener.notice(Notice::Warning(warning));
            self.end_push(index)?;
        }
        Ok(())
    }

    fn end_pushes(&mut self) -> Result<()> {
        let outcomes: Vec<_> = (0..self.pushes.len()).map(|_| self.end_push(0)).collect();
        outcomes.into_iter().collect()
    }

    fn end_push(&mut self, index: usize) -> Result<()> {
        let (id, sink) = self.pushes.remove(index).0.into_parts();
        let finished = sink.finish();
        self.engine.queries.stop(&id)?;
        self.unless_closed(finished).map(drop)
    }

    /// Passes on some of the push queries' rows, and says whether that was all there were.
    fn pump(&mut self) -> Result<bool> {
        let (mut index, mut is_drained) = (0, true);
        while let Some((push, _)) = self.pushes.get_mut(index) {
            let pumped = push.pump()?;
            match self.unless_closed(pumped)? {
                None | Some(Pumped::LimitReached) => self.end_push(index)?,
                Some(pumped) => {
                    is_drained &= pumped == Pumped::CaughtUp;
                    index += 1;
                }
            }
        }
        Ok(is_drained)
    }

    /// One turn of a wait. Says whether the push queries have caught up.
    fn tend(&mut self) -> Result<bool> {
        for stream in &self.untimed_streams {
            for warning in self.engine.queries.untimed_warnings(stream) {
                self.listener.notice(Notice::Warning(warning));
            }
        }
        self.engine.queries.check()?;
        let is_drained = self.pump()?;
        // With nobody to follow for, there is no reason to go on.
        if self.is_output_closed && self.engine.follows {
            return Err(Stop::Interrupted);
        }
        self.check_interrupt().map(|()| is_drained)
    }

    /// Waits until every query has read all there is, and every row has been passed on.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.engine.queries.start_missing(&self.engine.session)?;
        if self.engine.queries.is_empty() {
            return self.check_interrupt();
        }
        let runtime = self.engine.runtime.clone();
        let processing_log = Arc::clone(&self.engine.queries.processing_log);
        let settle = match (self.closes_windows, self.engine.follows) {
            (true, _) => millbeck::Runtime::close_windows,
            // The input that it follows may never pause, and later statements must still run.
            (false, true) => millbeck::Runtime::catch_up,
            (false, false) => millbeck::Runtime::settle,
        };
        let (settler, answer) = spawn(move || {
            settle(&runtime)?;
            // What reads the processing log adds nothing to it, so twice is enough.
            if processing_log.flush() {
                settle(&runtime)
            } else {
                Ok(())
            }
        })?;
        self.engine.queries.keep_settler(settler);
        loop {
            if let Some(settled) = receive(&answer)? {
                // A query's own failure says more than the wait's.
                self.tend()?;
                break settled?;
            }
            if self.tend()? {
                thread::park_timeout(TICK);
            }
        }
        // Later rows may come faster than they are taken, and hold up no statement.
        for (push, _) in &mut self.pushes {
            push.mark(&**self.engine.runtime.log())?;
        }
        while !self.tend()? && !self.pushes.iter().all(|(push, _)| push.is_past_mark()) {}
        if self.closes_windows {
            self.engine.queries.note_windows_closed();
        }
        Ok(())
    }

    pub(super) fn add_load(&mut self, load: Load) -> Result<()> {
        let waits = self.engine.follows && load.is_pipe();
        self.loads.push(load);
        if waits {
            Ok(())
        } else {
            self.finish_loads_from(self.loads.len() - 1)
        }
    }

    /// Reads every waiting pipe to its end.
    pub(super) fn finish_loads(&mut self) -> Result<()> {
        if self.loads.is_empty() {
            return Ok(());
        }
        self.finish_loads_from(0)?;
        self.settle()
    }

    fn finish_loads_from(&mut self, first: usize) -> Result<()> {
        while self.loads.len() > first {
            let is_drained = self.tend()?;
            for index in (first..self.loads.len()).rev() {
                match self.loads[index].step(self.engine, self.listener) {
                    Ok(false) => {}
                    Ok(true) => drop(self.loads.remove(index)),
                    Err(error) => {
                        let load = self.loads.remove(index);
                        self.retract_if_empty(&load)?;
                        return Err(error.or_at(load.transfer.path.span).into());
                    }
                }
            }
            if is_drained && self.loads.len() > first {
                thread::park_timeout(TICK);
            }
        }
        Ok(())
    }

    /// Keeps everything running until the interrupt.
    pub(super) fn follow(&mut self) -> Result<()> {
        self.engine.queries.start_missing(&self.engine.session)?;
        let mut followed = self.finish_loads();
        while followed.is_ok() {
            followed = self.tend().map(|is_drained| {
                if is_drained {
                    thread::park_timeout(TICK);
                }
            });
        }
        match followed {
            Err(Stop::Interrupted) => Ok(()),
            failed => failed,
        }
    }

    /// Commits the loads that are under way, and ends the push queries.
    pub(super) fn wind_up(&mut self) -> Result<()> {
        self.listener.progress(None);
        let loads = std::mem::take(&mut self.loads);
        let suspended: Vec<_> = loads
            .into_iter()
            .map(|mut load| load.suspend(self.engine, self.listener))
            .collect();
        self.end_pushes()?;
        Ok(suspended.into_iter().collect::<Result<(), _>>()?)
    }
}

/// Does `work` on a new thread, which unparks this one when it has answered.
fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<(JoinHandle<()>, Receiver<T>)> {
    let ((reply, answer), asker) = (mpsc::channel(), thread::current());
    let spawned = thread::Builder::new().spawn(move || {
        // An asker that has been interrupted no longer wants the answer.
        reply.send(work()).ok();
        asker.unpark();
    });
    Ok((spawned.map_err(SqlError::runtime)?, answer))
}

fn receive<T>(answer: &Receiver<T>) -> Result<Option<T>> {
    match answer.try_recv() {
        Ok(answer) => Ok(Some(answer)),
        Err(TryRecvError::Empty) => Ok(None),
        Err(TryRecvError::Disconnected) => Err(SqlError::runtime("a thread panicked").into()),
    }
}

/// Waits for `work`, which is left to itself if the interrupt comes first.
pub(super) fn in_background<T: Send + 'static>(
    interrupt: &AtomicBool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (_, answer) = spawn(work)?;
    while !interrupt.load(Ordering::Relaxed) {
        match receive(&answer)? {
            Some(answer) => return Ok(answer),
            None => thread::park_timeout(TICK),
        }
    }
    Err(Stop::Interrupted)
}
