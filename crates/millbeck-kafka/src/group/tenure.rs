//! A membership is one tenure after another, each with a producer and a writer of its own.
//!
//! A new producer takes a new epoch before the member joins. That settles the last tenure's
//! transaction, whatever became of it, and no request of that tenure can act afterwards.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{Either, FutureExt, join, select};
use kafka_protocol::ResponseError as Code;
use millbeck_log::{Error, Writer};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::session::Session;
use super::{LEAVE_LIMIT, Left};
use crate::commit::{Client, Queue};
use crate::fault::Fault;
use crate::io::Io;
use crate::produce::{Failure, Producer};
use crate::retry::Backoff;

pub(super) struct Membership {
    io: Arc<Io>,
    client: Arc<Client>,
    session: Session,
    /// These two outlive a tenure that is cancelled, to be wound up.
    producer: Option<Producer>,
    queue: Option<Queue>,
}

impl Membership {
    pub(super) fn new(io: Arc<Io>, client: Arc<Client>, session: Session) -> Self {
        Self {
            io,
            client,
            session,
            producer: None,
            queue: None,
        }
    }

    pub(super) async fn run(mut self, leaving: oneshot::Receiver<Left>) {
        let action = format!("take part in group '{}'", self.session.spec.group);
        // The participant's code runs in here, and must hear if that ends the membership.
        let tenures = AssertUnwindSafe(self.tenures())
            .catch_unwind()
            .map(|outcome| {
                let reason = "a rebalance panicked".to_owned();
                outcome.unwrap_or(Error::Refused { action, reason })
            });
        let (left, failure) = match select(leaving, Box::pin(tenures)).await {
            Either::Left((left, _)) => (left.ok(), None),
            Either::Right((error, _)) => (None, Some(error)),
        };
        let has_left = || self.lost("it has left the group");
        let error = failure.clone().unwrap_or_else(has_left);
        let is_fenced = matches!(error, Error::Fenced { .. });
        if let Some(error) = &failure {
            self.session.participant.failed(error.clone());
        }
        self.end_tenure(error);
        if let Some(producer) = &mut self.producer {
            producer.abort().await;
        }
        let leaving = async {
            if left.is_some() || (failure.is_some() && !is_fenced) {
                self.session.leave().await;
            }
        };
        let trimming = timeout(LEAVE_LIMIT / 2, self.client.trimmer.flush());
        if join(leaving, trimming).await.1.is_err() {
            tracing::debug!("some records that are no longer needed were not deleted");
        }
    }

    /// Returns why the membership cannot go on.
    async fn tenures(&mut self) -> Error {
        let mut backoff = Backoff::new();
        loop {
            let failure = self.tenure().await;
            let group = self.session.spec.group.clone();
            match failure.code() {
                Some(Code::FencedInstanceId) if self.session.is_enrolled => {
                    return Error::Fenced { group };
                }
                Some(Code::FencedInstanceId | Code::UnknownMemberId) => {
                    self.session.forget_member_id();
                }
                _ if failure.is_interruption() => {}
                _ => return failure.into_error(),
            }
            // A successor with our id takes the epoch first, and we must not take it back.
            if failure.is_fenced() && self.is_replaced().await {
                return Error::Fenced { group };
            }
            let error = self.lost(failure.into_error());
            tracing::warn!(%error, "joining the group again");
            if self.session.has_tenure {
                self.session.participant.lost(error.clone());
                backoff = Backoff::new();
            }
            self.end_tenure(error);
            backoff.pause().await;
        }
    }

    async fn tenure(&mut self) -> Failure {
        let session = &mut self.session;
        let (id, standing) = (session.transactional_id(), session.standing.clone());
        let opened = Producer::open(&session.cluster, id.as_deref(), Some(standing)).await;
        let producer = match opened {
            Ok(producer) => self.producer.insert(producer),
            Err(failure) => return failure,
        };
        let group = session.spec.group.clone();
        let (writer, queue) = Queue::new(self.io.clone(), self.client.clone(), Some(group.clone()));
        let (writer, queue): (Arc<dyn Writer>, _) = (Arc::new(writer), self.queue.insert(queue));
        let committing = async {
            match queue.serve(producer).await {
                Err(failure) if ends_tenure(&failure) => return failure,
                // Doing the work again would fail again, so the error is the commit's own.
                Err(failure) => {
                    producer.abort().await;
                    queue.fail(failure.into_error());
                }
                Ok(()) => {}
            }
            pending().await
        };
        match select(pin!(session.keep(&writer)), pin!(committing)).await {
            Either::Left((fault, _)) => {
                Failure::new(format_args!("take part in group '{group}'"), fault)
            }
            Either::Right((failure, _)) => failure,
        }
    }

    fn end_tenure(&mut self, error: Error) {
        if let Some(mut queue) = self.queue.take() {
            queue.fail(error);
        }
        self.session.has_tenure = false;
        // A join may be waiting on the connection.
        self.session.coordinator.hang_up();
    }

    async fn is_replaced(&self) -> bool {
        self.session.coordinator.hang_up();
        let answer = self.session.heartbeat().await;
        self.session.is_enrolled && matches!(answer, Err(Fault::Code(Code::FencedInstanceId, _)))
    }

    fn lost(&self, reason: impl ToString) -> Error {
        Error::Lost {
            group: self.session.spec.group.clone(),
            reason: reason.to_string(),
        }
    }
}

fn ends_tenure(failure: &Failure) -> bool {
    failure.is_interruption() || failure.code() == Some(Code::FencedInstanceId)
}
