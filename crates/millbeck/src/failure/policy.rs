//! The answers that an application can give to a failure.

use std::fmt;
use std::sync::Arc;

use millbeck_log::{RecordRef, TaskId, TopicPartition};

use crate::{DropReason, Error, Settings, Source};

/// Where on its way a record failed. Each stage has a policy of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// A source could not make a record of the bytes, or found no usable time.
    Decoding,
    /// A function given to an operator returned an error, or panicked.
    Processing,
    /// A record could not be encoded, was too large, or was sent to a topic or a partition that does
    /// not exist.
    Producing,
}

type Callback = dyn Fn(&Failure<'_>) -> OnError + Send + Sync;

/// What happens to a record that fails. An error of the log or of a store stops the application
/// whatever this says.
///
/// ```
/// use millbeck::{Error, OnError, Settings};
///
/// let settings = Settings::new("billing")
///     .on_decoding_error(OnError::dead_letter("unreadable"))
///     .on_processing_error(OnError::ask(|failure| match failure.error {
///         Error::Panic(_) => OnError::Fail,
///         _ => OnError::Skip,
///     }));
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub enum OnError {
    /// The application stops, and says where the record is and which operator failed. This is the
    /// default.
    Fail,
    /// The record is dropped, counted and logged.
    Skip,
    /// As `Skip`, and the input record goes to this topic in the same transaction, with headers that
    /// say why. The topic must exist.
    DeadLetter(Arc<str>),
    /// A function picks one of the other answers. If it panics, the application stops.
    Ask(Arc<Callback>),
}

impl OnError {
    /// Makes a [`DeadLetter`](Self::DeadLetter).
    pub fn dead_letter(topic: &str) -> Self {
        Self::DeadLetter(topic.into())
    }

    /// Makes an [`Ask`](Self::Ask). After a crash it may be asked about the same record again.
    pub fn ask(callback: impl Fn(&Failure<'_>) -> Self + Send + Sync + 'static) -> Self {
        Self::Ask(Arc::new(callback))
    }
}

impl fmt::Debug for OnError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fail => formatter.write_str("Fail"),
            Self::Skip => formatter.write_str("Skip"),
            Self::DeadLetter(topic) => formatter.debug_tuple("DeadLetter").field(topic).finish(),
            Self::Ask(_) => formatter.write_str("Ask(..)"),
        }
    }
}

/// What a [callback](OnError::ask) is shown.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Failure<'a> {
    /// The stage that failed.
    pub stage: Stage,
    /// The operator's name, or else its kind and place.
    pub operator: &'a str,
    /// What went wrong.
    pub error: &'a Error,
    /// What the record is counted as, if it is skipped.
    pub reason: DropReason,
    /// The task that it happened in.
    pub task: TaskId,
    /// The input record as it stands in its partition. There is none for what a commit or the passing
    /// of time sets off: a coalesced update, a punctuation, a final window or another held result.
    pub input: Option<(&'a TopicPartition, RecordRef<'a>)>,
}

impl Failure<'_> {
    /// The error, with all that is known of its place.
    pub(super) fn located(&self) -> Error {
        let error = self.error.clone().in_operator(self.operator);
        match self.input {
            Some((partition, record)) => error.at(partition, record.offset),
            None => error,
        }
    }
}

/// The policy of each stage, where one has been set, and what becomes of late records.
#[derive(Debug, Clone, Default)]
pub(crate) struct Policies {
    stages: [Option<OnError>; 3],
    pub(super) late_topic: Option<Arc<str>>,
    pub(crate) keeps_originals: bool,
}

impl Policies {
    pub(super) fn of(&self, stage: Stage) -> &OnError {
        self.stages[stage as usize]
            .as_ref()
            .unwrap_or(&OnError::Fail)
    }

    /// These, and those of `defaults` for the stages that have none.
    pub(crate) fn or(&self, defaults: &Self) -> Self {
        let stage = |stage: usize| {
            self.stages[stage]
                .as_ref()
                .or(defaults.stages[stage].as_ref())
                .cloned()
        };
        Self {
            stages: std::array::from_fn(stage),
            ..defaults.clone()
        }
    }

    /// Whether an operator may have to go on after a failure.
    pub(crate) fn may_skip_in_operators(&self) -> bool {
        [Stage::Processing, Stage::Producing]
            .into_iter()
            .any(|stage| !matches!(self.of(stage), OnError::Fail))
    }

    /// With that for late records.
    pub(crate) fn dead_letter_topics(&self) -> impl Iterator<Item = &Arc<str>> {
        let topics = self.stages.iter().filter_map(|policy| match policy {
            Some(OnError::DeadLetter(topic)) => Some(topic),
            _ => None,
        });
        topics.chain(&self.late_topic)
    }

    fn set(&mut self, stage: Stage, policy: OnError) {
        self.stages[stage as usize] = Some(policy);
    }
}

impl Settings {
    /// Sets what happens to a source's record that cannot be decoded, or whose time is bad.
    pub fn on_decoding_error(mut self, policy: OnError) -> Self {
        self.policies.set(Stage::Decoding, policy);
        self
    }

    /// Sets what happens when a function given to an operator returns an error or panics.
    ///
    /// With a policy that may skip, an aggregate is cloned before each change, so that it survives.
    pub fn on_processing_error(mut self, policy: OnError) -> Self {
        self.policies.set(Stage::Processing, policy);
        self
    }

    /// Sets what happens to a record that cannot be written to a sink or a repartition topic.
    pub fn on_producing_error(mut self, policy: OnError) -> Self {
        self.policies.set(Stage::Producing, policy);
        self
    }

    /// Writes each record that is counted as [late](DropReason::Late) to this topic, in the same
    /// transaction, with headers that say where it was read and which operator dropped it. The topic must
    /// exist.
    pub fn late_topic(mut self, topic: &str) -> Self {
        self.policies.late_topic = Some(topic.into());
        self
    }

    /// Sends each source's record along through shuffles, so that a dead letter or a late record after
    /// one is that record, and not the repartition topic's. This adds its size to each shuffled record.
    pub fn keep_originals(mut self, keeps_originals: bool) -> Self {
        self.policies.keeps_originals = keeps_originals;
        self
    }
}

impl<K, V> Source<K, V> {
    /// Overrides [`Settings::on_decoding_error`] for this source.
    pub fn on_decoding_error(mut self, policy: OnError) -> Self {
        self.spec.policies.set(Stage::Decoding, policy);
        self
    }

    /// Overrides [`Settings::on_processing_error`] while a record of this source is being processed.
    /// That ends at a repartition topic, and at a table whose updates are coalesced.
    pub fn on_processing_error(mut self, policy: OnError) -> Self {
        self.spec.policies.set(Stage::Processing, policy);
        self
    }

    /// Overrides [`Settings::on_producing_error`], as far as
    /// [`on_processing_error`](Self::on_processing_error) reaches.
    pub fn on_producing_error(mut self, policy: OnError) -> Self {
        self.spec.policies.set(Stage::Producing, policy);
        self
    }
}
