//! What can go wrong in an application.

use std::ops::Range;
use std::sync::Arc;

use millbeck_log::{Offset, TopicPartition};
use millbeck_state::BoxError;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// Why something failed. The message includes the causes.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The topology cannot run as it was written.
    #[error("{0}")]
    Topology(String),
    /// The topics, directories or settings do not suit the topology.
    #[error("{0}")]
    Setup(String),
    /// The log failed, or refused something.
    #[error(transparent)]
    Log(Arc<millbeck_log::Error>),
    /// Records were deleted from an input before the application had read them.
    #[error(
        "offsets {} to {} of {partition} were deleted before they were read; to go on without them, \
         move the position with `millbeck offsets`, or set `millbeck.skip.lost.input=true`",
        gap.start,
        gap.end - 1
    )]
    #[non_exhaustive]
    InputLost {
        /// The partition.
        partition: TopicPartition,
        /// From the application's position to the first offset that is kept.
        gap: Range<Offset>,
    },
    /// A state store failed.
    #[error(transparent)]
    Store(Arc<millbeck_state::Error>),
    /// Bytes could not be turned into a key, a value or a timestamp.
    #[error("cannot decode {0}")]
    Decode(Cause),
    /// A codec has answered [`TryAgain`](crate::TryAgain). The next read tries the same record.
    #[error("cannot yet decode {0}")]
    TryAgain(Cause),
    /// A key or a value could not be turned into bytes.
    #[error("cannot encode {0}")]
    Encode(Cause),
    /// A function given to an operator returned an error.
    #[error("`{operator}` failed: {cause}")]
    #[non_exhaustive]
    Function {
        /// The kind of operator.
        operator: &'static str,
        /// What the function returned.
        cause: Cause,
    },
    /// A [suppression](crate::Suppress) holds more than it may.
    #[error(
        "a suppression holds {held} {unit}, and may hold {limit}; raise its bound, or let it emit sooner"
    )]
    #[non_exhaustive]
    BufferFull {
        /// How much it holds in this task.
        held: u64,
        /// Its bound.
        limit: u64,
        /// `records` or `bytes`.
        unit: &'static str,
    },
    /// A function given to an operator panicked.
    #[error("panicked: {0}")]
    Panic(String),
    /// A record was sent to a topic or a partition that does not exist, or is too large.
    #[error("cannot write a record: {0}")]
    Undeliverable(String),
    /// A failure's callback panicked, or its dead letter could not be written.
    #[error("{cause}; handling that failed too: {handling}")]
    #[non_exhaustive]
    Unhandled {
        /// The first failure.
        cause: Box<Error>,
        /// The second.
        handling: Box<Error>,
    },
    /// Something failed in this operator.
    #[error("in `{operator}`: {cause}")]
    #[non_exhaustive]
    InOperator {
        /// The operator's name, or else its kind and place.
        operator: String,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// Something failed while this input record was being processed.
    #[error("at offset {offset} of {partition}: {cause}")]
    #[non_exhaustive]
    AtRecord {
        /// Where the record is.
        partition: TopicPartition,
        /// Its offset there.
        offset: Offset,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// An application has stopped. What it had not committed is discarded.
    #[error("{application} stopped: {cause}")]
    #[non_exhaustive]
    Stopped {
        /// The application's id.
        application: String,
        /// What stopped it.
        cause: Box<Error>,
    },
    /// A query needs a partition of a store that this instance does not have.
    #[error("partition {} of `{store}` is not in this instance; {}", location.partition, location.advice())]
    #[non_exhaustive]
    Elsewhere {
        /// The store's name.
        store: String,
        /// Who has the partition.
        location: Box<crate::Location>,
    },
    /// A [wait](crate::Wait) ended before its outcome was known.
    #[error("there was no answer within {0:?}")]
    TimedOut(std::time::Duration),
    /// A listener or an operator made a call that waits for the workers, and so for itself.
    #[error("a worker cannot wait for the workers; make this call from another thread")]
    OnWorker,

    /// The application or the runtime is no longer running.
    #[error("the application is closed")]
    Closed,
}

impl Error {
    pub(crate) fn function(operator: &'static str) -> impl Fn(BoxError) -> Self {
        move |cause| Self::Function {
            operator,
            cause: cause.into(),
        }
    }

    pub(crate) fn decode(what: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self::Decode(BoxError::from(format!("{what}: {cause}")).into())
    }

    pub(crate) fn try_again(what: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self::TryAgain(BoxError::from(format!("{what}: {cause}")).into())
    }

    /// The failure of a topic's codec.
    pub(crate) fn of_codec(what: &str, cause: &BoxError) -> Self {
        if cause.is::<crate::TryAgain>() {
            Self::try_again(what, cause)
        } else {
            Self::decode(what, cause)
        }
    }

    pub(crate) fn encode(what: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self::Encode(BoxError::from(format!("{what}: {cause}")).into())
    }

    /// Names the operator, unless one below it has been named.
    pub(crate) fn in_operator(self, operator: &str) -> Self {
        match self {
            Self::InOperator { .. } => self,
            _ => Self::InOperator {
                operator: operator.to_owned(),
                cause: Box::new(self),
            },
        }
    }

    /// Whether the log could not be reached, and may be later.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Log(error) if matches!(**error, millbeck_log::Error::Unavailable { .. }))
    }

    /// Whether a commit failed because the instance has lost its place in its group.
    pub(crate) fn is_lost_tenure(&self) -> bool {
        matches!(self, Self::Log(error) if matches!(**error, millbeck_log::Error::Lost { .. }))
    }

    /// Whether it is the fault of one record, and has yet to meet a policy.
    pub(crate) fn is_skippable(&self) -> bool {
        match self {
            // A function may only be passing on what a store told it.
            Self::Function { cause, .. } => {
                let is_ours =
                    cause.is::<millbeck_state::Error>() || cause.is::<millbeck_log::Error>();
                !is_ours && cause.downcast_ref().is_none_or(Self::is_skippable)
            }
            Self::Panic(_) | Self::Encode(_) | Self::Undeliverable(_) => true,
            _ => false,
        }
    }

    /// If an offset was not in its partition: the partition, that offset, and those that it has.
    pub(crate) fn as_out_of_range(&self) -> Option<(&TopicPartition, Offset, &Range<Offset>)> {
        let Self::Log(error) = self else {
            return None;
        };
        match &**error {
            millbeck_log::Error::OffsetOutOfRange {
                partition,
                offset,
                available,
            } => Some((partition, *offset, available)),
            _ => None,
        }
    }

    pub(crate) fn at(self, partition: &TopicPartition, offset: Offset) -> Self {
        Self::AtRecord {
            partition: partition.clone(),
            offset,
            cause: Box::new(self),
        }
    }
}

impl From<millbeck_log::Error> for Error {
    fn from(error: millbeck_log::Error) -> Self {
        Self::Log(Arc::new(error))
    }
}

impl From<millbeck_state::Error> for Error {
    fn from(error: millbeck_state::Error) -> Self {
        Self::Store(Arc::new(error))
    }
}
