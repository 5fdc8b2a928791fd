//! Every file operation of the log, behind a trait so that tests can cut the power.

use std::fs::{self, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Result};

/// One flat directory. A write is durable after its file's sync; the making, renaming or removal
/// of a file is durable after the directory's.
pub(super) trait Disk: Send + Sync {
    fn open(&self, name: &str, create: bool) -> io::Result<Box<dyn DiskFile>>;
    /// Needs no right to write.
    fn open_to_read(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    fn list(&self) -> io::Result<Vec<String>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Whether a backup or a check is reading the directory, so that no segment may be removed.
    fn is_pinned(&self) -> io::Result<bool>;
}

pub(super) trait DiskFile: Send + Sync {
    fn read(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;
    fn write(&self, bytes: &[u8], position: u64) -> io::Result<()>;
    fn len(&self) -> io::Result<u64>;
    fn truncate(&self, len_bytes: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

pub(super) struct SystemDisk(pub(super) PathBuf);

impl Disk for SystemDisk {
    fn open(&self, name: &str, create: bool) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(open_for_writing(&self.0.join(name), create)?))
    }

    fn open_to_read(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(fs::File::open(self.0.join(name))?))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        fs::read_dir(&self.0)?
            .map(|entry| entry.map(name))
            .collect()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.0.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        fs::File::open(&self.0)?.sync_all()
    }

