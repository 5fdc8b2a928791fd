//! Copying a log as it is at one moment.

use std::io;
use std::path::Path;

use super::disk::{Directory, DirectoryLock, failed};
use super::files::segment_name;
use super::inspection::{Inspection, Moment, pinned};
use super::journal::{self, Journal};
use super::{EmbeddedLog, change};
use crate::{Batch, Result};

impl EmbeddedLog {
    /// Copies the log in `directory` to `destination`, which must be new or empty.
    ///
    /// The log may be open, in this process or another, and is not held up. The copy has every commit
    /// that was acknowledged before the call, and all or none of each later one. It is durable, and
    /// is opened like any log.
    ///
    /// # Errors
    ///
    /// [`Error::Corrupt`](crate::Error::Corrupt) if the log is damaged, since every record is checked.
    /// A copy that was not finished refuses to open.
    pub fn back_up(
        directory: impl AsRef<Path>,
        destination: impl AsRef<Path>,
    ) -> Result<Inspection> {
        let (source, _pin) = pinned(directory.as_ref())?;
        let moment = Moment::read(&source)?;
        let path = destination.as_ref();
        let path = std::path::absolute(path).map_err(failed("resolve", path))?;
        let _lock = DirectoryLock::acquire(&path, true)?;
        let destination = Directory::on_system(&path, true);
        copy(&moment, &destination)
    }
}

pub(super) fn copy(moment: &Moment, destination: &Directory) -> Result<Inspection> {
    if (destination.list()?.iter()).any(|name| name != DirectoryLock::NAME) {
        let cause = io::ErrorKind::DirectoryNotEmpty.into();
        return Err(failed("back up to", &destination.path)(cause));
    }
    // With no journal at all, it could pass for an empty log.
    let placeholder = destination.open(journal::NAME, true)?;
    placeholder.write(journal::UNFINISHED_BACKUP, 0)?;
    placeholder.sync()?;
    destination.sync()?;

    let mut copied = moment.outline();
    for (_, segment) in moment.segments() {
        let file = destination.open(&segment_name(segment.id), true)?;
        moment.read_segment(segment, &mut copied, |batches, position| {
            let batches: Vec<_> = batches.iter().map(Batch::as_bytes).collect();
            file.write(&batches.concat(), position)
        })?;
        file.sync()?;
    }
    destination.sync()?;
    Journal::create(destination, &change::snapshot(&moment.committed.ledger))?;
    Ok(copied)
}
