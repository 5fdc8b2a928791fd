//! How keys are laid out, and when they expire.
//!
//! A windowed key is `escaped key ‖ 00 00 ‖ first time ‖ second time`. Escaping (`00` becomes
//! `00 ff`) keeps one key's windows together and keys in their own order. Times are big-endian with
//! the sign bit flipped, so that their bytes sort as the numbers do.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use smallvec::SmallVec;

use crate::{Error, KeyRange, Result};

/// The longest key that a store takes, window included.
pub const MAX_KEY_BYTES: usize = 65_000;

const TIMES_BYTES: usize = 16;
const SUFFIX_BYTES: usize = 2 + TIMES_BYTES;
const MIN_SEGMENT_MS: i64 = 60_000;

/// A stored key. A window of a UUID's text needs no allocation.
pub(crate) type KeyBytes = SmallVec<[u8; 56]>;

/// A span of time, in milliseconds since 1970.
///
/// The end is exclusive for tumbling and hopping windows, and inclusive for sessions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Window {
    /// The first millisecond.
    pub start: i64,
    /// The end.
    pub end: i64,
}

/// What kind of store this is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Any bytes are a key, and rows stay until they are deleted.
    KeyValue,
    /// Keys are made by [`WindowOrder::encode_key`], and rows expire in bulk.
    Windowed {
        /// Which of a window's bounds orders it and decides when it expires.
        order: WindowOrder,
        /// A row is visible while that bound is above the store's clock less this.
        retention_ms: i64,
    },
}

/// The bound by which the windows of one key are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WindowOrder {
    /// A window store.
    Start,
    /// A session store. A session may be long, and lives on while its end is recent.
    End,
}

impl WindowOrder {
    /// Turns the plain key in `buffer[from..]` into the stored key of one of its windows.
    #[inline]
    pub fn encode_key(self, buffer: &mut Vec<u8>, from: usize, window: Window) {
        if buffer[from..].contains(&0) {
            let key = escaped(&buffer[from..]);
            buffer.truncate(from);
            buffer.extend_from_slice(&key);
        }
        let (first, second) = match self {
            Self::Start => (window.start, window.end),
            Self::End => (window.end, window.start),
        };
        buffer.extend_from_slice(&suffix(first, second));
    }

    /// Splits a stored key into the plain key and the window.
    #[inline]
    pub fn decode_key(self, stored: &[u8]) -> Result<(Cow<'_, [u8]>, Window)> {
        let (escaped, first, second) = split(stored)?;
        let window = match self {
            Self::Start => Window {
                start: first,
                end: second,
            },
            Self::End => Window {
                start: second,
                end: first,
            },
        };
        if !escaped.contains(&0) {
            return Ok((Cow::Borrowed(escaped), window));
        }
        let mut key = Vec::with_capacity(escaped.len());
        let mut bytes = escaped.iter();
        while let Some(&byte) = bytes.next() {
            key.push(byte);
            if byte == 0 {
                bytes.next();
            }
        }
        Ok((Cow::Owned(key), window))
    }

    /// The stored keys of those windows of `key` whose ordering bound lies in `times`.
    #[inline]
    pub fn range_of(self, key: &[u8], times: RangeInclusive<i64>) -> KeyRange {
        let mut from = escaped(key);
        let mut to = KeyBytes::from_slice(&from);
        from.extend_from_slice(&suffix(*times.start(), i64::MIN));
        to.extend_from_slice(&suffix(*times.end(), i64::MAX));
        KeyRange::of_one_key(from, to).during(times)
    }
}

impl Layout {
    /// The time by which a row expires.
    #[inline]
    pub(crate) fn time_of(self, stored: &[u8]) -> Result<i64> {
        match self {
            Self::KeyValue => Ok(0),
            Self::Windowed { .. } => split(stored).map(|(_, first, _)| first),
        }
    }

    /// The segment of the rows of this time. A segment is dropped as a whole.
    #[inline]
    pub(crate) fn segment_of(self, time: i64) -> i64 {
        match self {
            Self::KeyValue => 0,
            Self::Windowed { retention_ms, .. } => {
                time.div_euclid((retention_ms / 2).max(MIN_SEGMENT_MS))
            }
        }
    }

    /// The least time that is visible at this clock.
    #[inline]
    pub(crate) fn oldest_visible(self, clock: i64) -> i64 {
        match self {
            Self::KeyValue => i64::MIN,
            Self::Windowed { retention_ms, .. } => {
                clock.saturating_sub(retention_ms.saturating_sub(1))
            }
        }
    }
}

#[inline]
pub(crate) fn escaped(key: &[u8]) -> KeyBytes {
    if !key.contains(&0) {
        return KeyBytes::from_slice(key);
    }
    let escape = |&byte| [Some(byte), (byte == 0).then_some(0xff)];
    key.iter().flat_map(escape).flatten().collect()
}

/// What follows the escaped key.
#[inline]
fn suffix(first: i64, second: i64) -> [u8; SUFFIX_BYTES] {
    let mut bytes = [0; SUFFIX_BYTES];
    bytes[2..10].copy_from_slice(&(first ^ i64::MIN).to_be_bytes());
    bytes[10..].copy_from_slice(&(second ^ i64::MIN).to_be_bytes());
    bytes
}

/// The escaped key of a stored one.
#[inline]
pub(crate) fn without_window(stored: &[u8]) -> &[u8] {
    &stored[..stored.len().saturating_sub(SUFFIX_BYTES)]
}

#[inline]
fn split(stored: &[u8]) -> Result<(&[u8], i64, i64)> {
    let parts = stored.split_last_chunk::<TIMES_BYTES>();
    let parts = parts.and_then(|(rest, times)| Some((rest.strip_suffix(&[0, 0])?, times)));
    let (escaped, times) = parts.ok_or(Error::Unreadable("a windowed key"))?;
    let times = u128::from_be_bytes(*times);
    Ok((
        escaped,
        (times >> 64) as i64 ^ i64::MIN,
        times as i64 ^ i64::MIN,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_keys_sort_by_key_and_then_by_time() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut rows: Vec<(Vec<u8>, Window)> = (0..500)
            .map(|_| {
                let key = (0..random.usize(0..4)).map(|_| [0, 1, 0xff][random.usize(0..3)]);
                (
                    key.collect(),
                    Window {
                        start: random.i64(-3..3),
                        end: random.i64(..),
                    },
                )
            })
            .collect();
        let encode = |(key, window): &(Vec<u8>, Window)| {
            let mut stored = key.clone();
            WindowOrder::Start.encode_key(&mut stored, 0, *window);
            stored
        };
        let mut stored: Vec<Vec<u8>> = rows.iter().map(encode).collect();
        stored.sort();
        rows.sort();
        let decoded = stored
            .iter()
            .map(|stored| WindowOrder::Start.decode_key(stored).unwrap());
        assert_eq!(
            decoded
                .map(|(key, window)| (key.to_vec(), window))
                .collect::<Vec<_>>(),
            rows
        );
    }
}
