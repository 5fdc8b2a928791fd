//! Where the fields of a record batch v2 lie. All are big-endian.

pub(super) const BASE_OFFSET: usize = 0;
pub(super) const LENGTH: usize = 8;
pub(super) const LEADER_EPOCH: usize = 12;
pub(super) const MAGIC: usize = 16;
pub(super) const CRC: usize = 17;
pub(super) const ATTRIBUTES: usize = 21;
pub(super) const LAST_OFFSET_DELTA: usize = 23;
pub(super) const BASE_TIMESTAMP: usize = 27;
pub(super) const MAX_TIMESTAMP: usize = 35;
pub(super) const PRODUCER_ID: usize = 43;
pub(super) const RECORD_COUNT: usize = 57;
pub(super) const HEADER_BYTES: usize = 61;

pub(super) const VERSION: u8 = 2;
pub(super) const COMPRESSION_BITS: u16 = 0b0111;
pub(super) const APPEND_TIME_BIT: u16 = 0b1000;
pub(super) const TRANSACTIONAL_BIT: u16 = 0b1_0000;
pub(super) const CONTROL_BIT: u16 = 0b10_0000;

/// Reads a field of a header that is known to be whole.
#[inline]
pub(super) fn get<const BYTES: usize>(batch: &[u8], field: usize) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    bytes.copy_from_slice(&batch[field..field + BYTES]);
    bytes
}

pub(super) fn set<const BYTES: usize>(batch: &mut [u8], field: usize, bytes: [u8; BYTES]) {
    batch[field..field + BYTES].copy_from_slice(&bytes);
}

/// The checksum leaves out the base offset, so a log can assign that without reading the records.
pub(super) fn checksum(batch: &[u8]) -> [u8; 4] {
    crc32c::crc32c(&batch[ATTRIBUTES..]).to_be_bytes()
}

/// Fills in the fields that depend on which records follow the header.
pub(super) fn seal(batch: &mut [u8], record_count: u32) {
    let length = (batch.len() - LEADER_EPOCH) as u32;
    set(batch, LENGTH, length.to_be_bytes());
    set(batch, RECORD_COUNT, record_count.to_be_bytes());
    let crc = checksum(batch);
    set(batch, CRC, crc);
}
