//! Reads a file on a thread of its own, so that a quiet pipe holds up nothing else.
//!
//! The reader adds each row to a shared chunk, which the loader takes whenever it likes. A channel
//! of whole chunks would not do: a reader that is waiting for its pipe cannot send what it has.

use std::hash::Hasher;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use millbeck_formats::Field;
use millbeck_formats::files::{self, FileError, FileOptions, Progress, RowReader, SortSpace};
use twox_hash::XxHash64;

use super::records::{Records, RowEncoder};
use crate::SqlError;

/// The reader waits while the chunk is this large.
const CHUNK_BYTES: usize = 256 << 10;

/// Why reading ended before the end.
pub(super) enum Failure {
    /// A row that `ON_ERROR='skip'` would pass over.
    BadRow(String),
    Unreadable(String),
    /// The first rows are not those that were loaded before.
    OtherRows,
}

/// What has been read since the loader last looked, and the totals so far.
#[derive(Default)]
pub(super) struct Chunk {
    pub records: Records,
    pub warnings: Vec<String>,
    pub end: Option<Result<(), Failure>>,
    pub totals: Totals,
}

#[derive(Clone, Default)]
pub(super) struct Totals {
    pub rows: u64,
    pub hasher: XxHash64,
    pub skipped_rows: u64,
    pub first_skipped: Option<String>,
    pub progress: Option<Progress>,
}

pub(super) struct Reading {
    pub fields: Vec<Field>,
    pub options: FileOptions,
    pub sort_space: SortSpace,
    pub encoder: RowEncoder,
    /// The rows at the start that an earlier run loaded, which are only compared with its digest.
    pub loaded_rows: u64,
    pub loaded_digest: u64,
}

struct Shared {
    /// `None` once the loader has gone.
    chunk: Mutex<Option<Chunk>>,
    taken: Condvar,
    loader: Thread,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Option<Chunk>> {
        self.chunk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut Chunk)) {
        self.lock().as_mut().map(change);
    }
}

pub(super) struct Feed {
    shared: Arc<Shared>,
    reader: thread::JoinHandle<()>,
}

impl Feed {
    /// The calling thread is unparked when the chunk is full, and at the end.
    pub(super) fn start(source: files::Source, reading: Reading) -> Result<Self, SqlError> {
        let shared = Arc::new(Shared {
            chunk: Mutex::new(Some(Chunk::default())),
            taken: Condvar::new(),
            loader: thread::current(),
        });
        let theirs = Arc::clone(&shared);
        let reader = thread::Builder::new()
            .name("millbeck-load".into())
            .spawn(move || {
                let end = reading.read(source, &theirs);
                theirs.update(|chunk| chunk.end = Some(end));
                theirs.loader.unpark();
            });
        Ok(Self {
            shared,
            reader: reader.map_err(SqlError::runtime)?,
        })
    }

    /// Replaces `taken` with what has been read since.
    pub(super) fn take(&self, taken: &mut Chunk) {
        let has_ended = self.reader.is_finished();
        taken.records.clear();
        self.shared.update(|chunk| {
            std::mem::swap(&mut taken.records, &mut chunk.records);
            taken.warnings = std::mem::take(&mut chunk.warnings);
            taken.end = chunk.end.take();
            taken.totals = chunk.totals.clone();
        });
        if has_ended && taken.end.is_none() {
            taken.end = Some(Err(Failure::Unreadable("its reader panicked".to_owned())));
        }
        self.shared.taken.notify_one();
    }
}

impl Drop for Feed {
    /// The reader is not waited for, since it may be waiting for a pipe. It ends at its next row.
    fn drop(&mut self) {
        *self.shared.lock() = None;
        self.shared.taken.notify_one();
    }
}

impl Reading {
    fn read(&self, source: files::Source, shared: &Shared) -> Result<(), Failure> {
        let unreadable = |error: FileError| Failure::Unreadable(error.to_string());
        let mut reader = RowReader::open(source, &self.fields, &self.options, &self.sort_space)
            .map_err(unreadable)?;
        let pass_on_warnings = |reader: &mut RowReader| {
            let warnings = reader.take_warnings();
            shared.update(|chunk| {
                chunk
                    .warnings
                    .extend(warnings.iter().map(ToString::to_string))
            });
        };
        pass_on_warnings(&mut reader);
        shared.update(|chunk| chunk.totals.progress = Some(reader.progress()));
        let mut rows = 0;
        for row in reader.by_ref() {
            let is_full = |chunk: &mut Option<Chunk>| {
                let is_full = chunk
                    .as_ref()
                    .is_some_and(|chunk| chunk.records.len_bytes() >= CHUNK_BYTES);
                if is_full {
                    shared.loader.unpark();
                }
                is_full
            };
            let mut guard = shared
                .taken
                .wait_while(shared.lock(), is_full)
                .unwrap_or_else(PoisonError::into_inner);
            let Some(chunk) = guard.as_mut() else {
                return Ok(());
            };
            let added = match row {
                Ok(row) => self
                    .encoder
                    .encode(&row.values, None, &mut chunk.records)
                    .map_err(|cause| format!("line {}, {cause}", row.line)),
                Err(error) if error.is_bad_row() => Err(error.to_string()),
                Err(error) => return Err(unreadable(error)),
            };
            match added {
                Ok(()) => self.count(chunk)?,
                Err(problem) if self.options.skips_bad_rows() => {
                    chunk.totals.skipped_rows += 1;
                    chunk.totals.first_skipped.get_or_insert(problem);
                }
                Err(problem) => return Err(Failure::BadRow(problem)),
            }
            rows = chunk.totals.rows;
        }
        pass_on_warnings(&mut reader);
        if rows < self.loaded_rows {
            Err(Failure::OtherRows)
        } else {
            Ok(())
        }
    }

    /// Counts the chunk's last record, and takes it out again if it was loaded before.
    fn count(
        &self,
        Chunk {
            records, totals, ..
        }: &mut Chunk,
    ) -> Result<(), Failure> {
        for part in records.last() {
            let length = part.map_or(u64::MAX, |bytes| bytes.len() as u64);
            totals.hasher.write(&length.to_le_bytes());
            totals.hasher.write(part.unwrap_or_default());
        }
        totals.rows += 1;
        if totals.rows <= self.loaded_rows {
            records.clear();
        }
        if totals.rows == self.loaded_rows && totals.hasher.finish() != self.loaded_digest {
            return Err(Failure::OtherRows);
        }
        Ok(())
    }
}
