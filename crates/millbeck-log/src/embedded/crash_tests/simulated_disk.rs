//! A disk that fails on cue, and whose power can be cut.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use crate::embedded::disk::{Disk, DiskFile};
use crate::sync::lock;

pub(super) const FAILURE: &str = "the simulated disk has failed";

#[derive(Clone, Default)]
pub(super) struct SimulatedDisk(Arc<Mutex<State>>);

#[derive(Clone, Default)]
struct State {
    files: Vec<Cached<Vec<u8>, FileEdit>>,
    names: Cached<BTreeMap<String, usize>, NameEdit>,
    /// How many more changes succeed. The next fails, a write halfway through, and so do the rest.
    fuse: Option<usize>,
    /// Only that one fails, as when room is found again.
    fails_once: bool,
    changes: usize,
    syncs: usize,
    /// While it is recording: the disk as it was before each change.
    images: Option<Vec<SimulatedDisk>>,
}

#[derive(Clone, Default)]
struct Cached<Content, Edit> {
    current: Content,
    durable: Content,
    unsynced: Vec<Edit>,
}

/// Writes bytes at a position, or with none, sets the length.
#[derive(Clone, Default)]
struct FileEdit(usize, Option<Vec<u8>>);

/// Removes a name and adds one, atomically.
#[derive(Clone, Default)]
struct NameEdit(Option<String>, Option<(String, usize)>);

