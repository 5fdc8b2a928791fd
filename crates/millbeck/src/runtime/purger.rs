//! The thread that rids the stores' files of rows that are gone.
//!
//! A tree drops those only when it compacts, and a quiet one never does. The time of the last purge is a
//! note, so that restarts neither put the next one off nor bring it forward.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::Environment;
use crate::time::millis;
use crate::{Error, Result};

const NOTE: &str = "purged";
const NOTE_VERSION: i64 = 1;
/// How often it looks at the clock.
const PAUSE: Duration = Duration::from_mins(1);

/// Dropping it waits for the tree that is being purged.
pub(super) struct Purger(Option<(Sender<()>, JoinHandle<()>)>);

impl Purger {
    pub(super) fn start(environment: &Arc<Environment>, interval: Duration) -> Result<Self> {
        let ((sender, stop), environment) = (mpsc::channel(), environment.clone());
        let serve = move || {
            while stop.recv_timeout(PAUSE.min(interval)) == Err(RecvTimeoutError::Timeout) {
                if let Err(error) = purge_if_due(&environment, interval, &stop) {
                    tracing::error!(%error, "could not purge the stores; will try again");
                }
            }
        };
        let thread = thread::Builder::new().name("millbeck-purge".to_owned());
        let thread = thread.spawn(serve);
        let thread =
            thread.map_err(|error| Error::Setup(format!("cannot start a thread: {error}")))?;
        Ok(Self(Some((sender, thread))))
    }
}

impl Drop for Purger {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            if thread.join().is_err() {
                tracing::error!("the thread that purges the stores had panicked");
            }
        }
    }
}

fn purge_if_due(environment: &Environment, interval: Duration, stop: &Receiver<()>) -> Result<()> {
    let (disk, now_ms) = (&*environment.disk, environment.clock.now_ms());
    let mut trees = disk.tree_names()?;
    if trees.is_empty() {
        return Ok(());
    }
    match disk.note(NOTE)?.unwrap_or_default().as_chunks().0 {
        [version, last] if *version == NOTE_VERSION.to_be_bytes() => {
            // By distance, so that a wall clock which is set back cannot put it off.
            if now_ms.abs_diff(i64::from_be_bytes(*last)) < millis(interval).unsigned_abs() {
                return Ok(());
            }
        }
        // They are new, and the first interval begins.
        _ => trees.clear(),
    }
    // A tree that fails does not keep the others from being purged.
    let mut outcome = Ok(());
    for tree in trees {
        if stop.try_recv() == Err(TryRecvError::Disconnected) {
            return Ok(());
        }
        outcome = outcome.and(disk.purge_tree(&tree));
    }
    outcome?;
    let note = [NOTE_VERSION, now_ms].map(i64::to_be_bytes);
    Ok(disk.set_note(NOTE, Some(note.as_flattened()))?)
}
