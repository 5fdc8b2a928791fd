//! The signal to stop, which every part of the server can see and wait for.

use tokio::sync::watch;

/// Stops a [`Server`](crate::Server), from any thread.
#[derive(Debug, Clone, Default)]
pub struct Stopping(watch::Sender<bool>);

impl Stopping {
    /// Makes the server finish its requests, commit, and return from [`run`](crate::Server::run).
    pub fn begin(&self) {
        self.0.send_replace(true);
    }

    pub(crate) fn has_begun(&self) -> bool {
        *self.0.borrow()
    }

    pub(crate) async fn begun(&self) {
        // The sender is our own, so the wait cannot fail.
        drop(self.0.subscribe().wait_for(|has_begun| *has_begun).await);
    }

    /// The result of `work`, unless the server begins to stop first.
    pub(crate) async fn unless_begun<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.begun() => None,
            result = work => Some(result),
        }
    }
}
