//! Filtering and mapping with a function that may fail.
//!
//! A closure's type cannot say whether its `Result` is a failure or a value to pass on, so these
//! have names of their own. Functions called for their effect return an [`Outcome`](super::Outcome), and
//! [`Stream::transform`] does all else.

use millbeck_state::BoxError;

use super::Stream;
use crate::{Data, DataCodec, Error, Record};

impl<K: Clone + 'static, V: Clone + 'static> Stream<K, V> {
    /// As [`filter`](Self::filter). An error is a [processing failure](crate::Settings::on_processing_error).
    ///
    /// ```
    /// let builder = millbeck::Builder::new();
    /// let texts = builder.stream::<String, String>("texts");
    /// texts.try_filter(|_, text| Ok(text.parse::<i64>()? > 0)).to("positive");
    /// # builder.build()?;
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn try_filter(
        &self,
        keep: impl Fn(&K, &V) -> Result<bool, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let place = self
            .place
            .then("filter", move |context, record: Record<K, V>, next| {
                if keep(&record.key, &record.value).map_err(Error::function("try_filter"))? {
                    next(context, record)
                } else {
                    Ok(())
                }
            });
        self.with_same_keys(place)
    }

    /// As [`map_values`](Self::map_values). An error is a [processing
    /// failure](crate::Settings::on_processing_error).
    ///
    /// ```
    /// let builder = millbeck::Builder::new();
    /// let texts = builder.stream::<String, String>("texts");
    /// texts.try_map_values(|_, text| Ok(text.parse::<i64>()?)).to("numbers");
    /// # builder.build()?;
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn try_map_values<W: Clone + 'static>(
        &self,
        map: impl Fn(&K, V) -> Result<W, BoxError> + Send + Sync + 'static,
    ) -> Stream<K, W> {
        let place = self
            .place
            .then("map-values", move |context, record: Record<K, V>, next| {
                let Record {
                    key,
                    value,
                    timestamp,
                    headers,
                } = record;
                let value = map(&key, value).map_err(Error::function("try_map_values"))?;
                next(
                    context,
                    Record {
                        key,
                        value,
                        timestamp,
                        headers,
                    },
                )
            });
        self.with_same_keys(place)
    }

    /// As [`map`](Self::map). An error is a [processing failure](crate::Settings::on_processing_error).
    ///
    /// ```
    /// let builder = millbeck::Builder::new();
    /// let texts = builder.stream::<String, String>("texts");
    /// texts.try_map(|key, text| Ok((key.parse::<i32>()?, text))).to("by-number");
    /// # builder.build()?;
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn try_map<L: Data, W: Clone + 'static>(
        &self,
        map: impl Fn(K, V) -> Result<(L, W), BoxError> + Send + Sync + 'static,
    ) -> Stream<L, W> {
        let place = self
            .place
            .then("map", move |context, record: Record<K, V>, next| {
                let (key, value) =
                    map(record.key, record.value).map_err(Error::function("try_map"))?;
                let Record {
                    timestamp, headers, ..
                } = record;
                next(
                    context,
                    Record {
                        key,
                        value,
                        timestamp,
                        headers,
                    },
                )
            });
        Stream::new(place, DataCodec::shared(), true)
    }
}
