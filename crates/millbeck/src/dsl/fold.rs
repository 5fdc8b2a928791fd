//! The user's functions for an aggregation, in the one form that operators take.

use std::sync::Arc;

use millbeck_state::BoxError;

use crate::operators::{Fold, Merge};

/// What a function that is called for its effect, such as changing an aggregate, may return: `()`,
/// or a `Result` whose error is a [processing failure](crate::Settings::on_processing_error).
pub trait Outcome {
    /// The error, if there is one.
    fn into_result(self) -> Result<(), BoxError>;
}

impl Outcome for () {
    fn into_result(self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<E: Into<BoxError>> Outcome for Result<(), E> {
    fn into_result(self) -> Result<(), BoxError> {
        self.map_err(Into::into)
    }
}

pub(super) fn aggregating<K, V, A, R: Outcome>(
    initial: impl Fn() -> A + Send + Sync + 'static,
    add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
) -> Fold<K, V, A> {
    Arc::new(move |key, value, aggregate| {
        add(key, value, aggregate.get_or_insert_with(&initial)).into_result()
    })
}

pub(super) fn merging<K, A, R: Outcome>(
    initial: impl Fn() -> A + Send + Sync + 'static,
    merge: impl Fn(&K, &mut A, A) -> R + Send + Sync + 'static,
) -> Merge<K, A> {
    Arc::new(move |key, aggregate, other| {
        merge(key, aggregate.get_or_insert_with(&initial), other).into_result()
    })
}

/// The first value is the aggregate as it is.
pub(super) fn reducing<K, V: Clone, R: Outcome>(
    reduce: impl Fn(&K, &V, &mut V) -> R + Send + Sync + 'static,
) -> Fold<K, V, V> {
    Arc::new(move |key, value, aggregate| match aggregate {
        Some(aggregate) => reduce(key, value, aggregate).into_result(),
        None => {
            *aggregate = Some(value.clone());
            Ok(())
        }
    })
}
