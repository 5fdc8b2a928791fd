//! An application's stores on this machine's disk: their names, and their removal.

use std::collections::BTreeSet;

use millbeck_log::TaskId;
use millbeck_state::{Disk, checkpoint_offset, remove_store};

use super::{Deployment, FoundTopic};
use crate::Result;
use crate::stable_hash::stable_hash;

impl FoundTopic {
    /// A store is named by its changelog's id, so it can never be taken for that of another topic which
    /// once had the same name.
    pub(crate) fn store_name(&self, partition: u32) -> String {
        logged_store_name(self.id, partition)
    }
}

impl Deployment {
    /// The sum of the changelog offsets at which the disk has a task's stores.
    pub(super) fn checkpointed(&self, disk: &dyn Disk, task: TaskId) -> Result<u64> {
        let offset = |place| checkpoint_offset(disk, &self.name_on_disk(place, task.partition));
        let offsets = self.logged_stores_of(task).map(offset);
        offsets.map(|offset| Ok(offset?.unsigned_abs())).sum()
    }

    /// Deletes the stores of a task that is not open.
    pub(super) fn delete_stores_of(&self, disk: &dyn Disk, task: TaskId) -> Result<()> {
        let graph = &self.topology.0;
        for &node in &graph.subtopologies[task.subtopology as usize] {
            for index in 0..graph.nodes[node].stores.len() {
                remove(disk, &self.name_on_disk((node, index), task.partition))?;
            }
        }
        Ok(())
    }
}

fn logged_store_name(changelog: u128, partition: u32) -> String {
    format!("{changelog:032x}-{partition}")
}

fn unlogged_prefix(application: &str, node: Option<&str>) -> String {
    let node = node.map_or(String::new(), |node| format!("{:016x}-", stable_hash(node)));
    format!("u{:016x}-{node}", stable_hash(application))
}

/// A store with no changelog is named by its application and node, and by the topics that it is rebuilt from.
pub(super) fn unlogged_store_name(
    application: &str,
    (node, store): (&str, &str),
    sources: &[FoundTopic],
    partition: u32,
) -> String {
    let ids: Vec<u128> = sources.iter().map(|topic| topic.id).collect();
    let identity = stable_hash(&format!("{store}/{ids:x?}"));
    format!(
        "{}{identity:016x}-{partition}",
        unlogged_prefix(application, Some(node))
    )
}

/// The name of the note in which a global store keeps its positions.
pub(crate) fn positions_note(store: &str) -> String {
    format!("{store}-positions")
}

/// The name of the note that says when a store's checkpoint was up to date.
pub(crate) fn freshness_note(store: &str) -> String {
    format!("{store}-freshness")
}

fn remove(disk: &dyn Disk, store: &str) -> Result<()> {
    for note in [positions_note(store), freshness_note(store)] {
        if disk.note(&note)?.is_some() {
            disk.set_note(&note, None)?;
        }
    }
    Ok(remove_store(disk, store)?)
}

pub(super) fn delete_logged(disk: &dyn Disk, changelog: &FoundTopic) -> Result<()> {
    (0..changelog.partitions).try_for_each(|index| remove(disk, &changelog.store_name(index)))
}

/// Deletes the stores with no changelog of one node, or of all. Returns whether the disk had any.
pub(super) fn delete_unlogged(
    disk: &dyn Disk,
    application: &str,
    node: Option<&str>,
) -> Result<bool> {
    let (prefix, trees) = (unlogged_prefix(application, node), disk.tree_names()?);
    let stores = trees.iter().filter_map(|tree| tree.split('.').next());
    let stores: BTreeSet<_> = stores.filter(|store| store.starts_with(&prefix)).collect();
    stores.iter().try_for_each(|store| remove(disk, store))?;
    Ok(!stores.is_empty())
}

/// Deletes an application's stores whose changelogs are not among these, as after a reset that was
/// made from another machine. A note lists the changelogs of the last call: an id and a count for each.
pub(super) fn keep_only<'a>(
    disk: &dyn Disk,
    application: &str,
    changelogs: impl Iterator<Item = &'a FoundTopic>,
) -> Result<()> {
    let name = format!("changelogs-{:016x}", stable_hash(application));
    let entry = |topic: &FoundTopic| [topic.id, topic.partitions.into()].map(u128::to_be_bytes);
    let now: Vec<_> = changelogs.map(entry).collect();
    let before = disk.note(&name)?.unwrap_or_default();
    let before: &[[[u8; 16]; 2]] = before.as_chunks().0.as_chunks().0;
    for gone in before.iter().filter(|entry| !now.contains(entry)) {
        let [id, partitions] = gone.map(u128::from_be_bytes);
        (0..partitions as u32).try_for_each(|index| remove(disk, &logged_store_name(id, index)))?;
    }
    if before != now {
        let note = now.as_flattened().as_flattened();
        disk.set_note(&name, Some(note).filter(|note| !note.is_empty()))?;
    }
    Ok(())
}

/// Deletes all of an application's stores.
pub(super) fn delete_all(disk: &dyn Disk, application: &str) -> Result<()> {
    keep_only(disk, application, std::iter::empty())?;
    delete_unlogged(disk, application, None).map(drop)
}
