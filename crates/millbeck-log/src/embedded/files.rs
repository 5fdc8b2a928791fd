//! Segments' files, and a bounded cache of their handles.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::disk::{Directory, File};
use super::segment::SegmentId;
use crate::Result;
use crate::sync::lock;

const MAX_OPEN_FILES: usize = 128;

pub(super) struct Files {
    pub(super) directory: Directory,
    next_id: AtomicU64,
    cache: Mutex<Cache>,
    /// Segments that are no longer in use, and wait for a backup or a check to end.
    doomed: Mutex<Vec<SegmentId>>,
}

#[derive(Default)]
struct Cache {
    /// Each handle, and the value of `uses` when it was last asked for.
    open: BTreeMap<SegmentId, (Arc<File>, u64)>,
    uses: u64,
}

pub(super) fn segment_name(id: SegmentId) -> String {
    format!("{id:016x}.segment")
}

/// The segment that a file holds, if the name is exactly one of ours.
pub(super) fn segment_id(name: &str) -> Option<SegmentId> {
    let id = SegmentId::from_str_radix(name.strip_suffix(".segment")?, 16).ok()?;
    (segment_name(id) == name).then_some(id)
}

impl Files {
    pub(super) fn new(directory: Directory, next_id: SegmentId) -> Self {
        Self {
            directory,
            next_id: AtomicU64::new(next_id),
            cache: Mutex::default(),
            doomed: Mutex::default(),
        }
    }

    pub(super) fn new_id(&self) -> SegmentId {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Callers hold the handle for one operation, so that the cache bounds how many are open.
    pub(super) fn open(&self, id: SegmentId, create: bool) -> Result<Arc<File>> {
        let mut cache = lock(&self.cache);
        cache.uses += 1;
        let now = cache.uses;
        if let Some((file, used)) = cache.open.get_mut(&id) {
            *used = now;
            return Ok(file.clone());
        }
        // Opened under the lock, or a file that is being removed could get back into the cache.
        let file = Arc::new(self.directory.open(&segment_name(id), create)?);
        if cache.open.len() >= MAX_OPEN_FILES
            && let Some((&stalest, _)) = cache.open.iter().min_by_key(|(_, (_, used))| used)
        {
            cache.open.remove(&stalest);
        }
        cache.open.insert(id, (file.clone(), now));
        Ok(file)
    }

    /// Removes files that the durable journal does not name, and those that had to wait at an
    /// earlier call. One that stays behind does no harm, and goes when the log is next opened.
    pub(super) fn remove(&self, ids: impl IntoIterator<Item = SegmentId>) {
        for id in self.take_removable(ids) {
            if let Err(error) = self.directory.remove(&segment_name(id)) {
                tracing::warn!(%error, "could not remove a segment that is no longer in use");
            }
            // The last close frees the blocks, which is slow, so it happens outside the lock.
            let _handle = lock(&self.cache).open.remove(&id);
        }
    }

    fn take_removable(&self, ids: impl IntoIterator<Item = SegmentId>) -> Vec<SegmentId> {
        let mut doomed = lock(&self.doomed);
        doomed.extend(ids);
        let is_pinned = || {
            // To wait could fill the disk. A backup that misses a file fails, and can be run again.
            self.directory.disk.is_pinned().unwrap_or_else(|error| {
                tracing::warn!(%error, "could not tell whether a backup is reading the log");
                false
            })
        };
        match doomed.is_empty() || is_pinned() {
            true => Vec::new(),
            false => std::mem::take(&mut *doomed),
        }
    }
}
