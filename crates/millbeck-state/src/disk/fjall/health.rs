//! Telling damage from other failures, and finding the damage that fjall itself would pass over.
//!
//! fjall checks a block when it reads it. It does not check the files that list a tree's tables, and
//! it takes some missing files for the traces of a crash, and goes on without their rows.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use fjall::{AbstractTree, Keyspace};
use xxhash_rust::xxh3::Xxh3Default;

use super::keyspaces::Claim;
use crate::Error;

/// While this file is there, opening reads every table.
const SUSPECT: &str = "suspect";
/// `ENFILE` and `EMFILE`, which have no `ErrorKind`.
const OUT_OF_HANDLES: [i32; 2] = [23, 24];

pub(super) struct Health {
    pub(super) directory: PathBuf,
}

fn io_cause(error: &fjall::Error) -> Option<&io::Error> {
    match error {
        fjall::Error::Io(cause) | fjall::Error::Storage(fjall::LsmError::Io(cause)) => Some(cause),
        _ => None,
    }
}

/// Whether the files are at fault. A full disk, say, is no reason to throw them away.
pub(super) fn is_damage(error: &fjall::Error) -> bool {
    let Some(cause) = io_cause(error) else {
        return !matches!(error, fjall::Error::Locked | fjall::Error::Poisoned);
    };
    let is_of_the_system = matches!(
        cause.kind(),
        ErrorKind::StorageFull
            | ErrorKind::QuotaExceeded
            | ErrorKind::FileTooLarge
            | ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem
            | ErrorKind::OutOfMemory
            | ErrorKind::WouldBlock
    );
    !is_of_the_system && !(cause.raw_os_error()).is_some_and(|code| OUT_OF_HANDLES.contains(&code))
}

/// fjall displays its errors as `Debug` does, so they are put into words here.
pub(super) fn explain(error: &fjall::Error) -> String {
    match (io_cause(error), error) {
        (Some(cause), _) => cause.to_string(),
        (_, fjall::Error::Locked) => "it is used by another process".to_owned(),
        (_, fjall::Error::Poisoned) => {
            "a write or a compaction has failed, and the process must be started again".to_owned()
        }
        (_, fjall::Error::Storage(fjall::LsmError::ChecksumMismatch { .. })) => {
            "a block fails its checksum".to_owned()
        }
        _ => format!("{error:?}"),
    }
}

pub(super) fn damage(reason: String) -> fjall::Error {
    io::Error::new(ErrorKind::InvalidData, reason).into()
}

impl Health {
    pub(super) fn failed(&self, error: fjall::Error) -> Error {
        // A compaction that meets damage ends fjall's thread, and this is all that we hear of it.
        if is_damage(&error) || matches!(error, fjall::Error::Poisoned) {
            self.suspect();
        }
        Error::Disk(format!("{}: {}", self.directory.display(), explain(&error)).into())
    }

    pub(super) fn failed_to_read(&self, claim: &Claim, error: fjall::Error) -> Error {
        if !is_damage(&error) {
            return self.failed(error);
        }
        self.suspect();
        let (directory, reason) = (claim.keyspace.path().display(), explain(&error));
        tracing::error!(%directory, reason, "a store's files are damaged");
        claim.is_damaged.store(true, Relaxed);
        Error::Damaged(format!("{directory}: {reason}"))
    }

    fn suspect(&self) {
        if let Err(error) = File::create(self.directory.join(SUSPECT)) {
            tracing::warn!(%error, "could not note that the stores' files are to be checked");
        }
    }

    /// Checks the small files before fjall reads them, since a bad manifest can make it abort the process.
    pub(super) fn check_layout(&self) -> fjall::Result<()> {
        match self.check_small_files() {
            // They may have been changing.
            Err(_) if self.is_in_use() => Err(fjall::Error::Locked),
            outcome => outcome,
        }
    }

    fn is_in_use(&self) -> bool {
        let lock = File::open(self.directory.join("lock"));
        lock.is_ok_and(|lock| match lock.try_lock() {
            Ok(()) => lock.unlock().is_err(),
            Err(_) => true,
        })
    }

    fn check_small_files(&self) -> fjall::Result<()> {
        let trees = self.directory.join("keyspaces");
        if !trees.try_exists()? {
            return Ok(());
        }
        let mut has_journal = false;
        for entry in fs::read_dir(&self.directory)? {
            has_journal |= entry?.path().extension() == Some("jnl".as_ref());
        }
        if !has_journal || !self.directory.join("version").try_exists()? {
            return Err(damage("its journal or version file is missing".to_owned()));
        }
        fs::read_dir(trees)?.try_for_each(|tree| check_manifest(&tree?.path()))
    }

    /// Reads every table of these trees, if there is cause to.
    pub(super) fn check_if_suspect<'a>(
        &self,
        trees: impl Iterator<Item = &'a Keyspace>,
    ) -> fjall::Result<()> {
        let marker = self.directory.join(SUSPECT);
        if !marker.try_exists()? {
            return Ok(());
        }
        for tree in trees {
            for table in tree.tree.current_version().iter_tables() {
                check_file(&table.path, table.checksum().into_u128())?;
            }
        }
        Ok(fs::remove_file(marker)?)
    }
}

/// A tree's `current` has the number of its manifest, and then that file's checksum.
fn check_manifest(tree: &Path) -> fjall::Result<()> {
    let path = tree.join("current");
    // It was being made or removed, or else its loss shows once the trees are counted.
    if !path.is_file() {
        return Ok(());
    }
    let current = fs::read(&path)?;
    let fields = (current.split_first_chunk())
        .and_then(|(number, rest)| Some((*number, *rest.first_chunk()?)));
    let (number, checksum) =
        fields.ok_or_else(|| damage(format!("{} is short", path.display())))?;
    let manifest = tree.join(format!("v{}", u64::from_le_bytes(number)));
    check_file(&manifest, u128::from_le_bytes(checksum))
}

fn check_file(path: &Path, checksum: u128) -> fjall::Result<()> {
    let mut file = BufReader::with_capacity(256 << 10, File::open(path)?);
    let mut hasher = Xxh3Default::new();
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let count = bytes.len();
        file.consume(count);
    }
    match hasher.digest128() == checksum {
        true => Ok(()),
        false => Err(damage(format!("{} fails its checksum", path.display()))),
    }
}
