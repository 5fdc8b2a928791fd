//! The user's functions for an aggregation, in the one form that operators take.

use std::sync::Arc;

use millbeck_state::BoxError;

use crate::operators::{Fold, Merge};

/// What a function that changes an aggregate may return: `()`, or a `Result` whose error stops the
/// application.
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
