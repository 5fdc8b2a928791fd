//! The journal: the one file that says what is committed.
//!
//! It is a header and a run of entries, the first of which is a snapshot. An entry is synced before
//! the next is begun, so only the last can be torn, and a bad entry with another after it is damage.
//!
//! Each entry, once synced, is followed by an empty one, so that damage to the last commit shows too.
//! That needs no sync, and the next entry takes its place.

use bytes::{Buf, Bytes};

use super::change::Change;
use super::codec::Codec;
use super::disk::{Directory, File};
use crate::topic::random_u64;
use crate::{Error, Result};

pub(super) const NAME: &str = "journal";
const NEXT_NAME: &str = "journal.next";
const MAGIC: &[u8] = b"MILLBECK";
/// What a backup has for a journal until all its segments are in place.
pub(super) const UNFINISHED_BACKUP: &[u8] = b"unfinished backup\n";
/// Covers the journal, the directory's layout and the segments.
const VERSION: u32 = 1;
/// The magic, the version and the salt.
const HEADER_BYTES: usize = 20;
/// The payload's length and checksum, then a checksum of those with the salt and the position.
const FRAME_BYTES: usize = 16;

pub(super) struct Journal {
    file: File,
    /// Random, so that neither a user's record nor a stale block can pass for an entry.
    salt: u64,
    snapshot_end: u64,
    len_bytes: u64,
}

impl Journal {
    /// Atomically puts a journal that holds only `snapshot` in place of the current one.
    pub(super) fn create(directory: &Directory, snapshot: &[Change]) -> Result<Self> {
        let file = directory.open(NEXT_NAME, true)?;
        let salt = random_u64();
        file.truncate(0)?;
        file.write(
            &[MAGIC, &VERSION.to_le_bytes(), &salt.to_le_bytes()].concat(),
            0,
        )?;
        let mut journal = Self {
            file,
            salt,
            snapshot_end: 0,
            len_bytes: HEADER_BYTES as u64,
        };
        journal.write_entry(snapshot)?;
        journal.snapshot_end = journal.len_bytes;
        directory.rename(&mut journal.file, NEXT_NAME, NAME)?;
        directory.sync()?;
        Ok(journal)
    }

    /// Adds one entry, durably.
    pub(super) fn append(&mut self, changes: &[Change]) -> Result<()> {
        self.write_entry(changes)?;
        let empty = Frame::of(&[]).encode(self.salt, self.len_bytes);
        self.file.write(&empty, self.len_bytes)
    }

    fn write_entry(&mut self, changes: &[Change]) -> Result<()> {
        let mut entry = vec![0; FRAME_BYTES];
        changes.iter().for_each(|change| change.encode(&mut entry));
        let frame = Frame::of(&entry[FRAME_BYTES..]);
        entry[..FRAME_BYTES].copy_from_slice(&frame.encode(self.salt, self.len_bytes));
        self.file.write(&entry, self.len_bytes)?;
        self.file.sync()?;
        self.len_bytes += entry.len() as u64;
        Ok(())
    }

    pub(super) fn has_changes(&self) -> bool {
        self.len_bytes > self.snapshot_end
    }

    /// Waiting for the changes to outweigh the snapshot keeps the cost of snapshots linear.
    pub(super) fn has_outgrown(&self, limit_bytes: u64) -> bool {
        self.len_bytes - self.snapshot_end > limit_bytes.max(self.snapshot_end)
    }
}

struct Frame {
    payload_bytes: u64,
    crc: u32,
}

impl Frame {
    fn of(payload: &[u8]) -> Self {
        Self {
            payload_bytes: payload.len() as u64,
            crc: crc32c::crc32c(payload),
        }
    }

    fn encode(&self, salt: u64, position: u64) -> [u8; FRAME_BYTES] {
        let mut checked = [0; 28];
        checked[..8].copy_from_slice(&self.payload_bytes.to_le_bytes());
        checked[8..12].copy_from_slice(&self.crc.to_le_bytes());
        checked[12..20].copy_from_slice(&salt.to_le_bytes());
        checked[20..].copy_from_slice(&position.to_le_bytes());
        let mut frame = [0; FRAME_BYTES];
        frame[..12].copy_from_slice(&checked[..12]);
        frame[12..].copy_from_slice(&crc32c::crc32c(&checked).to_le_bytes());
        frame
    }

    fn at(journal: &[u8], salt: u64, position: usize) -> Option<Self> {
        let stored = journal.get(position..position + FRAME_BYTES)?;
        let mut fields = stored;
        let frame = Self {
            payload_bytes: fields.get_u64_le(),
            crc: fields.get_u32_le(),
        };
        // The search for a later entry tries every byte, and this spares it most checksums.
        let plausible = frame.payload_bytes < 1 << 40 && stored != [0; FRAME_BYTES];
        (plausible && frame.encode(salt, position as u64) == stored).then_some(frame)
    }
}

fn whole_payload(journal: &Bytes, salt: u64, position: usize) -> Option<Bytes> {
    let frame = Frame::at(journal, salt, position)?;
    let length = usize::try_from(frame.payload_bytes).ok()?;
    let payload = journal[position + FRAME_BYTES..].get(..length)?;
    (crc32c::crc32c(payload) == frame.crc).then(|| journal.slice_ref(payload))
}

/// Hands each change of each whole entry to `apply`, in order. Returns how many bytes follow them,
/// which are of a commit that is unfinished.
pub(super) fn replay(
    directory: &Directory,
    mut apply: impl FnMut(Change) -> Result<()>,
) -> Result<u64> {
    let file = directory.open_to_read(NAME)?;
    let mut journal = vec![0; file.len()? as usize];
    file.read(&mut journal, 0)?;
    let journal = Bytes::from(journal);
    let salt = check_header(&file, &journal)?;

    let mut position = HEADER_BYTES;
    while let Some(mut payload) = whole_payload(&journal, salt, position) {
        let entry = position as u64;
        position += FRAME_BYTES + payload.len();
        while !payload.is_empty() {
            let change = Change::decode(&mut payload);
            let change = change.ok_or_else(|| file.corrupt(entry, "an entry cannot be decoded"))?;
            apply(change).map_err(|error| file.corrupt(entry, error))?;
        }
    }
    let is_followed =
        || (position + 1..journal.len()).any(|at| Frame::at(&journal, salt, at).is_some());
    if position == HEADER_BYTES || is_followed() {
        return Err(file.corrupt(position as u64, "a committed entry fails its checksum"));
    }
    Ok((journal.len() - position) as u64)
}

/// Returns the salt. Damage to that shows as a snapshot which fails its checksum.
fn check_header(file: &File, journal: &[u8]) -> Result<u64> {
    if journal == UNFINISHED_BACKUP {
        return Err(file.corrupt(0, "this is a backup that was never finished"));
    }
    let fields = journal
        .get(..HEADER_BYTES)
        .and_then(|header| header.strip_prefix(MAGIC));
    let mut fields = fields.ok_or_else(|| file.corrupt(0, "it has no journal's header"))?;
    match fields.get_u32_le() {
        VERSION => Ok(fields.get_u64_le()),
        0 => Err(file.corrupt(0, "its format version is 0")),
        found => Err(Error::NewerFormat {
            file: file.path.clone(),
            found,
            supported: VERSION,
        }),
    }
}
