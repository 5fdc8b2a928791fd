//! Where bytes come from, and reading them a second time.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use super::error::FileError;
use super::options::FileFormat;

pub(super) type Bytes = Box<dyn Read + Send>;

const SAMPLE_BYTES: usize = 4 << 20;
/// How long a sample waits for more, once something has arrived.
const SAMPLE_WAIT: Duration = Duration::from_millis(500);

/// A file or a pipe to read rows from.
pub struct Source {
    pub(super) replay: Replay,
    /// What a pipe has not yet given.
    pipe: Option<Pipe>,
    total_bytes: Option<u64>,
}

enum Pipe {
    Direct(Bytes),
    Pumped(Pump),
}

impl Source {
    /// Opens a file. A named pipe or a device is read as a pipe.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        } else if !metadata.is_file() {
            return Ok(Self::pipe(file));
        }
        Ok(Self {
            replay: Replay::File(path.into()),
            pipe: None,
            total_bytes: Some(metadata.len()),
        })
    }

    /// Takes bytes that can be read only once, such as standard input.
    pub fn pipe(input: impl Read + Send + 'static) -> Self {
        Self {
            replay: Replay::Sample {
                bytes: Arc::default(),
                is_whole: false,
            },
            pipe: Some(Pipe::Direct(Box::new(input))),
            total_bytes: None,
        }
    }

    /// Whether it can be read again, and so be fingerprinted and resumed.
    pub fn is_file(&self) -> bool {
        matches!(self.replay, Replay::File(_))
    }

    /// Waits for more of a pipe and keeps it for replay. False if there can be no more.
    pub(super) fn grow_sample(&mut self) -> io::Result<bool> {
        let Replay::Sample { bytes, is_whole } = &mut self.replay else {
            return Ok(false);
        };
        let pump = match self
            .pipe
            .take_if(|_| !*is_whole && bytes.len() < SAMPLE_BYTES)
        {
            Some(Pipe::Direct(input)) => Pump::start(input)?,
            Some(Pipe::Pumped(pump)) => pump,
            None => return Ok(false),
        };
        let mut sample = bytes.to_vec();
        let mut next = pump.chunks.recv().map_err(RecvTimeoutError::from);
        let deadline = Instant::now() + SAMPLE_WAIT;
        while let Ok(chunk) = next {
            sample.extend(chunk?);
            next = match deadline.checked_duration_since(Instant::now()) {
                Some(wait) if sample.len() < SAMPLE_BYTES => pump.chunks.recv_timeout(wait),
                _ => Err(RecvTimeoutError::Timeout),
            };
        }
        *is_whole = matches!(next, Err(RecvTimeoutError::Disconnected));
        *bytes = sample.into();
        self.pipe = Some(Pipe::Pumped(pump));
        Ok(true)
    }

    /// All the bytes, from the first, and a count of how many have been read.
    pub(super) fn into_input(self) -> io::Result<(Input, Progress)> {
        let mut input = self.replay.open_before(match self.pipe {
            Some(Pipe::Direct(rest)) => rest,
            Some(Pipe::Pumped(rest)) => Box::new(rest),
            None => Box::new(io::empty()),
        })?;
        let progress = Progress {
            read_bytes: Arc::default(),
            total_bytes: self.total_bytes,
        };
        input.bytes = Box::new(Counted(input.bytes, progress.clone()));
        Ok((input, progress))
    }
}

/// One pass over a source's bytes.
pub(super) struct Input {
    pub(super) bytes: Bytes,
    /// Whether asking for more may mean a long wait.
    pub(super) is_live: bool,
    /// The format that the file's name suggests.
    pub(super) named_format: Option<FileFormat>,
}

/// As much of a source as can be read again.
#[derive(Clone)]
pub(super) enum Replay {
    File(PathBuf),
    Sample { bytes: Arc<[u8]>, is_whole: bool },
}

impl Replay {
    /// A sample that is not the whole ends in an error, so that its last, cut row is not read.
    pub(super) fn open(&self) -> io::Result<Input> {
        self.open_before(Box::new(SampleEnd))
    }

    fn open_before(&self, rest: Bytes) -> io::Result<Input> {
        let (bytes, is_live, named_format): (Bytes, _, _) = match self {
            Self::File(path) => (
                Box::new(File::open(path)?),
                false,
                FileFormat::of_path(path),
            ),
            Self::Sample {
                bytes,
                is_whole: true,
            } => (Box::new(Cursor::new(bytes.clone())), false, None),
            Self::Sample { bytes, .. } => {
                (Box::new(Cursor::new(bytes.clone()).chain(rest)), true, None)
            }
        };
        Ok(Input {
            bytes,
            is_live,
            named_format,
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("no whole row in the first 4 MiB of the pipe")]
struct SampleEnd;

impl Read for SampleEnd {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other(SampleEnd))
    }
}

pub(super) fn is_sample_end(error: &FileError) -> bool {
    matches!(error, FileError::Io(error) if error.get_ref().is_some_and(|inner| inner.is::<SampleEnd>()))
}

pub(super) fn read_some(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match input.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

/// A pipe read by a thread of its own, which is the only portable way to wait with a time limit.
struct Pump {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Pump {
    fn start(mut input: Bytes) -> io::Result<Self> {
        let (sender, chunks) = sync_channel(4);
        thread::Builder::new()
            .name("millbeck-pipe".into())
            .spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                loop {
                    let chunk = match read_some(&mut input, &mut buffer) {
                        Ok(0) => return,
                        outcome => outcome.map(|length| buffer[..length].to_vec()),
                    };
                    let failed = chunk.is_err();
                    if sender.send(chunk).is_err() || failed {
                        return;
                    }
                }
            })?;
        Ok(Self {
            chunks,
            current: Cursor::default(),
        })
    }
}

impl Read for Pump {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64
            && let Ok(chunk) = self.chunks.recv()
        {
            self.current = Cursor::new(chunk?);
        }
        self.current.read(buffer)
    }
}

/// How far a load has got. Clones share the count, so any thread can watch.
#[derive(Debug, Clone)]
pub struct Progress {
    read_bytes: Arc<AtomicU64>,
    total_bytes: Option<u64>,
}

impl Progress {
    /// The bytes read so far, as they lie in the file (so before any unpacking).
    pub fn read_bytes(&self) -> u64 {
        self.read_bytes.load(Ordering::Relaxed)
    }

    /// The length of the file. A pipe has none.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }
}

struct Counted(Bytes, Progress);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1
            .read_bytes
            .fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
