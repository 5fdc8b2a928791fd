use std::sync::Arc;
use std::time::Duration;

use crate::{Clock, SystemClock};

/// How to open an [`EmbeddedLog`](crate::EmbeddedLog).
#[derive(Clone)]
pub struct EmbeddedOptions {
    pub(super) clock: Arc<dyn Clock>,
    pub(super) durable: bool,
    pub(super) cleaning_interval: Duration,
    /// A commit's write to one segment rides in the journal if it is no larger than this.
    pub(super) carry_bytes: usize,
    /// The journal is replaced by a snapshot when it has grown by this much.
    pub(super) journal_bytes: u64,
    /// The most keys in one pass of compaction.
    pub(super) compaction_keys: usize,
}

impl Default for EmbeddedOptions {
    fn default() -> Self {
        Self {
            clock: Arc::new(SystemClock),
            durable: true,
            cleaning_interval: Duration::from_secs(15),
            carry_bytes: 256 << 10,
            journal_bytes: 16 << 20,
            // Just within a table of 2^20 entries, which takes 25 MiB.
            compaction_keys: 900_000,
        }
    }
}

impl EmbeddedOptions {
    /// A durable log on the system's clock.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the clock by which segments roll and expire.
    #[must_use]
    pub fn clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.clock = clock;
        self
    }

    /// Sets the pause between two rounds of cleaning, which is 15 seconds by default.
    #[must_use]
    pub fn cleaning_interval(mut self, interval: Duration) -> Self {
        self.cleaning_interval = interval;
        self
    }

    /// `false` skips every sync, so a power cut can ruin the log. For throw-away directories only.
    #[must_use]
    pub fn durable(mut self, durable: bool) -> Self {
        self.durable = durable;
        self
    }
}

impl std::fmt::Debug for EmbeddedOptions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("EmbeddedOptions")
            .field("durable", &self.durable)
            .finish_non_exhaustive()
    }
}
