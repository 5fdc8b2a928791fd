//! The log in a directory of this machine. `docs/embedded-log.md` describes its files.
//!
//! The ledger, in memory, is the committed state; the journal is its durable form; and segments
//! hold the records. One thread, the committer, makes every change. Another cleans.

mod backup;
mod change;
mod cleaner;
mod codec;
mod committer;
mod compaction;
#[cfg(test)]
mod crash_tests;
mod disk;
mod files;
#[cfg(test)]
mod fuzz;
mod inspection;
mod journal;
mod member;
mod options;
mod reader;
mod recovery;
mod rewrite;
mod scan;
mod segment;
mod staging;
mod subject;
mod trimmed;
mod writer;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::task::Waker;
use std::thread::JoinHandle;

pub use inspection::Inspection;
pub use options::EmbeddedOptions;

use self::change::{Change, Ledger};
use self::committer::{Committer, EmbeddedWriter};
use self::disk::{Directory, DirectoryLock, Disk, SystemDisk, failed};
use self::files::Files;
use self::member::SoleMember;
use self::reader::EmbeddedReader;
use self::writer::Writer;
use crate::ledger::Partition;
use crate::sync::lock;
use crate::{
    Error, GroupSpec, Log, Member, Offset, Participant, Position, Reader, Result, TopicChange,
    TopicInfo, TopicPartition, TopicSpec,
};

/// A durable log in a directory, for one process at a time.
///
/// Dropping it finishes the commits that are queued. Writers and readers that outlive it get
/// [`Error::Closed`].
pub struct EmbeddedLog {
    shared: Arc<Shared>,
    committer: Committer,
    stop_cleaner: Option<mpsc::Sender<()>>,
    threads: Vec<JoinHandle<()>>,
    /// Released after `drop` has joined the threads.
    directory_lock: Option<DirectoryLock>,
    /// Dropped last of all.
    directory_owner: Option<Box<dyn Send + Sync>>,
}

struct Shared {
    /// Never held across I/O.
    ledger: Mutex<Ledger>,
    files: Files,
    options: EmbeddedOptions,
    /// Held for a round of cleaning, so that only one runs at a time.
    cleaning: Mutex<trimmed::Rewritten>,
    /// The failure that ended all writing.
    poison: OnceLock<Error>,
    closed: AtomicBool,
}

impl Shared {
    fn check_open(&self) -> Result<()> {
        if self.closed.load(Ordering::SeqCst) {
            Err(Error::Closed)
        } else {
            Ok(())
        }
    }
}

impl EmbeddedLog {
    /// Opens the log in a directory, making it if need be, and recovers from any crash.
    ///
    /// # Errors
    ///
    /// [`Error::Locked`] if it is in use, [`Error::Corrupt`] if its journal is damaged or a segment
    /// is missing or cut short, and [`Error::NewerFormat`] if a later release wrote it.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(directory, EmbeddedOptions::new())
    }

    /// Like [`EmbeddedLog::open`], with options.
    pub fn open_with(directory: impl AsRef<Path>, options: EmbeddedOptions) -> Result<Self> {
        let path = directory.as_ref();
        // The process may change its working directory while the log is open.
        let absolute = std::path::absolute(path).map_err(failed("resolve", path))?;
        let directory_lock = DirectoryLock::acquire(&absolute, options.durable)?;
        let mut log = Self::open_on(Box::new(SystemDisk(absolute.clone())), &absolute, options)?;
        log.directory_lock = Some(directory_lock);
        Ok(log)
    }

    /// Keeps `owner`, such as the guard of a temporary directory, until the log has closed its files.
    #[doc(hidden)]
    pub fn holding(mut self, owner: impl Send + Sync + 'static) -> Self {
        self.directory_owner = Some(Box::new(owner));
        self
    }

    fn open_on(disk: Box<dyn Disk>, path: &Path, options: EmbeddedOptions) -> Result<Self> {
        let directory = Directory {
            disk,
            path: path.to_owned(),
            durable: options.durable,
        };
        let (ledger, files, journal) = recovery::recover(directory)?;
        let shared = Arc::new(Shared {
            ledger: Mutex::new(ledger),
            files,
            options,
            cleaning: Mutex::default(),
            poison: OnceLock::new(),
            closed: AtomicBool::new(false),
        });
        let (committer, commit) = Committer::new(Writer::new(shared.clone(), journal));
        let (stop_cleaner, stop) = mpsc::channel();
        let mut log = Self {
            shared: shared.clone(),
            committer: committer.clone(),
            stop_cleaner: Some(stop_cleaner),
            threads: Vec::new(),
            directory_lock: None,
            directory_owner: None,
        };
        log.spawn("millbeck-commit", commit)?;
        log.spawn("millbeck-clean", move || {
            cleaner::serve(&shared, &committer, &stop)
        })?;
        Ok(log)
    }

    fn spawn(&mut self, name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
        let thread = std::thread::Builder::new()
            .name(name.to_owned())
            .spawn(body);
        let path = &self.shared.files.directory.path;
        self.threads
            .push(thread.map_err(failed("start a thread for", path))?);
        Ok(())
    }

    /// Rolls, expires and compacts whatever is due, and waits until that is done. A background
    /// thread does the same [now and then](EmbeddedOptions::cleaning_interval).
    pub fn clean(&self) -> Result<()> {
        cleaner::clean(&self.shared, &self.committer)
    }

    /// Records the change that `decide` makes, with no other change between the two.
    fn record(
        &self,
        decide: impl FnOnce(&Ledger) -> Result<Change> + Send + 'static,
    ) -> Result<()> {
        let freed = self.committer.run(|writer| {
            let change = decide(&lock(&writer.shared.ledger))?;
            writer.record(vec![change])
        })?;
        self.shared.files.remove(freed);
        Ok(())
    }
}

