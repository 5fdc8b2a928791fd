use std::sync::OnceLock;

use crate::{Error, Result};

/// One member's right to commit for its group. Once lost, it is never regained.
pub(crate) struct Membership {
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
        self.failure.get_or_init(|| Error::Fenced {
            group: self.group.clone(),
        });
    }

    /// Runs `attempt` unless the member has failed before. Its error is that of all later ones.
    pub(crate) fn attempt<T>(&self, attempt: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => attempt().map_err(|error| self.failure.get_or_init(|| error).clone()),
        }
    }
}
