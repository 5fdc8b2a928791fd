//! Fetches that are late, short, repeated, or out of date.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use millbeck_log::{Batch, Error, Fetched, Offset, Reader, Result, TopicPartition};

use super::link::Link;
use super::world::World;
use crate::committer::lock;

/// It has a waker for as long as its reader has heard no news.
#[derive(Default)]
pub(super) struct Watch(Mutex<Option<Waker>>);

impl World {
    /// Tells the readers that wait at a partition's end.
    pub(super) fn announce(&mut self, name: &TopicPartition) {
        for watch in std::mem::take(&mut self.partition(name).watches) {
            self.tell(watch);
        }
    }

    fn tell(&mut self, watch: Arc<Watch>) {
        let wake = move || lock(&watch.0).take().into_iter().for_each(Waker::wake);
        match self.is_remote {
            true => _ = self.later(move |_| wake()),
            false => wake(),
        }
    }
}

pub(super) struct SimulatedReader {
    link: Link,
    partition: TopicPartition,
    next: Offset,
    last_fetch_from: Arc<AtomicI64>,
    watch: Arc<Watch>,
    /// Its last answer was `Pending`.
    is_fetching: bool,
    last_batch: Option<Batch>,
}

impl SimulatedReader {
    pub(super) fn new(link: Link, partition: TopicPartition, from: Offset) -> Self {
        let last_fetch_from = Arc::new(AtomicI64::new(from));
        (lock(&link.world).partition(&partition).readers).push(Arc::downgrade(&last_fetch_from));
        Self {
            last_fetch_from,
            link,
            partition,
            next: from,
            watch: Arc::default(),
            is_fetching: false,
            last_batch: None,
        }
    }

    fn caught_up(&self) -> Fetched {
        Fetched {
            batches: Vec::new(),
            next: self.next,
            end: self.next,
        }
    }

    fn fetch(&mut self, world: &mut World, max_bytes: usize, waker: &Waker) -> Result<Fetched> {
        let repeats = world.is_remote && world.mishap(10);
        let partition = world.partition(&self.partition);
        let available = partition.offsets.clone();
        if !(available.start..=available.end).contains(&self.next) {
            return Err(Error::OffsetOutOfRange {
                partition: self.partition.clone(),
                offset: self.next,
                available,
            });
        }
        self.last_fetch_from.store(self.next, SeqCst);
        let (mut batches, mut total_bytes) = (Vec::new(), 0);
        let end = partition.stable_end().max(self.next);
        let mut next = end;
        for batch in partition.from(self.next) {
            total_bytes += batch.len_bytes();
            if total_bytes > max_bytes && !batches.is_empty() {
                next = batch.base_offset();
                break;
            }
            batches.push(batch.clone());
        }
        self.next = next;
        let Some(last) = batches.last().cloned() else {
            *lock(&self.watch.0) = Some(waker.clone());
            partition.watches.push(self.watch.clone());
            return Ok(self.caught_up());
        };
        if let Some(again) = self.last_batch.replace(last).filter(|_| repeats) {
            world.note("fetch repeated", format_args!("{}", self.partition));
            batches.insert(0, again);
        }
        let (life, name) = (self.link.life, &self.partition);
        world.note("fetch", format_args!("#{life} {name} to {next} of {end}"));
        Ok(Fetched { batches, next, end })
    }
}

impl Reader for SimulatedReader {
    fn poll_fetch(&mut self, max_bytes: usize, waker: &Waker) -> Poll<Result<Fetched>> {
        if let Some(waiting) = &mut *lock(&self.watch.0) {
            waiting.clone_from(waker);
            return match self.is_fetching {
                true => Poll::Pending,
                false => Poll::Ready(Ok(self.caught_up())),
            };
        }
        let link = self.link.clone();
        let mut world = link.call()?;
        if world.lives[link.life].is_starting {
            // Its caller would wait for the transactions that are open.
            let partition = world.partition(&self.partition);
            if partition.stable_end() < partition.offsets.end {
                world.finish_events();
            }
        } else if !std::mem::take(&mut self.is_fetching) && world.is_remote && world.mishap(6) {
            (self.is_fetching, *lock(&self.watch.0)) = (true, Some(waker.clone()));
            world.tell(self.watch.clone());
            return Poll::Pending;
        }
        Poll::Ready(self.fetch(&mut world, max_bytes, waker))
    }
}