impl Log for EmbeddedLog {
    fn create_topic(&self, name: &str, spec: &TopicSpec) -> Result<TopicInfo> {
        let created = TopicInfo::new(spec);
        let (name, info) = (name.to_owned(), created.clone());
        self.record(|ledger| {
            ledger.check_new_topic(&name, &info)?;
            Ok(Change::CreateTopic { name, info })
        })?;
        Ok(created)
    }

    fn alter_topic(&self, name: &str, change: &TopicChange) -> Result<()> {
        let (name, change) = (name.to_owned(), change.clone());
        self.record(move |ledger| {
            let info = ledger.topic(&name)?.info.changed(&change)?;
            Ok(Change::AlterTopic { name, info })
        })
    }

    fn delete_topic(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.record(|ledger| {
            ledger.topic(&name)?;
            Ok(Change::DeleteTopic { name })
        })
    }

    fn topic(&self, name: &str) -> Result<Option<TopicInfo>> {
        Ok(lock(&self.shared.ledger).topic_info(name))
    }

    fn topic_names(&self) -> Result<Vec<String>> {
        Ok(lock(&self.shared.ledger).topic_names())
    }

    fn offsets(&self, partition: &TopicPartition) -> Result<Range<Offset>> {
        Ok(lock(&self.shared.ledger)
            .partition(partition)?
            .offsets
            .clone())
    }

    fn reader(&self, partition: &TopicPartition, from: Offset) -> Result<Box<dyn Reader>> {
        let bookmark = lock(&self.shared.ledger).open_reader(partition, from)?;
        Ok(Box::new(EmbeddedReader::new(self.shared.clone(), bookmark)))
    }

    fn writer(&self, group: Option<&str>) -> Result<Box<dyn crate::Writer>> {
        let group = group.map(str::to_owned);
        // Through the queue, so that no commit of the earlier writer is still on its way to disk.
        let membership = self
            .committer
            .run(move |writer| Ok(lock(&writer.shared.ledger).join(group.as_deref())))?;
        Ok(Box::new(EmbeddedWriter {
            committer: self.committer.clone(),
            membership,
        }))
    }

    fn join(&self, spec: &GroupSpec, participant: Arc<dyn Participant>) -> Result<Box<dyn Member>> {
        let writer = self.writer(Some(&spec.group))?;
        Ok(Box::new(SoleMember::join(participant, writer.into())))
    }

    fn positions(&self, group: &str) -> Result<BTreeMap<TopicPartition, Position>> {
        Ok(lock(&self.shared.ledger).positions(group))
    }

    fn group_names(&self) -> Result<Vec<String>> {
        Ok(lock(&self.shared.ledger).group_names())
    }

    fn member_count(&self, group: &str) -> Result<usize> {
        Ok(lock(&self.shared.ledger).member_count(group))
    }

    fn delete_group(&self, group: &str) -> Result<()> {
        let group = group.to_owned();
        self.record(|_| Ok(Change::DeleteGroup { group }))
    }

    fn is_poisoned(&self) -> bool {
        self.shared.poison.get().is_some()
    }
}

impl Drop for EmbeddedLog {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        self.stop_cleaner = None;
        self.committer.stop();
        for thread in self.threads.drain(..) {
            if thread.join().is_err() {
                tracing::error!("a thread of the log had panicked");
            }
        }
        let wakers: Vec<_> = (lock(&self.shared.ledger).topics.values_mut())
            .flat_map(|topic| &mut topic.partitions)
            .flat_map(Partition::take_wakers)
            .collect();
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl std::fmt::Debug for EmbeddedLog {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let directory = &self.shared.files.directory.path;
        formatter
            .debug_struct("EmbeddedLog")
            .field("directory", directory)
            .finish_non_exhaustive()
    }
}
