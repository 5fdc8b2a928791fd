//! Reading all of a log from outside, while another process may be writing to it.
//!
//! The journal, read once, says what was committed at one moment. Segments only grow, and the writer
//! removes none while the directory is pinned, so those bytes stay as they are.

use std::io;
use std::path::Path;

use super::EmbeddedLog;
use super::disk::{Directory, DirectoryLock, DiskFile, File, failed};
use super::files::segment_name;
use super::journal;
use super::recovery::{Carried, Committed};
use super::scan::{READ_BYTES, Scan};
use super::segment::Segment;
use crate::{Batch, Error, Result, TopicPartition};

/// What was found by reading all of an [`EmbeddedLog`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Inspection {
    /// How many topics it has.
    pub topics: usize,
    /// How many segment files they take.
    pub segments: usize,
    /// How many sound records are in those.
    pub records: u64,
    /// The size of those records' batches.
    pub bytes: u64,
    /// What the journal has of a commit that is under way, or that a crash cut short. It is no damage.
    pub unfinished_bytes: u64,
    /// The first fault in each segment that has one.
    pub damage: Vec<(TopicPartition, Error)>,
    /// Where a segment of a log that is not open first differs from the journal's copy of its recent
    /// writes, as it may after a power cut. Nothing is lost: opening the log writes those again.
    pub mendable: Vec<(TopicPartition, Error)>,
}

impl EmbeddedLog {
    /// Reads every committed record in a log's directory, and changes nothing. The log may be open.
    ///
    /// # Errors
    ///
    /// If there is no journal, or it is damaged or of a later release. Damage to segments is in the result.
    pub fn check(directory: impl AsRef<Path>) -> Result<Inspection> {
        let (directory, _pin) = pinned(directory.as_ref())?;
        let mut found = Moment::read(&directory)?.check();
        // An open log reads the file, and gives up the journal's copy without looking.
        if !found.mendable.is_empty() && DirectoryLock::is_held(&directory.path)? {
            found.damage.append(&mut found.mendable);
        }
        Ok(found)
    }
}

pub(super) fn pinned(path: &Path) -> Result<(Directory, DirectoryLock)> {
    let pin = DirectoryLock::pin(path)?;
    let directory = Directory::on_system(path, false);
    Ok((directory, pin))
}

/// A log as a recovery would find it now.
pub(super) struct Moment<'a> {
    directory: &'a Directory,
    pub(super) committed: Committed,
}

impl<'a> Moment<'a> {
    pub(super) fn read(directory: &'a Directory) -> Result<Self> {
        // A listing can miss a file that is being replaced, so the journal is asked for by name.
        match directory.disk.open_to_read(journal::NAME) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(directory.missing(journal::NAME))
            }
            _ => Ok(Self {
                directory,
                committed: Committed::read(directory)?,
            }),
        }
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = (TopicPartition, &Segment)> {
        let partitions = self.committed.ledger.written_partitions();
        partitions.flat_map(|(name, _, partition)| {
            (partition.stored.list.iter()).map(move |segment| (name.clone(), segment))
        })
    }

    /// The figures before any segment has been read.
    pub(super) fn outline(&self) -> Inspection {
        Inspection {
            topics: self.committed.ledger.topics.len(),
            segments: self.segments().count(),
            unfinished_bytes: self.committed.unfinished_bytes,
            ..Inspection::default()
        }
    }

    pub(super) fn check(&self) -> Inspection {
        let mut found = self.outline();
        for (name, segment) in self.segments() {
            if let Err(error) = self.read_segment(segment, &mut found, |_, _| Ok(())) {
                found.damage.push((name, error));
            } else if let Err(error) = self.compare_with_journal(segment) {
                found.mendable.push((name, error));
            }
        }
        found
    }

    fn compare_with_journal(&self, segment: &Segment) -> Result<()> {
        let Some(carried) = self.committed.carried.get(&segment.id) else {
            return Ok(());
        };
        let file = self.directory.open_to_read(&segment_name(segment.id))?;
        for (position, copy) in carried {
            let mut stored = vec![0; copy.len()];
            file.read(&mut stored, *position)?;
            if stored != *copy {
                return Err(file.corrupt(*position, "it differs from the journal's copy"));
            }
        }
        Ok(())
    }

    /// Checks and counts a segment's batches, and shows them to `visit`, with the position of the first.
    pub(super) fn read_segment(
        &self,
        segment: &Segment,
        found: &mut Inspection,
        mut visit: impl FnMut(&[Batch], u64) -> Result<()>,
    ) -> Result<()> {
        let file = self.open(segment)?;
        let mut scan = Scan::new(segment, segment.offsets.start);
        let (mut position, mut end) = (0, segment.offsets.start);
        while position < segment.len_bytes {
            let batches = scan.read_from(&file, segment.len_bytes, READ_BYTES)?;
            visit(&batches, position)?;
            for batch in batches {
                let decoded = batch.records().try_for_each(|record| record.map(drop));
                decoded.map_err(|error| file.corrupt(position, error))?;
                found.records += batch.record_count() as u64;
                found.bytes += batch.len_bytes() as u64;
                (position, end) = (position + batch.len_bytes() as u64, batch.next_offset());
            }
        }
        match segment.offsets.end {
            expected if expected == end => Ok(()),
            expected => {
                let reason = format!("it ends at offset {end}, and should at {expected}");
                Err(file.corrupt(position, reason))
            }
        }
    }

    fn open(&self, segment: &Segment) -> Result<File> {
        let name = segment_name(segment.id);
        let carried = self.committed.carried.get(&segment.id).cloned();
        let carried = carried.unwrap_or_default();
        let file = match self.directory.disk.open_to_read(&name) {
            Ok(file) => Some(file),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                return Err(failed("open", &self.directory.path.join(name))(cause));
            }
            Err(_) if matches!(carried[..], [(0, _), ..]) => None,
            Err(_) => return Err(self.directory.missing(&name)),
        };
        let patched = Box::new(Patched { file, carried });
        Ok(self.directory.file(&name, patched))
    }
}

/// A segment with the journal's bytes laid over it. After a power cut its file may lack them.
struct Patched {
    file: Option<Box<dyn DiskFile>>,
    carried: Carried,
}

impl DiskFile for Patched {
    fn read(&self, mut buffer: &mut [u8], mut position: u64) -> io::Result<()> {
        while !buffer.is_empty() {
            let passed = (self.carried)
                .partition_point(|(start, bytes)| start + bytes.len() as u64 <= position);
            let count = match self.carried.get(passed) {
                Some((start, bytes)) if *start <= position => {
                    let mut rest = bytes.get((position - start) as usize..).unwrap_or_default();
                    io::Read::read(&mut rest, buffer)?
                }
                next => {
                    let gap_bytes = next.map_or(u64::MAX, |(start, _)| start - position);
                    let count = gap_bytes.min(buffer.len() as u64) as usize;
                    let file = self.file.as_ref().ok_or(io::ErrorKind::UnexpectedEof)?;
                    file.read(&mut buffer[..count], position)?;
                    count
                }
            };
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            (buffer, position) = (&mut buffer[count..], position + count as u64);
        }
        Ok(())
    }

    fn len(&self) -> io::Result<u64> {
        self.file.as_ref().map_or(Ok(0), |file| file.len())
    }

    fn write(&self, _: &[u8], _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn sync(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
