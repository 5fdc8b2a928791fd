//! A user's function among the settings.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub(crate) struct Callback<F: ?Sized>(pub(crate) Arc<F>);

impl<F: ?Sized> Callback<F> {
    /// Calls a listener. It only watches, so its panic is logged and stops nothing.
    pub(crate) fn notify(&self, call: impl FnOnce(&F)) {
        if catch_unwind(AssertUnwindSafe(|| call(&self.0))).is_err() {
            tracing::error!("a listener panicked");
        }
    }
}

impl<F: ?Sized> Clone for Callback<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: ?Sized> fmt::Debug for Callback<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a function")
    }
}
