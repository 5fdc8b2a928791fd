//! What can go wrong in a store.

/// An error from code that we do not know: a codec, a disk store or a user's function.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a store operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The disk store failed.
    #[error("the disk store failed: {0}")]
    Disk(BoxError),
    /// A store's files are damaged.
    #[error("a store is damaged, and is rebuilt when its application next starts: {0}")]
    Damaged(String),
    /// A store of the user's own making failed.
    #[error("a custom store failed: {0}")]
    Custom(BoxError),
    /// A value could not be turned into bytes.
    #[error("a value could not be encoded for its store: {0}")]
    Encode(BoxError),
    /// Stored bytes could not be turned into a value.
    #[error("a stored value could not be decoded: {0}")]
    Decode(BoxError),
    /// A key is longer than [`MAX_KEY_BYTES`](crate::MAX_KEY_BYTES).
    #[error("a key of {0} bytes is too long to store; the limit is {limit}", limit = crate::MAX_KEY_BYTES)]
    KeyTooLong(usize),
    /// A write went to a window that is past the store's retention.
    #[error("a window at {0} ms is past its store's retention")]
    Expired(i64),
    /// Stored bytes do not have the layout that this release writes.
    #[error("{0} is damaged, or was written by a newer release")]
    Unreadable(&'static str),
}
