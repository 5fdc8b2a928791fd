//! Making the memory that a store gives up go back to the system.
//!
//! glibc maps large blocks on their own, and unmaps them when they are freed. But each such free raises
//! its idea of "large", up to 32 MiB. From then on a growing cache is copied about within each thread's
//! heap, and the holes stay resident: with four workers, the process came to nearly three times its budget.

/// Fixes the threshold, unless the environment sets one.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "no safe crate offers `mallopt`")]
pub(super) fn keep_large_blocks_mapped() {
    /// Above batches and fetch buffers, which come and go too often to be mapped.
    const MAP_BYTES: i32 = 512 << 10;
    const TRIM_BYTES: i32 = 4 << 20;
    if std::env::var_os("MALLOC_MMAP_THRESHOLD_").is_none() {
        // SAFETY: `mallopt` takes no pointers, and sets these under the allocator's own lock. They
        // decide only where later blocks are put; each block records for itself whether it is mapped.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, MAP_BYTES);
            libc::mallopt(libc::M_TRIM_THRESHOLD, TRIM_BYTES);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn keep_large_blocks_mapped() {}
