//! The inputs that mutations start from.

use fastrand::Rng;

use crate::mutate;

const MAX_KEPT: usize = 1024;
/// Longer ones would crowd out the rest, and slow the run.
const MAX_KEPT_BYTES: usize = 2048;

/// The seeds, and mutations that were accepted. Those let changes pile up in an input that is still valid.
pub(crate) struct Corpus {
    seeds: Vec<Vec<u8>>,
    kept: Vec<Vec<u8>>,
    rng: Rng,
}

impl Corpus {
    pub(crate) fn new(seeds: Vec<Vec<u8>>, seed: u64) -> Self {
        let (kept, rng) = (Vec::new(), Rng::with_seed(seed));
        Self { seeds, kept, rng }
    }

    pub(crate) fn mutation(&mut self) -> Vec<u8> {
        let is_fresh = self.kept.is_empty() || self.rng.bool();
        let parents = if is_fresh { &self.seeds } else { &self.kept };
        let parent = parents[self.rng.usize(..parents.len())].clone();
        mutate::mutation(parent, &self.seeds, &mut self.rng)
    }

    pub(crate) fn keep(&mut self, input: Vec<u8>) {
        if input.len() > MAX_KEPT_BYTES {
            return;
        }
        if self.kept.len() == MAX_KEPT {
            self.kept.swap_remove(self.rng.usize(..MAX_KEPT));
        }
        self.kept.push(input);
    }
}
