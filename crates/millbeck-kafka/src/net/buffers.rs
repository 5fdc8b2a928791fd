//! Large buffers that are used again.
//!
//! The allocator gives a large block back to the system when it is freed. Faulting a new one in for each
//! fetch took a quarter of a filter's time. The spares are the whole process's, as the allocator's are.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use bytes::Bytes;

use crate::io::lock;

/// Smaller blocks stay with the allocator.
const LEAST_BYTES: usize = 256 << 10;
const MAX_SPARE_BYTES: usize = 16 << 20;

/// The longest unused comes first.
static SPARES: Mutex<VecDeque<Vec<u8>>> = Mutex::new(VecDeque::new());

pub(crate) struct Buffer(Vec<u8>);

impl Buffer {
    /// An empty one, with room for this much or at most a quarter more.
    pub(crate) fn with_capacity(bytes: usize) -> Self {
        if bytes < LEAST_BYTES {
            return Self(Vec::with_capacity(bytes));
        }
        let capacity = bytes.next_multiple_of(1 << (bytes.ilog2() - 2));
        let mut spares = lock(&SPARES);
        let place = spares.iter().rposition(|it| it.capacity() == capacity);
        let spare = place.and_then(|place| spares.remove(place));
        Self(spare.unwrap_or_else(|| Vec::with_capacity(capacity)))
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Bytes {
        let mut buffer = Self::with_capacity(bytes.len());
        buffer.extend_from_slice(bytes);
        buffer.freeze()
    }

    pub(crate) fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !(LEAST_BYTES..=MAX_SPARE_BYTES / 2).contains(&self.capacity()) {
            return;
        }
        self.clear();
        let mut spares = lock(&SPARES);
        spares.push_back(std::mem::take(&mut self.0));
        while spares.iter().map(Vec::capacity).sum::<usize>() > MAX_SPARE_BYTES {
            spares.pop_front();
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for Buffer {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spare_bytes() -> usize {
        lock(&SPARES).iter().map(Vec::capacity).sum()
    }

    #[test]
    fn spares_come_back_empty_and_are_bounded() {
        let content = vec![7; 3_000_000];
        let first = Buffer::copy_of(&content);
        assert_eq!(first, content);
        let address = first.as_ptr();
        drop(first);
        assert!(spare_bytes() >= content.len());
        let second = Buffer::with_capacity(content.len() + 1);
        assert_eq!((second.as_ptr(), second.len()), (address, 0));

        drop([(); 20].map(|()| Buffer::copy_of(&content)));
        assert!(spare_bytes() <= MAX_SPARE_BYTES);
    }
}
