//! Landing one transaction: its batches, then its positions, then the decision.
//!
//! Positions go last because the group's coordinator checks the member's generation when it takes
//! them. So a member that passes the check has no record still on its way.

mod delivery;
pub(crate) mod ids;
mod pack;
mod positions;
mod producer;
mod stamp;
mod transactions;

use kafka_protocol::ResponseError as Code;
use millbeck_log::Error;

pub(crate) use positions::{Positions, Standing, commit_positions};
pub(crate) use producer::{Producer, Work};
pub(crate) use transactions::fence;

use crate::fault::Fault;

/// What could not be done, and why. What that means for the writer depends on its kind.
#[derive(Debug)]
pub(crate) struct Failure {
    action: String,
    fault: Fault,
}

impl Failure {
    pub(crate) fn new(action: impl ToString, fault: impl Into<Fault>) -> Self {
        let (action, fault) = (action.to_string(), fault.into());
        Self { action, fault }
    }

    pub(crate) fn code(&self) -> Option<Code> {
        self.fault.code()
    }

    /// Whether the epoch was taken from us: by a successor, or by the transaction's time-out.
    ///
    /// Just after such an abort, a broker takes a commit for a repeat that disagrees with the decision.
    pub(crate) fn is_fenced(&self) -> bool {
        matches!(
            self.code(),
            Some(Code::ProducerFenced | Code::InvalidProducerEpoch | Code::InvalidTxnState)
        )
    }

    /// Whether the same work may land if it is done again, by a new producer in a new generation.
    pub(crate) fn is_interruption(&self) -> bool {
        let upset = matches!(
            self.code(),
            Some(
                Code::InvalidProducerIdMapping
                    | Code::TransactionAbortable
                    | Code::TransactionCoordinatorFenced
                    | Code::OutOfOrderSequenceNumber
                    | Code::DuplicateSequenceNumber
                    | Code::UnknownProducerId
                    | Code::UnknownMemberId
                    | Code::IllegalGeneration
                    | Code::RebalanceInProgress
                    | Code::GroupIdNotFound
                    | Code::UnknownServerError
            )
        );
        upset || self.is_fenced() || self.fault.is_transient()
    }

    pub(crate) fn into_error(self) -> Error {
        if !self.is_interruption() {
            return self.fault.into_error(self.action);
        }
        Error::Unavailable {
            action: self.action,
            reason: self.fault.to_string(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new("commit", error)
    }
}