    fn is_pinned(&self) -> io::Result<bool> {
        // It need not stay locked: whoever pins it later reads a journal that is as new as ours.
        is_locked(&fs::File::open(&self.0)?)
    }
}

fn is_locked(file: &fs::File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => file.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

fn open_for_writing(path: &Path, create: bool) -> io::Result<fs::File> {
    OpenOptions::new()
        .read(true)
        .write(true)
        .create(create)
        .truncate(false)
        .open(path)
}

impl DiskFile for fs::File {
    fn read(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.read_exact_at(buffer, position)
    }

    fn write(&self, bytes: &[u8], position: u64) -> io::Result<()> {
        self.write_all_at(bytes, position)
    }

    fn len(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn truncate(&self, len_bytes: u64) -> io::Result<()> {
        self.set_len(len_bytes)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

/// A hold on a directory. The system releases it when the process dies.
pub(super) struct DirectoryLock(fs::File);

impl DirectoryLock {
    pub(super) const NAME: &str = "lock";

    /// Keeps whichever process has the log open from removing segments.
    pub(super) fn pin(directory: &Path) -> Result<Self> {
        let handle = fs::File::open(directory).map_err(failed("open", directory))?;
        handle.lock_shared().map_err(failed("lock", directory))?;
        Ok(Self(handle))
    }

    /// Whether a log is open there. One that opens at the same instant is refused, so ask seldom.
    pub(super) fn is_held(directory: &Path) -> Result<bool> {
        let path = directory.join(Self::NAME);
        let file = match fs::File::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(false),
            opened => opened.map_err(failed("open", &path))?,
        };
        is_locked(&file).map_err(failed("lock", &path))
    }

    /// Makes the directory if need be, and takes sole use of it. The path must be absolute.
    pub(super) fn acquire(directory: &Path, durable: bool) -> Result<Self> {
        let missing = directory
            .ancestors()
            .take_while(|path| !path.exists())
            .count();
        fs::create_dir_all(directory).map_err(failed("create the directory", directory))?;
        if durable {
            for parent in directory.ancestors().skip(1).take(missing) {
                SystemDisk(parent.to_owned())
                    .sync()
                    .map_err(failed("sync", parent))?;
            }
        }
        let path = directory.join(Self::NAME);
        let file = open_for_writing(&path, true).map_err(failed("open", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(Error::Locked {
                directory: directory.to_owned(),
            }),
            Err(TryLockError::Error(cause)) => Err(failed("lock", &path)(cause)),
        }
    }
}

impl Drop for DirectoryLock {
    fn drop(&mut self) {
        // Closing is not enough while a child process, between fork and exec, shares the handle.
        if let Err(error) = self.0.unlock() {
            tracing::warn!(%error, "could not release the log's lock before closing it");
        }
    }
}

pub(super) fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io {
        action,
        path: path.to_owned(),
        cause: Arc::new(cause),
    }
}

/// A [`Disk`] whose errors name the path and the action.
pub(super) struct Directory {
    pub(super) disk: Box<dyn Disk>,
    pub(super) path: PathBuf,
    pub(super) durable: bool,
}

impl Directory {
    pub(super) fn on_system(path: &Path, durable: bool) -> Self {
        Self {
            disk: Box::new(SystemDisk(path.to_owned())),
            path: path.to_owned(),
            durable,
        }
    }

    pub(super) fn open(&self, name: &str, create: bool) -> Result<File> {
        let opened = self.disk.open(name, create);
        Ok(self.file(name, opened.map_err(failed("open", &self.path.join(name)))?))
    }

    pub(super) fn open_to_read(&self, name: &str) -> Result<File> {
        let opened = self.disk.open_to_read(name);
        Ok(self.file(name, opened.map_err(failed("open", &self.path.join(name)))?))
    }

    pub(super) fn file(&self, name: &str, file: Box<dyn DiskFile>) -> File {
        File {
            file,
            path: self.path.join(name),
            durable: self.durable,
        }
    }

    pub(super) fn list(&self) -> Result<Vec<String>> {
        self.disk.list().map_err(failed("list", &self.path))
    }

    pub(super) fn rename(&self, file: &mut File, from: &str, to: &str) -> Result<()> {
        self.disk
            .rename(from, to)
            .map_err(failed("rename", &file.path))?;
        file.path = self.path.join(to);
        Ok(())
    }

    pub(super) fn remove(&self, name: &str) -> Result<()> {
        self.disk
            .remove(name)
            .map_err(failed("remove", &self.path.join(name)))
    }

    pub(super) fn sync(&self) -> Result<()> {
        if !self.durable {
            return Ok(());
        }
        self.disk.sync().map_err(failed("sync", &self.path))
    }

    pub(super) fn missing(&self, name: &str) -> Error {
        let reason = "the file is missing".to_owned();
        Error::Corrupt {
            file: self.path.join(name),
            byte_offset: 0,
            reason,
        }
    }
}

pub(super) struct File {
    file: Box<dyn DiskFile>,
    pub(super) path: PathBuf,
    durable: bool,
}

impl File {
    /// Reads bytes that are known to have been written.
    pub(super) fn read(&self, buffer: &mut [u8], position: u64) -> Result<()> {
        match self.file.read(buffer, position) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Err(self.cut_short(self.len()?))
            }
            outcome => outcome.map_err(failed("read", &self.path)),
        }
    }

    pub(super) fn write(&self, bytes: &[u8], position: u64) -> Result<()> {
        self.file
            .write(bytes, position)
            .map_err(failed("write to", &self.path))
    }

    pub(super) fn len(&self) -> Result<u64> {
        self.file
            .len()
            .map_err(failed("find the size of", &self.path))
    }

    pub(super) fn truncate(&self, len_bytes: u64) -> Result<()> {
        self.file
            .truncate(len_bytes)
            .map_err(failed("truncate", &self.path))
    }

    pub(super) fn sync(&self) -> Result<()> {
        if !self.durable {
            return Ok(());
        }
        self.file.sync().map_err(failed("sync", &self.path))
    }

    pub(super) fn corrupt(&self, byte_offset: u64, reason: impl ToString) -> Error {
        Error::Corrupt {
            file: self.path.clone(),
            byte_offset,
            reason: reason.to_string(),
        }
    }

    pub(super) fn cut_short(&self, len_bytes: u64) -> Error {
        self.corrupt(len_bytes, "the file ends before its committed data does")
    }
}
