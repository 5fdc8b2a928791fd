//! Operators that see whole records, and forward any number.

use millbeck_state::BoxError;

use super::{Place, Stream};
use crate::operators::{Context, Inlet};
use crate::{Data, DataCodec, DropReason, Error, Record, RecordMetadata, Result};

impl<K: Clone + 'static, V: Clone + 'static> Stream<K, V> {
    /// Gives each whole record to a function, which may forward any records, count a drop, or return an
    /// error, which is a [processing failure](crate::Settings::on_processing_error). A later aggregation or join shuffles.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// let by_offset = builder.stream(&input).transform(|record, forward| {
    ///     let key = forward.record_metadata().ok_or("not from a topic")?.offset;
    ///     forward.send(Record { key, ..record });
    ///     Ok(())
    /// });
    /// by_offset.to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 7, 5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(0, 5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn transform<L: Data, W: Clone + 'static>(
        &self,
        transform: impl Fn(Record<K, V>, &mut Forward<'_, L, W>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Stream<L, W> {
        Stream::new(self.add_transform(transform), DataCodec::shared(), true)
    }

    /// As [`transform`](Self::transform), for a function that forwards records only under the key that
    /// it was given. So nothing need be shuffled afterwards.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// let delayed = builder.stream(&input).transform_values(|record, forward| {
    ///     forward.send(Record { timestamp: record.timestamp + 100, ..record });
    ///     Ok(())
    /// });
    /// delayed.to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 5, 100)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn transform_values<W: Clone + 'static>(
        &self,
        transform: impl Fn(Record<K, V>, &mut Forward<'_, K, W>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Stream<K, W> {
        self.with_same_keys(self.add_transform(transform))
    }

    fn add_transform<L: Clone + 'static, W: Clone + 'static>(
        &self,
        transform: impl Fn(Record<K, V>, &mut Forward<'_, L, W>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Place {
        self.place.then("transform", move |context, record, next| {
            let mut forward = Forward {
                context,
                next,
                failure: None,
            };
            // Caught here, so that a panic which is skipped cannot hide a failure below.
            let call = || transform(record, &mut forward).map_err(Error::function("transform"));
            let outcome = crate::failure::catching(call);
            forward.failure.map_or(outcome, Err)
        })
    }
}

/// Where a [transform](Stream::transform) sends its results.
pub struct Forward<'a, K, V> {
    pub(crate) context: &'a mut Context,
    pub(crate) next: &'a mut Inlet<K, V>,
    /// Kept here rather than returned, so that a function cannot swallow it.
    pub(crate) failure: Option<Error>,
}

impl<K, V> Forward<'_, K, V> {
    /// Runs a record through the operators below. One with a negative time is dropped and counted.
    #[inline]
    pub fn send(&mut self, record: Record<K, V>) {
        if record.timestamp < 0 {
            self.count_drop(DropReason::BadTimestamp);
        } else if self.failure.is_none()
            && let Err(failure) = (self.next)(self.context, record)
        {
            self.failure = Some(failure);
        }
    }

    /// Counts a record that leads to nothing, in the application's [`Metrics`](crate::Metrics). A late
    /// one also goes to the [late topic](crate::Settings::late_topic).
    pub fn count_drop(&mut self, reason: DropReason) {
        if let Err(failure) = self.context.drop_record(reason) {
            self.failure.get_or_insert(failure);
        }
    }

    /// Where the input record is. There is none for a result that was held back, such as a coalesced
    /// update or a final window, or for one of a punctuation.
    pub fn record_metadata(&self) -> Option<RecordMetadata<'_>> {
        self.context.record_metadata()
    }
}
