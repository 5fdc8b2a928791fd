//! The temporary file that an output is written to.
//!
//! Its writer holds a lock on it, so one that can be locked was left by a process that was killed.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

const SUFFIX: &str = ".partial";
/// Keeps the temporary name within the 255 bytes that file systems allow.
const MOST_NAME_CHARACTERS: usize = 48;

/// In the same directory, so that the rename is atomic, and with a new file's usual permissions.
pub(super) fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let directory = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().take(MOST_NAME_CHARACTERS).collect();
    let prefix = format!(".{name}.millbeck-");
    remove_abandoned(directory, &prefix);
    let temporary = tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(SUFFIX)
        .make_in(directory, |path| File::create_new(path))?;
    // Where a file system has no locks, nothing is taken for abandoned either.
    temporary.as_file().try_lock().ok();
    Ok(temporary)
}

/// A file that cannot be removed is no reason to fail the new output.
fn remove_abandoned(directory: &Path, prefix: &str) {
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if name.starts_with(prefix)
            && name.ends_with(SUFFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}
