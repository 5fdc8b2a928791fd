//! Keeping late records in a topic.

use millbeck_log::{Headers, RecordRef};

use super::InputRecord;
use crate::codec::encode_into;
use crate::operators::Context;
use crate::{Data, DataCodec, DropReason, Error, Result};

/// Gives a value's bytes, for the rare record that needs them.
pub(crate) type EncodeValue<'a> = &'a dyn Fn() -> Result<Option<Vec<u8>>>;

pub(crate) fn encode_value<V: Data>(value: &V) -> Result<Option<Vec<u8>>> {
    let mut buffer = Vec::new();
    let encoded = encode_into(&DataCodec::<V>::default(), value, &mut buffer);
    let is_present = encoded
        .map_err(|cause| Error::encode("a late record's value", cause))?
        .is_some();
    Ok(is_present.then_some(buffer))
}

/// A late record as it reached its operator. It is what is kept if there is no input record.
pub(crate) struct Late<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) value: EncodeValue<'a>,
    pub(crate) timestamp: i64,
    pub(crate) headers: &'a Headers,
}

impl Context {
    /// Counts a record as late, and writes it to the late topic if there is one.
    #[cold]
    pub(crate) fn drop_late(&mut self, late: Option<Late<'_>>) -> Result<()> {
        self.tally.count_drop(DropReason::Late);
        let Some(topic) = self.failures.policies.late_topic.clone() else {
            return Ok(());
        };
        let input = self.failures.input.clone();
        let original = input.as_ref().and_then(InputRecord::original);
        let value = match (&original, &late) {
            (None, Some(late)) => (late.value)()?,
            _ => None,
        };
        let record = match &original {
            Some(original) => original.record(),
            None => RecordRef {
                offset: -1,
                timestamp: late.as_ref().map_or(-1, |late| late.timestamp),
                key: late.as_ref().map(|late| late.key),
                value: value.as_deref(),
                headers: late
                    .as_ref()
                    .map(|late| late.headers.as_raw())
                    .unwrap_or_default(),
            },
        };
        let from = original.as_ref().map(|original| &original.partition);
        let mut headers = Headers::from(record.headers);
        let mut push = |name: &str, text: Option<&str>| {
            headers.push(&format!("__millbeck.late.{name}"), text.map(str::as_bytes));
        };
        let running = self.failures.running.as_ref();
        push("operator", running.map(|guard| guard.operator.as_str()));
        push("topic", from.map(|from| &*from.topic));
        let partition = from.map_or(self.partition, |from| from.partition);
        push("partition", Some(&partition.to_string()));
        push("offset", Some(&record.offset.to_string()));
        let kept = RecordRef {
            // A negative time would fail whoever reads the topic.
            timestamp: match record.timestamp {
                ..0 => self.wall_clock_ms(),
                timestamp => timestamp,
            },
            headers: headers.as_raw(),
            ..record
        };
        let writer = self.writer_for(&topic)?;
        self.writers[writer].write_copy(kept, self.partition)
    }
}
