//! The directories in which processors and custom stores keep files of their own.
//!
//! Names are hashed, so that no id or operator's name can lead out of the root.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::stable_hash::stable_hash;
use crate::{Error, Result};

/// A directory that need not exist yet. Where there is no file system, it is nowhere.
#[derive(Clone, Default)]
pub(crate) struct Files(Option<PathBuf>);

impl Files {
    pub(super) fn at(root: PathBuf) -> Self {
        Self(Some(root))
    }

    pub(crate) fn of(&self, name: &str) -> Self {
        let child = format!("{:016x}", stable_hash(name));
        Self(self.0.as_ref().map(|path| path.join(child)))
    }

    pub(crate) fn make(&self) -> Result<Option<&Path>> {
        if let Some(path) = &self.0 {
            std::fs::create_dir_all(path).map_err(|error| {
                Error::Setup(format!("cannot make {}: {error}", path.display()))
            })?;
        }
        Ok(self.0.as_deref())
    }

    /// Makes the directory, and keeps other processes out until the file is dropped.
    pub(super) fn lock(&self) -> Result<File> {
        let directory = self.make()?.expect("a runtime with a lock has a directory");
        let failed = |error| Error::Setup(format!("cannot lock {}: {error}", directory.display()));
        let file = File::create(directory.join("millbeck.lock")).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::Error(error)) => Err(failed(error)),
            Err(TryLockError::WouldBlock) => Err(Error::Setup(format!(
                "{} is used by another process; give each instance a state directory of its own",
                directory.display()
            ))),
        }
    }

    pub(super) fn delete(&self) -> Result<()> {
        let Some(path) = &self.0 else {
            return Ok(());
        };
        match std::fs::remove_dir_all(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::Setup(format!(
                "cannot delete {}: {error}",
                path.display()
            ))),
            _ => Ok(()),
        }
    }
}