impl FileEdit {
    fn apply(&self, content: &mut Vec<u8>) {
        match self {
            Self(length, None) => content.resize(*length, 0),
            Self(position, Some(bytes)) => {
                content.resize(content.len().max(position + bytes.len()), 0);
                content[*position..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }

    /// Any of a write's sectors may land, and the file may grow over rubbish where they do not.
    fn tear(&self, content: &mut Vec<u8>, rng: &mut Rng) {
        let Self(position, Some(bytes)) = self else {
            return;
        };
        if rng.bool() {
            content.resize_with(content.len().max(position + bytes.len()), || rng.u8(..));
        }
        for (number, sector) in bytes.chunks(32).enumerate() {
            if rng.bool() {
                Self(position + number * 32, Some(sector.to_vec())).apply(content);
            }
        }
    }
}

impl NameEdit {
    fn apply(&self, names: &mut BTreeMap<String, usize>) {
        if let Some(removed) = &self.0 {
            names.remove(removed);
        }
        names.extend(self.1.clone());
    }
}

impl State {
    fn burn_fuse(&mut self) -> io::Result<()> {
        self.changes += 1;
        if let Some(mut images) = self.images.take() {
            images.push(self.image());
            self.images = Some(images);
        }
        if self.fuse == Some(0) {
            self.fuse = self.fuse.filter(|_| !self.fails_once);
            return Err(io::Error::other(FAILURE));
        }
        self.fuse = self.fuse.map(|left| left - 1);
        Ok(())
    }

    /// Another disk like this one, without the files that no name can lead to again.
    fn image(&self) -> SimulatedDisk {
        let Cached {
            current,
            durable,
            unsynced,
        } = &self.names;
        let added = unsynced.iter().filter_map(|edit| Some(&edit.1.as_ref()?.1));
        let mut files = vec![Cached::default(); self.files.len()];
        for &file in current.values().chain(durable.values()).chain(added) {
            files[file] = self.files[file].clone();
        }
        SimulatedDisk(Arc::new(Mutex::new(Self {
            files,
            names: self.names.clone(),
            ..Self::default()
        })))
    }

    fn edit_names(&mut self, edit: NameEdit) -> io::Result<()> {
        self.burn_fuse()?;
        edit.apply(&mut self.names.current);
        self.names.unsynced.push(edit);
        Ok(())
    }

    fn edit_file(&mut self, file: usize, edit: FileEdit) {
        edit.apply(&mut self.files[file].current);
        self.files[file].unsynced.push(edit);
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names
            .current
            .get(name)
            .copied()
            .ok_or(io::ErrorKind::NotFound.into())
    }
}

impl SimulatedDisk {
    pub(super) fn fail_after(&self, changes: Option<usize>) {
        let mut state = lock(&self.0);
        (state.fuse, state.fails_once) = (changes, false);
    }

    pub(super) fn fail_once_after(&self, changes: usize) {
        let mut state = lock(&self.0);
        (state.fuse, state.fails_once) = (Some(changes), true);
    }

    /// How many changes and syncs it has been asked for.
    pub(super) fn changes(&self) -> usize {
        lock(&self.0).changes
    }

    pub(super) fn image(&self) -> Self {
        lock(&self.0).image()
    }

    /// Does some work, and returns the disk as it was before each of its changes and syncs.
    pub(super) fn record<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Self>) {
        lock(&self.0).images = Some(Vec::new());
        let outcome = work();
        (outcome, lock(&self.0).images.take().unwrap())
    }

    /// Cuts the power, and loses all that was not synced.
    pub(super) fn lose_unsynced(&self) {
        let state = &mut *lock(&self.0);
        for file in &mut state.files {
            file.unsynced.clear();
            file.current.clone_from(&file.durable);
        }
        state.names.unsynced.clear();
        state.names.current.clone_from(&state.names.durable);
    }

    pub(super) fn syncs(&self) -> usize {
        lock(&self.0).syncs
    }

    /// Each change that was not synced lands, tears or is lost, whatever became of the others.
    pub(super) fn cut_power(&self, rng: &mut Rng) {
        let state = &mut *lock(&self.0);
        for file in &mut state.files {
            for edit in file.unsynced.drain(..) {
                match rng.u8(..3) {
                    0 => edit.apply(&mut file.durable),
                    1 => edit.tear(&mut file.durable, rng),
                    _ => {}
                }
            }
            file.current = file.durable.clone();
        }
        for edit in state.names.unsynced.drain(..).filter(|_| rng.bool()) {
            edit.apply(&mut state.names.durable);
        }
        state.names.current = state.names.durable.clone();
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, name: &str, create: bool) -> io::Result<Box<dyn DiskFile>> {
        let mut state = lock(&self.0);
        if create && state.find(name).is_err() {
            let file = state.files.len();
            state.files.push(Cached::default());
            state.edit_names(NameEdit(None, Some((name.to_owned(), file))))?;
        }
        Ok(Box::new(SimulatedFile {
            disk: self.0.clone(),
            file: state.find(name)?,
        }))
    }

    fn open_to_read(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.open(name, false)
    }

    fn is_pinned(&self) -> io::Result<bool> {
        Ok(false)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(lock(&self.0).names.current.keys().cloned().collect())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = lock(&self.0);
        let file = state.find(from)?;
        state.edit_names(NameEdit(Some(from.to_owned()), Some((to.to_owned(), file))))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        lock(&self.0).edit_names(NameEdit(Some(name.to_owned()), None))
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = lock(&self.0);
        state.burn_fuse()?;
        state.syncs += 1;
        state.names.unsynced.clear();
        state.names.durable = state.names.current.clone();
        Ok(())
    }
}

struct SimulatedFile {
    disk: Arc<Mutex<State>>,
    file: usize,
}

impl DiskFile for SimulatedFile {
    fn read(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let state = lock(&self.disk);
        let mut rest = state.files[self.file]
            .current
            .get(position as usize..)
            .unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }

    fn write(&self, bytes: &[u8], position: u64) -> io::Result<()> {
        let mut state = lock(&self.disk);
        let outcome = state.burn_fuse();
        let written = if outcome.is_ok() {
            bytes
        } else {
            &bytes[..bytes.len() / 2]
        };
        state.edit_file(
            self.file,
            FileEdit(position as usize, Some(written.to_vec())),
        );
        outcome
    }

    fn len(&self) -> io::Result<u64> {
        Ok(lock(&self.disk).files[self.file].current.len() as u64)
    }

    fn truncate(&self, len_bytes: u64) -> io::Result<()> {
        let mut state = lock(&self.disk);
        state.burn_fuse()?;
        state.edit_file(self.file, FileEdit(len_bytes as usize, None));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = lock(&self.disk);
        let outcome = state.burn_fuse();
        let (fails_once, file) = (state.fails_once, &mut state.files[self.file]);
        match outcome {
            Ok(()) => (file.unsynced.drain(..)).for_each(|edit| edit.apply(&mut file.durable)),
            // As on Linux: the pages can still be read, but no later sync will write them.
            Err(_) if fails_once => file.unsynced.clear(),
            Err(_) => {}
        }
        state.syncs += usize::from(outcome.is_ok());
        outcome
    }
}
