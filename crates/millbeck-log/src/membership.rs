use std::sync::OnceLock;

use crate::{Error, Result, Transaction};

/// One writer's right to commit. Once lost, it is never regained.
pub(crate) struct Membership {
    /// Empty for a writer that has none.
    pub(crate) group: String,
    failure: OnceLock<Error>,
}

impl Membership {
    pub(crate) fn new(group: &str) -> Self {
        Self {
            group: group.to_owned(),
            failure: OnceLock::new(),
        }
    }

    pub(crate) fn fence(&self) {
        self.end(Error::Fenced {
            group: self.group.clone(),
        });
    }

    pub(crate) fn is_live(&self) -> bool {
        self.failure.get().is_none()
    }

    /// Returns the first cause.
    pub(crate) fn end(&self, cause: Error) -> Error {
        self.failure.get_or_init(|| cause).clone()
    }

    /// Runs `commit` unless the writer has failed before. Its error is that of all later ones.
    pub(crate) fn attempt<T>(
        &self,
        transaction: Transaction,
        commit: impl FnOnce(Transaction) -> Result<T>,
    ) -> Result<T> {
        let outcome = match (self.failure.get(), transaction.positions.first()) {
            (Some(failure), _) => Err(failure.clone()),
            (None, Some((partition, _))) if self.group.is_empty() => Err(Error::InvalidPosition {
                partition: partition.clone(),
                reason: "the writer has no group".to_owned(),
            }),
            (None, _) => commit(transaction),
        };
        outcome.map_err(|error| self.end(error))
    }
}
