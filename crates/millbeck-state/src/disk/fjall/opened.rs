//! The open database, and the list of its trees that is kept among the notes.
//!
//! fjall drops a keyspace that has lost its manifest without a word, and the store's checkpoint would
//! then stand for rows that are gone. The list shows that.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fjall::{AbstractTree, Database, Keyspace, KeyspaceCreateOptions, PersistMode, SeqNo};

use super::TreeOptions;
use super::health::{Health, damage};
use super::keyspaces::{Claim, Keyspaces};

const NOTES: &str = "notes";
/// With a tree's name, the key of its entry. That holds the sequence number before which it is purged.
const LISTED: &str = "\0tree ";
const LAST_PURGE: &str = "\0purge";

pub(super) struct Opened {
    keyspaces: Mutex<Keyspaces>,
    pub(super) notes: Keyspace,
    database: Database,
}

fn entry_of(tree: &str) -> String {
    format!("{LISTED}{tree}")
}

impl Opened {
    pub(super) fn open(health: &Health, cache_bytes: u64) -> fjall::Result<Self> {
        let is_new = !health.directory.join("version").try_exists()?;
        health.check_layout()?;
        let open = || {
            Database::builder(&health.directory)
                .cache_size(cache_bytes)
                // With more, the first one spins on compaction requests.
                .worker_threads(1)
                .max_cached_files(Some(256))
                .open()
        };
        let database = std::panic::catch_unwind(open);
        let database = database.map_err(|_| damage("its files make no sense".to_owned()))??;
        if !is_new && !database.keyspace_exists(NOTES) {
            return Err(damage("its notes are missing".to_owned()));
        }
        let notes = database.keyspace(NOTES, || {
            KeyspaceCreateOptions::default().max_memtable_size(1 << 20)
        })?;
        let mut trees = Vec::new();
        for name in database.list_keyspace_names() {
            if &*name != NOTES {
                trees.push(database.keyspace(&name, KeyspaceCreateOptions::default)?);
            }
        }
        health.check_if_suspect(trees.iter().chain([&notes]))?;
        let opened = Self {
            keyspaces: Mutex::new(Keyspaces::sort_out(trees)?),
            notes,
            database,
        };
        opened.check_list().map(|()| opened)
    }

    fn check_list(&self) -> fjall::Result<()> {
        // All are read, since no store could be opened beside a damaged note.
        for note in self.notes.iter() {
            let key = note.key()?;
            if let Some(tree) = String::from_utf8_lossy(&key).strip_prefix(LISTED)
                && self.existing_tree(tree).is_none()
            {
                return Err(damage(format!("the tree {tree} is missing")));
            }
        }
        Ok(())
    }

    fn keyspaces(&self) -> MutexGuard<'_, Keyspaces> {
        (self.keyspaces.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn tree_names(&self) -> Vec<String> {
        self.keyspaces().trees.keys().cloned().collect()
    }

    pub(super) fn existing_tree(&self, name: &str) -> Option<Arc<Claim>> {
        self.keyspaces().trees.get(name).cloned()
    }

    pub(super) fn tree(&self, name: &str, options: TreeOptions) -> fjall::Result<Arc<Claim>> {
        let mut keyspaces = self.keyspaces();
        let claim = keyspaces.claim(&self.database, name, options)?;
        // It is synced with the first checkpoint's note, which comes after it in the journal.
        if !self.notes.contains_key(entry_of(name))? {
            self.list(name, 0)?;
        }
        Ok(claim)
    }

    fn list(&self, tree: &str, purged_before: SeqNo) -> fjall::Result<()> {
        (self.notes).insert(entry_of(tree), purged_before.to_be_bytes())
    }

    pub(super) fn remove_tree(&self, name: &str) -> fjall::Result<()> {
        let mut keyspaces = self.keyspaces();
        if keyspaces.trees.contains_key(name) {
            self.set_note(&entry_of(name), None)?;
        }
        keyspaces.release(name)
    }

    pub(super) fn set_note(&self, name: &str, note: Option<&[u8]>) -> fjall::Result<()> {
        match note {
            Some(note) => self.notes.insert(name, note)?,
            None => self.notes.remove(name)?,
        }
        self.database.persist(PersistMode::SyncData)
    }

    /// Rewrites a tree if it has been written since its last purge.
    pub(super) fn purge(&self, name: &str, claim: &Arc<Claim>) -> fjall::Result<()> {
        let (entry, tree) = (self.notes.get(entry_of(name))?, &claim.keyspace.tree);
        let purged = entry.and_then(|entry| Some(SeqNo::from_be_bytes(*entry.first_chunk()?)));
        let written = tree.get_highest_seqno().map_or(0, |last| last + 1);
        // A scan that was open during the last purge may have kept some.
        if Some(written) <= purged && tree.tombstone_count() == 0 {
            return Ok(());
        }
        self.release_old_versions()?;
        claim.keyspace.major_compact()?;
        self.release_old_versions()?;
        let keyspaces = self.keyspaces();
        match keyspaces.trees.get(name) {
            Some(current) if Arc::ptr_eq(current, claim) => self.list(name, written),
            _ => Ok(()),
        }
    }

    /// fjall keeps the files that a tree's last compaction replaced until it rotates a memtable. With
    /// ingestion alone it never would.
    fn release_old_versions(&self) -> fjall::Result<()> {
        // If a few memtables waited to be flushed, every checkpoint's note would wait with them.
        while self.notes.tree.sealed_memtable_count() > 0 {
            // This fails if the thread that flushes has ended.
            self.database.persist(PersistMode::Buffer)?;
            std::thread::sleep(Duration::from_millis(5));
        }
        self.notes.insert(LAST_PURGE, "")?;
        self.notes.rotate_memtable().map(drop)
    }
}
