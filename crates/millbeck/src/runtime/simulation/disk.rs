//! A machine's disk, as one process sees it. The process may die between any two writes, or in one.

use std::fmt::Arguments;
use std::ops::Bound;
use std::sync::Arc;

use millbeck_state::{Direction, Disk, Error, MemoryDisk, Result, Tree, TreeRows};

use super::link::Link;
use super::world::{Doom, Sabotage};
use crate::committer::lock;

pub(super) const DISK_FAILURE: &str = "the simulated disk has failed";

pub(super) struct SimulatedDisk {
    pub(super) link: Link,
    pub(super) contents: Arc<MemoryDisk>,
}

fn failure() -> Error {
    Error::Disk(DISK_FAILURE.into())
}

impl Link {
    /// Makes a write of several parts. If it is the process's last, only the first few are made.
    fn write(
        &self,
        (kind, detail): (&'static str, Arguments<'_>),
        parts: usize,
        write: impl FnOnce(usize) -> Result<()>,
    ) -> Result<()> {
        let mut world = self.call().map_err(|_| failure())?;
        let life = &mut world.lives[self.life];
        if life.has_failed_disk {
            return Err(failure());
        }
        life.is_dead = life.meets(Doom::CrashInDiskWrite);
        life.has_failed_disk = life.meets(Doom::DiskFailure);
        let is_last = life.is_dead || life.has_failed_disk;
        world.note(kind, format_args!("#{} {detail}", self.life));
        if !is_last {
            return write(parts);
        }
        let made = world.random.usize(0..=parts);
        world.note("died in a disk write", format_args!("{made} of {parts}"));
        if made > 0 {
            write(made)?;
        }
        Err(failure())
    }
}

/// The note of a checkpoint is named by its changelog's id and its partition alone.
fn is_checkpoint(name: &str) -> bool {
    let parts = name.split_once('-');
    parts.is_some_and(|(id, partition)| id.len() == 32 && partition.parse::<u32>().is_ok())
}

impl Disk for SimulatedDisk {
    fn tree_names(&self) -> Result<Vec<String>> {
        self.contents.tree_names()
    }

    fn tree(&self, name: &str) -> Result<Box<dyn Tree>> {
        drop(self.link.call().map_err(|_| failure())?);
        Ok(Box::new(SimulatedTree {
            link: self.link.clone(),
            name: name.to_owned(),
            rows: self.contents.tree(name)?,
        }))
    }

    fn remove_tree(&self, name: &str) -> Result<()> {
        let what = ("tree removed", format_args!("{name}"));
        self.link
            .write(what, 1, |_| self.contents.remove_tree(name))
    }

    fn note(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.contents.note(name)
    }

    fn set_note(&self, name: &str, note: Option<&[u8]>) -> Result<()> {
        let mut note = note.map(<[u8]>::to_vec);
        let is_sabotaged = lock(&self.link.world).sabotage == Some(Sabotage::CheckpointAhead);
        if let Some(note) = note
            .as_mut()
            .filter(|_| is_sabotaged && is_checkpoint(name))
        {
            let offset = &mut note.as_chunks_mut::<8>().0[1];
            *offset = (i64::from_be_bytes(*offset) + 2).to_be_bytes();
        }
        let what = ("note written", format_args!("{name} {note:?}"));
        (self.link).write(what, 1, |_| self.contents.set_note(name, note.as_deref()))
    }
}

struct SimulatedTree {
    link: Link,
    name: String,
    rows: Box<dyn Tree>,
}

impl Tree for SimulatedTree {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut world = self.link.call().map_err(|_| failure())?;
        world.note("row read from disk", format_args!("{} {key:?}", self.name));
        self.rows.get(key)
    }

    fn range(&self, bounds: (Bound<&[u8]>, Bound<&[u8]>), direction: Direction) -> TreeRows<'_> {
        self.rows.range(bounds, direction)
    }

    fn write_sorted(
        &self,
        rows: &mut dyn Iterator<Item = Result<(&[u8], Option<Vec<u8>>)>>,
    ) -> Result<()> {
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let what = ("tree written", format_args!("{} {rows:?}", self.name));
        self.link.write(what, rows.len(), |made| {
            (self.rows).write_sorted(&mut rows[..made].iter().cloned().map(Ok))
        })
    }
}
