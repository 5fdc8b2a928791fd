//! How a topic is read.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use millbeck_log::RecordRef;

use crate::failure::Policies;
use crate::operators::{Decode, Decoding, ExtractTime, Inlet};
use crate::subscription::Subscription;
use crate::time::millis;
use crate::topology::{Node, NodeId, Role, SourceSpec, Wiring};
use crate::{Codec, Data, DropReason, Error, Record, StartAt, Topic};

/// A topic to read, with options. A [`Topic`], or a plain name, is one with the defaults.
pub struct Source<K, V> {
    pub(crate) spec: SourceSpec,
    pub(super) keys: Arc<dyn Codec<K>>,
    pub(crate) decode: Arc<Decode<K, V>>,
    extract_time: Option<Arc<ExtractTime<K, V>>>,
    time_policy: Option<TimePolicy>,
    max_time_ahead: Option<Duration>,
}

/// Which time a source gives a record. Its own is that in the topic, or that from
/// [`Source::timestamps`], and is bad if it is negative.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimePolicy {
    /// Its own. A bad one is a [decoding failure](crate::Settings::on_decoding_error). This is the default.
    Fail,
    /// Its own. A record with a bad one is dropped and counted.
    Skip,
    /// Its own, or for a bad one the greatest so far in its partition. If there is none yet, as `Fail`.
    PartitionTime,
    /// The runtime's wall clock when the record is read.
    WallClock,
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
        Self::because(Error::decode(part, cause))
    }

    /// `part` cannot be decoded yet, so the record is to wait, as for [`TryAgain`](crate::TryAgain).
    pub fn try_again(part: &str, cause: impl Display) -> Self {
        Self::because(Error::try_again(part, cause))
    }

    /// Whether the record is not at fault, and must not be skipped.
    pub(crate) fn is_try_again(&self) -> bool {
        matches!(*self.cause, Error::TryAgain(_))
    }

    pub(crate) fn because(cause: Error) -> Self {
        Self {
            reason: DropReason::Undecodable,
            cause: Box::new(cause),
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
        Self::with_decoder(topic.into(), Arc::new(keys), decode)
    }

    fn with_decoder(
        topic: Arc<str>,
        keys: Arc<dyn Codec<K>>,
        decode: impl Fn(u32, RecordRef<'_>) -> Result<Record<K, V>, Rejection> + Send + Sync + 'static,
    ) -> Self {
        let codec = keys.clone();
        let spec = SourceSpec {
            partitioning_bytes: Arc::new(move |key| codec.partitioning_bytes(key)),
            subscription: Subscription::Names(vec![topic.clone()]),
            topic,
            policies: Policies::default(),
            is_table: false,
            is_preloaded: false,
            start_at: None,
            writers: Vec::new(),
        };
        Self {
            spec,
            keys,
            decode: Arc::new(
                move |partition, raw, place| Ok(place.insert(decode(partition, raw)?)),
            ),
            extract_time: None,
            time_policy: None,
            max_time_ahead: None,
        }
    }

    /// Reads every topic whose whole name matches a regular expression, which stands in place of the
    /// topic's name. The application's own internal topics never match.
    ///
    /// There must be at least one at the start. One that is made later is found within ten seconds and
    /// read from its beginning, unless it would change the number of tasks, which is
    /// [warned of](crate::Warning::TopicNotRead). [Name](crate::Stream::named)
    /// the stream if the expression may change, or its stores' names change with it.
    ///
    /// ```
    /// # let builder = millbeck::Builder::new();
    /// let orders = builder.stream::<String, i64>(millbeck::Source::matching("orders-.*"));
    /// # builder.build()?;
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn matching(pattern: impl Into<Self>) -> Self {
        let mut source = pattern.into();
        let patterns = source.spec.subscription.names().to_vec();
        source.subscribe(Subscription::Patterns(patterns));
        source
    }

    /// Reads a further topic, or a further [expression](Self::matching), in the same encodings.
    ///
    /// The topics are merged by timestamp. If a join or a store is below them with no shuffle between,
    /// they must have equally many partitions.
    ///
    /// ```
    /// # let builder = millbeck::Builder::new();
    /// let orders = builder.stream::<String, i64>(millbeck::Source::from("web").and("shops"));
    /// # builder.build()?;
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn and(mut self, topic: &str) -> Self {
        self.subscribe(self.spec.subscription.clone().and(topic));
        self
    }

    fn subscribe(&mut self, subscription: Subscription) {
        self.spec.topic = subscription.label();
        self.spec.subscription = subscription;
    }

    /// Takes each record's time from the record itself. The [`TimePolicy`] deals with a negative one.
    pub fn timestamps(
        mut self,
        extract: impl Fn(&Record<K, V>) -> i64 + Send + Sync + 'static,
    ) -> Self {
        let decode = self.decode;
        self.decode = Arc::new(move |partition, raw, place| {
            let record = decode(partition, raw, place)?;
            record.timestamp = extract(record);
            Ok(record)
        });
        self
    }

    /// Has the last word on each record's time, given the greatest so far in its partition. That
    /// survives a restart, and is `None` before the first record.
    ///
    /// A record for which it returns a negative time is dropped and counted, unless a
    /// [`time_policy`](Self::time_policy) says otherwise. A [`Consumer`](crate::Consumer) ignores it.
    pub fn adjust_time(
        mut self,
        adjust: impl Fn(&Record<K, V>, Option<i64>) -> i64 + Send + Sync + 'static,
    ) -> Self {
        self.extract_time = Some(Arc::new(adjust));
        self.time_policy.get_or_insert(TimePolicy::Skip);
        self
    }

    /// Overrides [`Settings::time_policy`](crate::Settings::time_policy) for this source.
    pub fn time_policy(mut self, policy: TimePolicy) -> Self {
        self.time_policy = Some(policy);
        self
    }

    /// Overrides [`Settings::max_time_ahead`](crate::Settings::max_time_ahead) for this source.
    /// [`Duration::MAX`] is no limit.
    pub fn max_time_ahead(mut self, limit: Duration) -> Self {
        self.max_time_ahead = Some(limit);
        self
    }

    /// Sets where reading begins the first time.
    pub fn start_at(mut self, start_at: StartAt) -> Self {
        self.spec.start_at = Some(start_at);
        self
    }

    /// Has each task read all that there is of this source before a record of its other inputs, whatever
    /// their timestamps. So a stream that is joined to such a table does not begin with misses, and
    /// meets each row as it now is. Beside other inputs, its timestamps do not move the task's time.
    ///
    /// If the table is shuffled on its way to the join, the stream waits until all that the topic had at
    /// the application's first start has come through. Later rows take their time in the shuffle.
    ///
    /// ```
    /// # use millbeck::*;
    /// let names = Topic::<i64, Option<String>>::new("names");
    /// let [visits, named] = ["visits", "named"].map(Topic::<i64, String>::new);
    /// let builder = Builder::new();
    /// let table = builder.table(Source::from(&names).preload());
    /// builder.stream(&visits).join_table(&table, |_, _, name| name.clone()).to(&named);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.enqueue(&visits, &Record::new(7, "Leeds".into(), 1_000))?;
    /// driver.enqueue(&names, &Record::new(7, Some("Ada".into()), 9_000))?;
    /// driver.run()?;
    /// assert_eq!(driver.read(&named)?[0].value, "Ada");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn preload(mut self) -> Self {
        self.spec.is_preloaded = true;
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
    pub(super) fn into_node(mut self, role: Role, parents: Vec<NodeId>) -> Node {
        // A repartition topic carries the times that its records were given upstream.
        let is_shuffle = matches!(role, Role::ShuffleIn);
        if is_shuffle {
            self.time_policy.get_or_insert(TimePolicy::Fail);
            self.max_time_ahead = Some(Duration::MAX);
        }
        let decoding = self.decoding();
        Node::new("source", role, parents, move |wiring| {
            let next = wiring.next();
            wiring.add_source(Decoding {
                is_shuffle,
                ..decoding(wiring, next)
            });
            Ok(())
        })
    }

    /// Makes the operator that decodes its records for an inlet.
    pub(super) fn decoding(
        &self,
    ) -> impl Fn(&Wiring<'_>, Inlet<K, V>) -> Decoding<K, V> + Send + Sync + use<K, V> {
        let (decode, extract_time) = (self.decode.clone(), self.extract_time.clone());
        let (time_policy, needs_key) = (self.time_policy, self.spec.is_table);
        let max_ahead = self.max_time_ahead;
        move |wiring, next| Decoding {
            decode: decode.clone(),
            extract_time: extract_time.clone(),
            time_policy: time_policy.unwrap_or(wiring.time_policy()),
            max_ahead_ms: max_ahead
                .or(wiring.max_time_ahead())
                .map_or(i64::MAX, millis),
            needs_key,
            is_shuffle: false,
            staged: None,
            next,
        }
    }
}

impl<K: 'static, V: 'static> From<Topic<K, V>> for Source<K, V> {
    fn from(topic: Topic<K, V>) -> Self {
        let (name, keys) = (topic.name.clone(), topic.keys.clone());
        Self::with_decoder(name, keys, move |_, raw| {
            topic.decode(raw).map_err(Rejection::because)
        })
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
