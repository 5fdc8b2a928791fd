//! What this process has used.

use std::time::Duration;

use millbeck::BoxError;
use rustix::time::{ClockId, clock_gettime};

pub(crate) fn process_cpu() -> Result<Duration, BoxError> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}

/// Starts the peak afresh. Only Linux can, and elsewhere there is none to report.
pub(crate) fn reset_peak() -> bool {
    std::fs::write("/proc/self/clear_refs", "5").is_ok()
}

pub(crate) fn peak_mib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? / 1024)
}
