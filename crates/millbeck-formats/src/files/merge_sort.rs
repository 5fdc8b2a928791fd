//! An external merge sort of entries, each of which is a key and a payload, by the bytes of their keys.
//!
//! Ties go to the earlier entry within a run and to the older run in a merge, so the sort is stable.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::path::PathBuf;

/// The most runs that are merged at once.
const FAN_IN: usize = 32;
const LEAST_MEMORY_BYTES: usize = 1 << 12;

/// Where a sort may work.
#[derive(Debug, Clone)]
pub struct SortSpace {
    /// How much memory it may fill with rows before it spills them.
    pub memory_bytes: usize,
    /// Where it spills. Its files have no names, so they vanish with the process however it ends.
    pub directory: PathBuf,
}

impl Default for SortSpace {
    /// 64 MiB, and the system's temporary directory.
    fn default() -> Self {
        Self {
            memory_bytes: 64 << 20,
            directory: std::env::temp_dir(),
        }
    }
}

/// Gathers entries, and spills those that do not fit in its memory.
pub struct Sorter {
    space: SortSpace,
    held: Held,
    /// Oldest first, each with the number of merges behind it.
    runs: Vec<(u32, File)>,
}

/// Entries in memory.
#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    slots: Vec<Slot>,
}

struct Slot {
    /// The key's first bytes, which spare most comparisons a cache miss.
    prefix: u64,
    entry: Range<usize>,
}

impl Sorter {
    /// An empty sorter, which makes no file until it has to.
    pub fn new(space: &SortSpace) -> Self {
        let mut space = space.clone();
        space.memory_bytes = space.memory_bytes.max(LEAST_MEMORY_BYTES);
        Self {
            space,
            held: Held::default(),
            runs: Vec::new(),
        }
    }

    /// Adds an entry, whose payload is what `write_payload` appends.
    pub fn push(&mut self, key: &[u8], write_payload: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let Held { bytes, slots } = &mut self.held;
        let start = bytes.len();
        let key_length = u32::try_from(key.len()).map_err(io::Error::other)?;
        bytes.extend(key_length.to_le_bytes());
        bytes.extend_from_slice(key);
        let mut prefix = [0; 8];
        prefix
            .iter_mut()
            .zip(key)
            .for_each(|(to, from)| *to = *from);
        write_payload(bytes);
        slots.push(Slot {
            prefix: u64::from_be_bytes(prefix),
            entry: start..bytes.len(),
        });
        // Half, because a vector may reserve twice what it holds.
        if bytes.len() + size_of_val(slots.as_slice()) >= self.space.memory_bytes / 2 {
            self.spill()?;
        }
        Ok(())
    }

    /// All the entries in order. The sorter is left empty.
    pub fn finish(&mut self) -> io::Result<Merge> {
        while self.runs.len() >= FAN_IN {
            self.merge_newest()?;
        }
        let mut runs = self.take_runs(0)?;
        runs.push(self.held.take_sorted());
        Merge::new(runs)
    }

    fn spill(&mut self) -> io::Result<()> {
        let run = self.held.take_sorted();
        self.write_run(0, vec![run])?;
        // Merging only runs of one size keeps the work at n log n.
        while let Some([(oldest, _), .., (newest, _)]) = self.runs.last_chunk::<FAN_IN>()
            && oldest == newest
        {
            self.merge_newest()?;
        }
        Ok(())
    }

    fn merge_newest(&mut self) -> io::Result<()> {
        let first = self.runs.len() - FAN_IN;
        let level = self.runs[first].0 + 1;
        let runs = self.take_runs(first)?;
        self.write_run(level, runs)
    }

    fn take_runs(&mut self, first: usize) -> io::Result<Vec<Run>> {
        let buffer_bytes = (self.space.memory_bytes / 4 / FAN_IN).min(1 << 16);
        let open = |(_, mut file): (u32, File)| {
            file.rewind()?;
            Ok(Run::Spilled(BufReader::with_capacity(buffer_bytes, file)))
        };
        self.runs.drain(first..).map(open).collect()
    }

    fn write_run(&mut self, level: u32, runs: Vec<Run>) -> io::Result<()> {
        let write = || {
            let mut output =
                BufWriter::with_capacity(1 << 16, tempfile::tempfile_in(&self.space.directory)?);
            let mut merge = Merge::new(runs)?;
            while let Some(entry) = merge.next_entry()? {
                output.write_all(&(entry.len() as u64).to_le_bytes())?;
                output.write_all(entry)?;
            }
            output.into_inner().map_err(io::IntoInnerError::into_error)
        };
        let file = write().map_err(|error| {
            let directory = self.space.directory.display();
            io::Error::new(
                error.kind(),
                format!("a sort cannot spill to {directory}: {error}"),
            )
        })?;
        self.runs.push((level, file));
        Ok(())
    }
}

impl Held {
    fn take_sorted(&mut self) -> Run {
        let Self { bytes, mut slots } = std::mem::take(self);
        let rest = |slot: &Slot| (split_entry(&bytes[slot.entry.clone()]).0, slot.entry.start);
        slots.sort_unstable_by(|left, right| {
            left.prefix
                .cmp(&right.prefix)
                .then_with(|| rest(left).cmp(&rest(right)))
        });
        Run::Held(bytes, slots.into_iter())
    }
}

/// An entry's key, and what follows it.
fn split_entry(entry: &[u8]) -> (&[u8], &[u8]) {
    let parts = entry.split_first_chunk();
    parts
        .and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize))
        .unwrap_or_default()
}

/// Entries in order.
enum Run {
    Held(Vec<u8>, std::vec::IntoIter<Slot>),
    Spilled(BufReader<File>),
}

impl Run {
    fn read(&mut self, head: &mut Head) -> io::Result<bool> {
        head.entry.clear();
        match self {
            Self::Held(bytes, slots) => match slots.next() {
                Some(slot) => head.entry.extend_from_slice(&bytes[slot.entry]),
                None => return Ok(false),
            },
            Self::Spilled(file) => {
                if file.fill_buf()?.is_empty() {
                    return Ok(false);
                }
                let mut length = [0; 8];
                file.read_exact(&mut length)?;
                head.entry.resize(u64::from_le_bytes(length) as usize, 0);
                file.read_exact(&mut head.entry)?;
            }
        }
        head.key.clear();
        head.key.extend_from_slice(split_entry(&head.entry).0);
        Ok(true)
    }
}

/// A run's next entry. The derived order is by key, then by the age of the run.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    key: Vec<u8>,
    run: usize,
    entry: Vec<u8>,
}

/// The entries of a [`Sorter`], in order.
pub struct Merge {
    runs: Vec<Run>,
    heads: BinaryHeap<Reverse<Head>>,
    current: Option<Head>,
}

impl Merge {
    fn new(mut runs: Vec<Run>) -> io::Result<Self> {
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            let mut head = Head {
                run: index,
                ..Head::default()
            };
            if run.read(&mut head)? {
                heads.push(Reverse(head));
            }
        }
        Ok(Self {
            runs,
            heads,
            current: None,
        })
    }

    fn next_entry(&mut self) -> io::Result<Option<&[u8]>> {
        if let Some(mut head) = self.current.take()
            && self.runs[head.run].read(&mut head)?
        {
            self.heads.push(Reverse(head));
        }
        self.current = self.heads.pop().map(|Reverse(head)| head);
        Ok(self.current.as_ref().map(|head| head.entry.as_slice()))
    }

    /// The next entry's key and payload.
    pub fn read(&mut self) -> io::Result<Option<(&[u8], &[u8])>> {
        Ok(self.next_entry()?.map(split_entry))
    }
}
