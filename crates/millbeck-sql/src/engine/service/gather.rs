//! Brings a pull query's rows together on the server that was asked, to be grouped or sorted there.

use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use millbeck_formats::Value;
use millbeck_formats::files::SortSpace;

use super::query::Counted;
use super::{Result, lock};
use crate::SqlError;
use crate::build::Finisher;
use crate::engine::RowSink;

/// However many others are open, a query has this much.
const LEAST_SHARE_BYTES: usize = 64 << 10;
/// How often a query that has no row to give yet looks whether its client has gone.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

/// The memory that all open pull queries share.
pub(super) struct Workspace {
    space: SortSpace,
    lent_bytes: Mutex<usize>,
}

/// One query's part of it, until this is dropped.
pub(super) struct Share<'a> {
    pub space: SortSpace,
    workspace: &'a Workspace,
}

impl Workspace {
    pub(super) fn new(space: SortSpace) -> Self {
        Self {
            space,
            lent_bytes: Mutex::default(),
        }
    }

    /// A quarter of what is free, so that no query waits for another, and later ones only spill sooner.
    pub(super) fn share(&self) -> Share<'_> {
        let mut lent_bytes = lock(&self.lent_bytes);
        let free_bytes = self.space.memory_bytes.saturating_sub(*lent_bytes);
        let memory_bytes = (free_bytes / 4).max(LEAST_SHARE_BYTES);
        *lent_bytes += memory_bytes;
        Share {
            space: SortSpace {
                memory_bytes,
                directory: self.space.directory.clone(),
            },
            workspace: self,
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        *lock(&self.workspace.lent_bytes) -= self.space.memory_bytes;
    }
}

/// Takes the rows that are read, and gives the client those of the result.
pub(super) struct Gatherer<'a, 's> {
    finisher: Finisher<'a>,
    client: &'a mut Counted<'s>,
    /// Why the read was stopped, which a sink can do only by failing.
    ending: Option<Result<()>>,
    last_flush: Instant,
}

impl<'a, 's> Gatherer<'a, 's> {
    pub(super) fn new(finisher: Finisher<'a>, client: &'a mut Counted<'s>) -> Self {
        Self {
            finisher,
            client,
            ending: None,
            last_flush: Instant::now(),
        }
    }

    /// Gives the rows that had to wait, unless the read has failed.
    pub(super) fn finish(mut self, read: Result<()>) -> Result<()> {
        if let Some(ending) = self.ending {
            return ending;
        }
        read?;
        while !self.client.is_full()
            && let Some(row) = self.finisher.next_row()?
        {
            self.client.row(&row).map_err(SqlError::runtime)?;
        }
        Ok(())
    }
}

impl RowSink for Gatherer<'_, '_> {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        match self.finisher.push(values.iter().cloned().collect()) {
            Ok(Some(row)) => self.client.row(&row)?,
            Ok(None) if self.last_flush.elapsed() > FLUSH_INTERVAL => self.flush()?,
            Ok(None) => {}
            Err(error) => self.ending = Some(Err(error)),
        }
        if self.client.is_full() {
            self.ending = Some(Ok(()));
        }
        match self.ending {
            Some(_) => Err(io::Error::other("no more rows are wanted")),
            None => Ok(()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.last_flush = Instant::now();
        self.client.flush()
    }
}
