//! The directories in which processors and custom stores keep files of their own.
//!
//! Names are hashed, so that no id or operator's name can lead out of the root.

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
