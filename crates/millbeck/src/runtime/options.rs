//! What can be set for a whole process.

use std::num::NonZero;

const DEFAULT_MEMORY_BYTES: usize = 512 << 20;
const CGROUP_LIMITS: [&str; 2] = [
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
];

/// The threads and memory of a [`Runtime`](crate::Runtime).
#[derive(Debug, Clone)]
pub struct RuntimeOptions {
    pub(super) threads: NonZero<usize>,
    pub(super) memory_bytes: usize,
}

impl Default for RuntimeOptions {
    fn default() -> Self {
        let limit = |path| {
            std::fs::read_to_string(path)
                .ok()?
                .trim()
                .parse::<usize>()
                .ok()
        };
        let share = CGROUP_LIMITS
            .into_iter()
            .find_map(limit)
            .map(|limit| limit / 4);
        Self {
            threads: std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
            memory_bytes: share.unwrap_or(usize::MAX).min(DEFAULT_MEMORY_BYTES),
        }
    }
}

impl RuntimeOptions {
    /// The worker threads, which all applications share. The default is one a core.
    pub fn threads(self, threads: NonZero<usize>) -> Self {
        Self { threads, ..self }
    }

    /// The budget for all caches and buffers. State may be larger; the rest is read from disk.
    ///
    /// The default is 512 MiB, or a quarter of the cgroup's limit if that is less.
    pub fn memory_bytes(self, memory_bytes: usize) -> Self {
        Self {
            memory_bytes,
            ..self
        }
    }
}
