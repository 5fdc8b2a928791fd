//! The version of a state directory, whatever kind of disk it holds.
//!
//! A disk takes files that it does not understand for damage, and wipes them. This check comes
//! first, so that a release never does that to a later one's stores.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::{Error, Result};

const FILE: &str = "millbeck.version";
/// Covers the directory's layout, the disks' own files, and the names and notes in them.
const VERSION: &str = "1";

/// Refuses a directory of another version, and marks one that has none. The caller holds its lock.
pub(super) fn check_or_mark(directory: &Path) -> Result<()> {
    let path = directory.join(FILE);
    let failed = |error| Error::Setup(format!("cannot use {}: {error}", path.display()));
    let text = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.map_err(failed)?,
    };
    match String::from_utf8_lossy(&text).trim() {
        VERSION => Ok(()),
        // A crash may also have left it empty.
        "" => File::create(&path)
            .and_then(|mut file| writeln!(file, "{VERSION}").and_then(|()| file.sync_all()))
            .map_err(failed),
        found => Err(Error::Setup(format!(
            "the stores in {} have format version {}, and this release reads up to {VERSION}; run the \
             release that wrote them, or delete that directory to have them rebuilt",
            directory.display(),
            found.escape_debug()
        ))),
    }
}
