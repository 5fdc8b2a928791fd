//! Commits for global stores, which every instance keeps for itself whatever becomes of its tenure.
//!
//! They seldom have anything for the log. When they do, it is dead letters or a position that only
//! holds cleaning back, and it is tried under one tenure after another.

use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use millbeck_log::{Error, PendingCommit, Receipt, Result, Transaction, Writer};

use super::Roster;

pub(in crate::runtime) struct GlobalWriter(pub(in crate::runtime) Arc<Roster>);

impl Writer for GlobalWriter {
    fn commit(&self, transaction: Transaction) -> Box<dyn PendingCommit> {
        Box::new(Persistent {
            roster: self.0.clone(),
            transaction,
            tried: None,
            attempt: None,
        })
    }
}

/// The roster wakes the workers when a tenure begins, and they poll their commits at each step.
struct Persistent {
    roster: Arc<Roster>,
    transaction: Transaction,
    tried: Option<u64>,
    attempt: Option<Box<dyn PendingCommit>>,
}

impl PendingCommit for Persistent {
    fn poll(&mut self, waker: &Waker) -> Poll<Result<Receipt>> {
        if self.transaction.batches.is_empty() && self.transaction.positions.is_empty() {
            return Poll::Ready(Ok(Receipt::default()));
        }
        loop {
            if let Some(attempt) = &mut self.attempt {
                match ready!(attempt.poll(waker)) {
                    Err(Error::Lost { .. }) => self.attempt = None,
                    outcome => return Poll::Ready(outcome),
                }
            }
            let books = self.roster.books();
            let untried = (books.writer.clone()).filter(|_| self.tried != Some(books.tenure));
            let Some(writer) = untried else {
                return match books.is_closing {
                    true => Poll::Ready(Err(Error::Lost {
                        group: self.roster.application().to_owned(),
                        reason: "it is closing".to_owned(),
                    })),
                    false => Poll::Pending,
                };
            };
            self.tried = Some(books.tenure);
            drop(books);
            self.attempt = Some(writer.commit(self.transaction.clone()));
        }
    }
}
