//! Where bytes become records.
//!
//! A task takes the record with the least timestamp among its inputs, and a timestamp may come from
//! the value. So a record is decoded first, and waits here for its turn.

use std::sync::Arc;

use millbeck_log::RecordRef;

use super::{Context, Inlet};
use crate::{DropReason, Error, OnError, Record, Rejection, Result};

pub(crate) type Decode<K, V> =
    dyn Fn(u32, RecordRef<'_>) -> Result<Record<K, V>, Rejection> + Send + Sync;

pub(crate) enum Staged {
    /// It waits, with this timestamp.
    At(i64),
    /// It is dropped. The cause is there if the record was faulty.
    Skipped(DropReason, Option<Box<Error>>),
    Failed(Box<Error>),
}

pub(crate) trait SourceOperator {
    fn stage(&mut self, partition: u32, raw: RecordRef<'_>) -> Staged;

    fn forward(&mut self, context: &mut Context) -> Result<()>;
}

pub(crate) struct Decoding<K, V> {
    pub(crate) decode: Arc<Decode<K, V>>,
    pub(crate) on_error: OnError,
    pub(crate) needs_key: bool,
    pub(crate) staged: Option<Record<K, V>>,
    pub(crate) next: Inlet<K, V>,
}

impl<K, V> SourceOperator for Decoding<K, V> {
    fn stage(&mut self, partition: u32, raw: RecordRef<'_>) -> Staged {
        if self.needs_key && raw.key.is_none() {
            return Staged::Skipped(DropReason::NullKey, None);
        }
        let rejection = match (self.decode)(partition, raw) {
            Ok(record) if record.timestamp >= 0 => {
                return Staged::At(self.staged.insert(record).timestamp);
            }
            Ok(record) => {
                Rejection::bad_timestamp(format_args!("{} is before 1970", record.timestamp))
            }
            Err(rejection) => rejection,
        };
        match self.on_error {
            OnError::Fail => Staged::Failed(rejection.cause),
            OnError::Skip => Staged::Skipped(rejection.reason, Some(rejection.cause)),
        }
    }

    fn forward(&mut self, context: &mut Context) -> Result<()> {
        (self.next)(context, self.staged.take().expect("a record was staged"))
    }
}
