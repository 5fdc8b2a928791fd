//! A disk that is only memory, for tests.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Disk, Tree, TreeRows};
use crate::{Direction, Result};

/// A [`Disk`] in memory. It outlives the stores on it, so a test can reopen them.
#[derive(Debug, Default)]
pub struct MemoryDisk {
    trees: Mutex<BTreeMap<String, MemoryTree>>,
    notes: Mutex<BTreeMap<String, Vec<u8>>>,
}

#[derive(Debug, Clone, Default)]
struct MemoryTree(Arc<Mutex<BTreeMap<Vec<u8>, Vec<u8>>>>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Disk for MemoryDisk {
    fn tree_names(&self) -> Result<Vec<String>> {
        Ok(lock(&self.trees).keys().cloned().collect())
    }

    fn tree(&self, name: &str) -> Result<Box<dyn Tree>> {
        Ok(Box::new(
            lock(&self.trees)
                .entry(name.to_owned())
                .or_default()
                .clone(),
        ))
    }

    fn remove_tree(&self, name: &str) -> Result<()> {
        lock(&self.trees).remove(name);
        Ok(())
    }

    fn note(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(lock(&self.notes).get(name).cloned())
    }

    fn set_note(&self, name: &str, note: Option<&[u8]>) -> Result<()> {
        match note {
            Some(note) => lock(&self.notes).insert(name.to_owned(), note.to_vec()),
            None => lock(&self.notes).remove(name),
        };
        Ok(())
    }
}

impl Tree for MemoryTree {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(lock(&self.0).get(key).cloned())
    }

    fn range(&self, bounds: (Bound<&[u8]>, Bound<&[u8]>), direction: Direction) -> TreeRows<'_> {
        let rows = lock(&self.0);
        let rows = rows
            .range::<[u8], _>(bounds)
            .map(|(key, value)| Ok((key.clone(), value.clone())));
        direction.order(rows.collect::<Vec<_>>().into_iter())
    }

    fn write_sorted(
        &self,
        rows: &mut dyn Iterator<Item = Result<(&[u8], Option<Vec<u8>>)>>,
    ) -> Result<()> {
        let mut tree = lock(&self.0);
        for row in rows {
            match row? {
                (key, Some(value)) => tree.insert(key.to_vec(), value),
                (key, None) => tree.remove(key),
            };
        }
        Ok(())
    }
}
