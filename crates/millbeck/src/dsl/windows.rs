//! The shapes of windows. Each is made with its grace, since no default suits everyone.

use std::time::Duration;

use crate::time::millis;

/// One record may fall into at most this many hopping windows.
const MAX_OVERLAP: i64 = 100_000;

/// Windows of one size, aligned to 1970. They include their start and exclude their end.
///
/// A window takes records until the greatest timestamp seen reaches its end plus the grace. Only
/// records move that time: the wall clock closes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeWindows {
    pub(super) size_ms: i64,
    pub(super) advance_ms: i64,
    pub(super) grace_ms: i64,
    retention_ms: Option<i64>,
}

impl TimeWindows {
    /// Windows that follow one another without overlap.
    pub fn tumbling(size: Duration, grace: Duration) -> Self {
        Self::hopping(size, size, grace)
    }

    /// Windows of which one starts every `advance`.
    pub fn hopping(size: Duration, advance: Duration, grace: Duration) -> Self {
        Self {
            size_ms: millis(size),
            advance_ms: millis(advance),
            grace_ms: millis(grace),
            retention_ms: None,
        }
    }

    /// How long after its start a window can be queried: by default, and at least, size plus grace.
    /// [`Duration::MAX`] keeps all.
    pub fn retention(self, retention: Duration) -> Self {
        Self {
            retention_ms: Some(millis(retention)),
            ..self
        }
    }

    pub(super) fn checked_retention_ms(&self) -> Result<i64, String> {
        let Self {
            size_ms,
            advance_ms,
            ..
        } = *self;
        if size_ms == 0 {
            return Err("a window's size must be at least a millisecond".to_owned());
        }
        if advance_ms == 0 || advance_ms > size_ms {
            return Err(format!(
                "a window of {size_ms} ms must advance by 1 to {size_ms} ms, not {advance_ms}"
            ));
        }
        if size_ms / advance_ms > MAX_OVERLAP {
            return Err(format!(
                "a record may fall into {MAX_OVERLAP} windows, not {}",
                size_ms / advance_ms
            ));
        }
        checked_retention_ms(
            self.retention_ms,
            size_ms.saturating_add(self.grace_ms),
            "size",
        )
    }
}

/// Bursts of a key's records, each at most a gap from the next. A session runs from its first record
/// to its last, both included.
///
/// It can grow until the greatest timestamp seen has passed its end plus the gap and the grace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SessionWindows {
    pub(super) gap_ms: i64,
    pub(super) grace_ms: i64,
    retention_ms: Option<i64>,
}

impl SessionWindows {
    /// Sessions that end after `gap` without a record.
    pub fn new(gap: Duration, grace: Duration) -> Self {
        Self {
            gap_ms: millis(gap),
            grace_ms: millis(grace),
            retention_ms: None,
        }
    }

    /// How long after its end a session can be queried: by default, and at least, gap plus grace.
    /// [`Duration::MAX`] keeps all.
    pub fn retention(self, retention: Duration) -> Self {
        Self {
            retention_ms: Some(millis(retention)),
            ..self
        }
    }

    pub(super) fn checked_retention_ms(&self) -> Result<i64, String> {
        if self.gap_ms == 0 {
            return Err("a session's gap must be at least a millisecond".to_owned());
        }
        // The end is inclusive, so a session is open for a millisecond more than its retention says.
        checked_retention_ms(
            self.retention_ms,
            self.gap_ms.saturating_add(self.grace_ms),
            "gap",
        )
        .map(|retention_ms| retention_ms.saturating_add(1))
    }
}

fn checked_retention_ms(chosen: Option<i64>, least: i64, length: &str) -> Result<i64, String> {
    match chosen {
        Some(chosen) if chosen < least => Err(format!(
            "a retention of {chosen} ms is less than the window's {length} plus grace, {least} ms"
        )),
        _ => Ok(chosen.unwrap_or(least)),
    }
}
