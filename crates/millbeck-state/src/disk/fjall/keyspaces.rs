//! Which keyspace holds which tree.
//!
//! A keyspace is never deleted: it is emptied, and given to a later tree. fjall keeps every version of
//! its own records of keyspaces until it is closed, so deleting one for each window segment would fill
//! the disk. After a restart it also gives a deleted one's id to the next, which the old record then hides.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fjall::{AbstractTree, Database, Keyspace, SeqNo};

use super::TreeOptions;
use super::health::damage;

/// The key of the row that has the tree's name. The tree's own rows come after it.
const OWNER: [u8; 1] = [0];

/// A keyspace, for as long as it is one tree's.
pub(super) struct Claim {
    pub(super) keyspace: Keyspace,
    pub(super) is_damaged: AtomicBool,
}

impl Claim {
    fn new(keyspace: Keyspace) -> Arc<Self> {
        Arc::new(Self {
            keyspace,
            is_damaged: AtomicBool::new(false),
        })
    }
}

#[derive(Default)]
pub(super) struct Keyspaces {
    pub(super) trees: BTreeMap<String, Arc<Claim>>,
    spare: Vec<Arc<Claim>>,
}

impl Keyspaces {
    pub(super) fn sort_out(keyspaces: Vec<Keyspace>) -> fjall::Result<Self> {
        let mut sorted = Self::default();
        for keyspace in keyspaces {
            match keyspace.get(OWNER)? {
                Some(owner) => {
                    let name = String::from_utf8_lossy(&owner).into_owned();
                    if sorted.trees.insert(name, Claim::new(keyspace)).is_some() {
                        return Err(damage("two trees have one name".to_owned()));
                    }
                }
                None if keyspace.tree.table_count() == 0 => sorted.spare.push(Claim::new(keyspace)),
                None => return Err(damage("a tree has lost its name".to_owned())),
            }
        }
        Ok(sorted)
    }

    /// Finds a tree's keyspace, or gives it an empty one.
    pub(super) fn claim(
        &mut self,
        database: &Database,
        name: &str,
        options: TreeOptions,
    ) -> fjall::Result<Arc<Claim>> {
        if let Some(claim) = self.trees.get(name) {
            return Ok(claim.clone());
        }
        // A keyspace keeps the options that it was made with, so its name begins with them.
        let kind = options.label();
        let fits = |spare: &Arc<Claim>| {
            Arc::strong_count(spare) == 1 && spare.keyspace.name().starts_with(&kind)
        };
        let keyspace = match self.spare.iter().position(fits) {
            Some(index) => self.spare.swap_remove(index).keyspace.clone(),
            None => {
                let mut number = database.keyspace_count();
                while database.keyspace_exists(&format!("{kind}{number}")) {
                    number += 1;
                }
                database.keyspace(&format!("{kind}{number}"), || options.for_fjall())?
            }
        };
        let mut ingestion = keyspace.start_ingestion()?;
        ingestion.write(OWNER, name)?;
        ingestion.finish()?;
        let claim = Claim::new(keyspace);
        self.trees.insert(name.to_owned(), claim.clone());
        Ok(claim)
    }

    /// Removes a tree's rows and its name in one step, and then its files.
    pub(super) fn release(&mut self, name: &str) -> fjall::Result<()> {
        let Some(Claim { keyspace, .. }) = self.trees.get(name).map(|claim| &**claim) else {
            return Ok(());
        };
        // Never `Keyspace::clear`: recovery replays it, and so erases what was ingested afterwards.
        keyspace.tree.drop_range::<&[u8], _>(..)?;
        let keyspace = keyspace.clone();
        self.spare.extend(self.trees.remove(name));
        let mut versions = keyspace.tree.get_version_history_lock();
        Ok(versions.maintenance(keyspace.path(), SeqNo::MAX)?)
    }
}
