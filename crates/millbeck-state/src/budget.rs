//! One memory budget for all caches and buffers of a process.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A number of bytes that many holders draw on.
///
/// Nothing here blocks or frees memory. Holders report what they use, now and then, and ask whether
/// it is their turn to shrink.
#[derive(Debug, Clone)]
pub struct Budget(Arc<Totals>);

#[derive(Debug)]
struct Totals {
    limit_bytes: usize,
    used_bytes: AtomicUsize,
    pinned_bytes: AtomicUsize,
    holders: AtomicUsize,
}

impl Budget {
    /// A budget of this size, all of it free.
    pub fn new(limit_bytes: usize) -> Self {
        Self(Arc::new(Totals {
            limit_bytes,
            used_bytes: AtomicUsize::new(0),
            pinned_bytes: AtomicUsize::new(0),
            holders: AtomicUsize::new(0),
        }))
    }

    /// A new holder's share, empty so far.
    pub fn share(&self) -> Share {
        Share {
            budget: self.clone(),
            bytes: 0,
            pinned_bytes: 0,
        }
    }

    /// What all holders last reported, but for what is [pinned](Share::pin).
    pub(crate) fn used_bytes(&self) -> usize {
        self.0.used_bytes.load(Relaxed)
    }

    /// Whether somebody must shrink.
    pub fn is_exceeded(&self) -> bool {
        let limit_bytes = self.0.limit_bytes;
        let left_bytes = limit_bytes.saturating_sub(self.0.pinned_bytes.load(Relaxed));
        self.used_bytes() > left_bytes.max(limit_bytes / 4)
    }
}

/// What one holder uses of a [`Budget`]. Dropping it gives the bytes back.
#[derive(Debug)]
pub struct Share {
    budget: Budget,
    bytes: usize,
    pinned_bytes: usize,
}

impl Share {
    /// Reports the holder's present size.
    pub fn set(&mut self, bytes: usize) {
        let totals = &self.budget.0;
        // Wrapping makes one addition serve for growing and for shrinking.
        totals
            .used_bytes
            .fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        let holding = usize::from(bytes > 0).wrapping_sub(usize::from(self.bytes > 0));
        totals.holders.fetch_add(holding, Relaxed);
        self.bytes = bytes;
    }

    /// Reports what the holder has besides, and can never give up. That leaves less for the rest, but
    /// at least a quarter of the budget, or caches would be evicted as fast as they fill.
    pub fn pin(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.pinned_bytes, bytes);
        if bytes != before {
            self.budget
                .0
                .pinned_bytes
                .fetch_add(bytes.wrapping_sub(before), Relaxed);
        }
    }

    /// Whether the budget is exceeded and this holder has at least the mean share.
    ///
    /// The largest holder always has, so someone shrinks; and small stores stay in memory.
    pub fn should_shrink(&self) -> bool {
        let holders = self.budget.0.holders.load(Relaxed);
        self.budget.is_exceeded() && self.bytes.saturating_mul(holders) >= self.budget.used_bytes()
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
        self.pin(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_larger_holders_shrink() {
        let budget = Budget::new(100);
        let (mut small, mut large) = (budget.share(), budget.share());
        small.set(10);
        large.set(90);
        assert!(!large.should_shrink());
        small.set(11);
        assert!(large.should_shrink());
        assert!(!small.should_shrink());
        drop(large);
        assert_eq!(budget.used_bytes(), 11);
    }
}
