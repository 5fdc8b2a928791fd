//! Asking the processor for memory ahead of its use.
//!
//! A large cache is far larger than the processor's own, so a lookup waits for main memory two or three
//! times in a row. When the next few dozen keys are known, those waits can overlap.

use hashbrown::HashTable;
use smallvec::SmallVec;

const LINE_BYTES: usize = 64;
/// A larger value is seldom read whole.
const MAX_BYTES: usize = 4 * LINE_BYTES;

/// How many keys are looked up side by side: enough for the waits to overlap, and few enough for all to
/// be still at hand when their turn comes.
pub const PREFETCH_KEYS: usize = 32;
/// How far ahead a walk through a list of rows asks for them.
pub(crate) const PREFETCH_DISTANCE: usize = 8;
/// A table with fewer entries stays in the processor's cache by itself.
pub(crate) const WORTH_PREFETCHING: usize = 2048;

/// Asks for the memory of a value that is about to be used.
#[inline]
pub fn prefetch<T>(place: &T) {
    let (start, bytes) = (std::ptr::from_ref(place), size_of::<T>().min(MAX_BYTES));
    for offset in (0..bytes).step_by(LINE_BYTES).chain(bytes.checked_sub(1)) {
        prefetch_line(start.cast::<i8>().wrapping_add(offset));
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
#[expect(unsafe_code, reason = "stable Rust has no safe way to prefetch")]
#[inline]
fn prefetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: SSE is enabled, and a prefetch is only a hint: it reads nothing and never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse")))]
fn prefetch_line(_: *const i8) {}

/// Fetches the buckets of these hashes, and then shows `found` the first that each may be in.
#[inline]
pub(super) fn prefetch_buckets<T>(
    table: &HashTable<T>,
    hashes: impl Iterator<Item = u64>,
    mut found: impl FnMut(u64, &T),
) {
    let hashes: SmallVec<[u64; PREFETCH_KEYS]> = hashes.collect();
    let first = |hash: &u64| Some((*hash, table.iter_hash(*hash).next()?));
    let buckets: SmallVec<[_; PREFETCH_KEYS]> = (hashes.iter().filter_map(first))
        .inspect(|(_, bucket)| prefetch(*bucket))
        .collect();
    for (hash, bucket) in buckets {
        found(hash, bucket);
    }
}
