//! Telling whether a file has changed.

use std::fmt;
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use twox_hash::XxHash64;

/// A file's length and a hash of all its bytes. Its text form is the same in every release.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint {
    /// The length of the file.
    pub length_bytes: u64,
    /// The XXH64 hash of its content.
    pub hash: u64,
}

impl Fingerprint {
    /// Reads the whole of a regular file.
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
        let mut hasher = XxHash64::with_seed(0);
        loop {
            let chunk = file.fill_buf()?;
            if chunk.is_empty() {
                return Ok(Self {
                    length_bytes: hasher.total_len(),
                    hash: hasher.finish(),
                });
            }
            hasher.write(chunk);
            let length = chunk.len();
            file.consume(length);
        }
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{:016x}", self.length_bytes, self.hash)
    }
}
