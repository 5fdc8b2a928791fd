//! What has been fetched for one reader, and what it needs next.

use std::collections::VecDeque;
use std::task::Waker;

use millbeck_log::{Error, Offset};
use tokio::sync::oneshot;

use super::chunk::Chunk;
use super::session::Ends;
use crate::cluster::Leader;
use crate::fault::Fault;

#[derive(Default)]
pub(super) struct Slot {
    /// Where the next fetch begins.
    pub(super) offset: Offset,
    /// The leader epoch of the batch before that, by which a broker tells that its log differs.
    pub(super) last_epoch: Option<i32>,
    /// The reader has caught up once it is here: the greatest of the last stable offset, the first
    /// high watermark that it saw, and the end of what this process has committed.
    pub(super) end: Offset,
    /// The last stable offset, if the present leader has told it.
    pub(super) stable_end: Option<Offset>,
    /// That of the first answer.
    pub(super) topic_id: Option<u128>,
    /// None while the leader is being looked for, and after a failure.
    pub(super) route: Option<Route>,
    pub(super) is_in_flight: bool,
    /// The number of the last request that served it.
    pub(super) served: u64,
    pub(super) failure: Option<Error>,
    /// Set while the reader waits for news.
    pub(super) waker: Option<Waker>,
    chunks: VecDeque<Chunk>,
    queued_bytes: usize,
    /// Of the chunk that the reader is working through.
    taken_bytes: usize,
}

pub(super) struct Route {
    pub(super) leader: Leader,
    /// Takes the fault that ends the route, and whether the route had worked until then.
    pub(super) ended: oneshot::Sender<(Fault, bool)>,
}

pub(super) enum Taken {
    Chunk(Chunk),
    Failure(Error),
    Nothing { is_caught_up: bool },
}

impl Slot {
    pub(super) fn at(offset: Offset) -> Self {
        Self {
            offset,
            ..Self::default()
        }
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.queued_bytes + self.taken_bytes
    }

    /// Its leader, if it should be fetched for now. When memory is short only a reader that is
    /// waiting is, so that all can go on however much the others hold.
    pub(super) fn ready(&self, share_bytes: usize, is_memory_short: bool) -> Option<&Leader> {
        let has_room = match is_memory_short {
            true => self.waker.is_some() && self.chunks.is_empty(),
            false => self.queued_bytes <= share_bytes / 2,
        };
        let route = self
            .route
            .as_ref()
            .filter(|_| has_room && !self.is_in_flight);
        route.map(|route| &route.leader)
    }

    /// The reader has finished its last chunk. It leaves a waker if it has nothing to go on with.
    pub(super) fn take(&mut self, waker: Option<&Waker>) -> Taken {
        let chunk = self.chunks.pop_front();
        self.taken_bytes = chunk.as_ref().map_or(0, |chunk| chunk.held_bytes);
        self.queued_bytes -= self.taken_bytes;
        if let Some(chunk) = chunk {
            return Taken::Chunk(chunk);
        }
        if let Some(error) = &self.failure {
            return Taken::Failure(error.clone());
        }
        if let Some(waker) = waker {
            self.waker
                .get_or_insert_with(|| waker.clone())
                .clone_from(waker);
        }
        let is_caught_up = self.stable_end.is_some() && self.offset >= self.end;
        Taken::Nothing { is_caught_up }
    }

    /// Returns the waker if the reader has news.
    pub(super) fn receive(
        &mut self,
        topic_id: u128,
        ends: Ends,
        chunk: Option<&Chunk>,
    ) -> Option<Waker> {
        // Behind an open transaction there may be records that were committed before it opened.
        if self.topic_id.replace(topic_id).is_none() {
            self.end = self.end.max(ends.high_watermark);
        }
        self.end = self.end.max(ends.stable);
        let is_first = self.stable_end.replace(ends.stable).is_none();
        let chunk = chunk.filter(|chunk| chunk.end > self.offset);
        if let Some(chunk) = chunk {
            self.offset = chunk.end;
            self.last_epoch = Some(chunk.last_epoch).filter(|&epoch| epoch >= 0);
            self.queued_bytes += chunk.held_bytes;
            self.chunks.push_back(chunk.clone());
        }
        self.waker.take_if(|_| is_first || chunk.is_some())
    }

    /// Hands the reader back to the task that finds its leader.
    pub(super) fn end_route(&mut self, fault: Fault) {
        let had_worked = self.stable_end.take().is_some();
        if let Some(route) = self.route.take() {
            // The task is gone only if the log is closing.
            drop(route.ended.send((fault, had_worked)));
        }
    }
}
