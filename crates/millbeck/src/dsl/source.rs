//! How a topic is read.

use std::fmt::Display;
use std::sync::Arc;

use millbeck_log::RecordRef;

use crate::operators::{Decode, Decoding};
use crate::topology::{Node, NodeId, Role, SourceSpec};
use crate::{Codec, Data, DropReason, Error, Record, Topic};

/// A topic to read, with options. A [`Topic`], or a plain name, is one with the defaults.
pub struct Source<K, V> {
    pub(crate) spec: SourceSpec,
    pub(super) keys: Arc<dyn Codec<K>>,
    pub(crate) decode: Arc<Decode<K, V>>,
    on_error: OnError,
}

/// Where an application begins in a topic that it has never read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum StartAt {
    /// At the first record that is kept. This is the default.
    Earliest,
    /// After the last one.
    Latest,
}

/// What happens to a record that cannot be decoded, or whose time is bad.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnError {
    /// The application stops, and says where the record is. This is the default.
    Fail,
    /// The record is dropped, counted and logged.
    Skip,
}

/// Why a [decoder](Source::decoded_by) could not make a record.
#[derive(Debug)]
pub struct Rejection {
    pub(crate) reason: DropReason,
    pub(crate) cause: Box<Error>,
}

impl Display for Rejection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.cause.fmt(formatter)
    }
}

impl Rejection {
    /// What the record is counted as, if it is skipped.
    pub fn reason(&self) -> DropReason {
        self.reason
    }

    /// `part`, such as "the value", could not be decoded.
    pub fn undecodable(part: &str, cause: impl Display) -> Self {
        Self {
            reason: DropReason::Undecodable,
            cause: Box::new(Error::decode(part, cause)),
        }
    }

    /// The record has no usable time.
    pub fn bad_timestamp(cause: impl Display) -> Self {
        Self {
            reason: DropReason::BadTimestamp,
            cause: Box::new(Error::decode("the timestamp", cause)),
        }
    }
}

impl<K: 'static, V: 'static> Source<K, V> {
    /// Reads a topic with one function for the whole record, which is given its partition too.
    ///
    /// `keys` must write a key as it stands in the topic.
    pub fn decoded_by(
        topic: &str,
        keys: impl Codec<K>,
        decode: impl Fn(u32, RecordRef<'_>) -> Result<Record<K, V>, Rejection> + Send + Sync + 'static,
    ) -> Self {
        Self::with_decoder(topic.into(), Arc::new(keys), Arc::new(decode))
    }

    fn with_decoder(topic: Arc<str>, keys: Arc<dyn Codec<K>>, decode: Arc<Decode<K, V>>) -> Self {
        let codec = keys.clone();
        let spec = SourceSpec {
            partitioning_bytes: Arc::new(move |key| codec.partitioning_bytes(key)),
            topic,
            is_table: false,
            start_at: StartAt::Earliest,
            writers: Vec::new(),
        };
        Self {
            spec,
            keys,
            decode,
            on_error: OnError::Fail,
        }
    }

    /// Takes each record's time from the record itself. A negative one is an error.
    pub fn timestamps(
        mut self,
        extract: impl Fn(&Record<K, V>) -> i64 + Send + Sync + 'static,
    ) -> Self {
        let decode = self.decode;
        self.decode = Arc::new(move |partition, raw| {
            decode(partition, raw).map(|record| Record {
                timestamp: extract(&record),
                ..record
            })
        });
        self
    }

    /// Sets what happens to a faulty record.
    pub fn on_error(self, on_error: OnError) -> Self {
        Self { on_error, ..self }
    }

    /// Sets where reading begins the first time.
    pub fn start_at(mut self, start_at: StartAt) -> Self {
        self.spec.start_at = start_at;
        self
    }

    /// Holds time back for an application that writes this topic [with time
    /// marks](crate::Sink::with_time_marks), as is done across a repartition topic.
    ///
    /// Call it once for each such application. No window closes until all have been heard from.
    pub fn written_by(mut self, application: &str) -> Self {
        self.spec.writers.push(application.into());
        self
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Source<K, V> {
    pub(super) fn into_node(self, role: Role, parents: Vec<NodeId>) -> Node {
        let Self {
            decode,
            on_error,
            spec,
            ..
        } = self;
        Node::new("source", role, parents, move |wiring| {
            let (decode, next) = (decode.clone(), wiring.next());
            wiring.add_source(Decoding {
                decode,
                on_error,
                needs_key: spec.is_table,
                staged: None,
                next,
            });
            Ok(())
        })
    }
}

impl<K: 'static, V: 'static> From<Topic<K, V>> for Source<K, V> {
    fn from(topic: Topic<K, V>) -> Self {
        let (name, keys) = (topic.name.clone(), topic.keys.clone());
        let undecodable = |cause| Rejection {
            reason: DropReason::Undecodable,
            cause: Box::new(cause),
        };
        Self::with_decoder(
            name,
            keys,
            Arc::new(move |_, raw| topic.decode(raw).map_err(undecodable)),
        )
    }
}

impl<K: 'static, V: 'static> From<&Topic<K, V>> for Source<K, V> {
    fn from(topic: &Topic<K, V>) -> Self {
        topic.clone().into()
    }
}

impl<K: Data, V: Data> From<&str> for Source<K, V> {
    fn from(name: &str) -> Self {
        Topic::new(name).into()
    }
}
