//! A source's record as it stood in its topic, and how it travels through a shuffle.
//!
//! It goes in a header of the repartition record, which operators never see. The header's value is a
//! version byte, the partition, offset and timestamp, and then fields that each follow their length:
//! the topic, the key, the value, and each header's name and value. All numbers are big-endian.

use bytes::{Buf, BufMut};
use millbeck_log::{Headers, Offset, RecordRef, TopicPartition};

use super::InputRecord;
use crate::codec::{take_field, value_of_part, write_field};
use crate::operators::Context;

const HEADER: &str = "__millbeck.original";
const VERSION: u8 = 1;

pub(super) struct Original<'a> {
    pub(super) partition: TopicPartition,
    offset: Offset,
    timestamp: i64,
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    headers: Headers,
}

impl InputRecord {
    /// The source's record that this one comes from, or else this one.
    pub(super) fn original(&self) -> Option<Original<'_>> {
        let raw = self.batch.last_record()?;
        let carried = self.carried(raw).and_then(Original::decode);
        Some(carried.unwrap_or_else(|| Original {
            partition: self.source.partition.clone(),
            offset: raw.offset,
            timestamp: raw.timestamp,
            key: raw.key,
            value: match self.source.is_in_parts {
                true => raw.value.map(value_of_part),
                false => raw.value,
            },
            headers: raw.headers.into(),
        }))
    }

    fn carried<'a>(&self, raw: RecordRef<'a>) -> Option<&'a [u8]> {
        let mut headers = raw.headers.iter().filter(|_| self.source.is_internal);
        headers.find(|(name, _)| *name == HEADER)?.1
    }
}

impl Context {
    /// Adds the original of the record that is being processed to headers that go through a shuffle.
    pub(crate) fn attach_original(&self, headers: &mut Headers) {
        // One that came with a source's record would be mistaken for ours.
        detach_original(headers);
        let Some(input) = &self.failures.input else {
            return;
        };
        match input.batch.last_record() {
            Some(raw) if !input.source.is_internal => {
                headers.push(HEADER, Some(&encode(&input.source.partition, raw)));
            }
            Some(raw) if let Some(carried) = input.carried(raw) => {
                headers.push(HEADER, Some(carried));
            }
            _ => {}
        }
    }
}

#[inline]
pub(crate) fn detach_original(headers: &mut Headers) {
    if !headers.is_empty() && headers.iter().any(|(name, _)| name == HEADER) {
        headers.remove(HEADER);
    }
}

fn encode(partition: &TopicPartition, raw: RecordRef<'_>) -> Vec<u8> {
    let mut out = vec![VERSION];
    out.put_u32(partition.partition);
    out.put_i64(raw.offset);
    out.put_i64(raw.timestamp);
    let headers = raw.headers.iter();
    let headers = headers.flat_map(|(name, value)| [Some(name.as_bytes()), value]);
    let fields = [Some(partition.topic.as_bytes()), raw.key, raw.value];
    for field in fields.into_iter().chain(headers) {
        write_field(&mut out, field)
            .expect("no record is larger than a batch, whose length is an i32");
    }
    out
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(take_field(bytes)??).ok()
}

impl<'a> Original<'a> {
    fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut bytes = bytes.strip_prefix(&[VERSION])?;
        let partition = bytes.try_get_u32().ok()?;
        let mut original = Self {
            offset: bytes.try_get_i64().ok()?,
            timestamp: bytes.try_get_i64().ok()?,
            partition: TopicPartition::new(take_text(&mut bytes)?, partition),
            key: take_field(&mut bytes)?,
            value: take_field(&mut bytes)?,
            headers: Headers::default(),
        };
        while !bytes.is_empty() {
            let name = take_text(&mut bytes)?;
            original.headers.push(name, take_field(&mut bytes)?);
        }
        Some(original)
    }

    pub(super) fn record(&self) -> RecordRef<'_> {
        RecordRef {
            offset: self.offset,
            timestamp: self.timestamp,
            key: self.key,
            value: self.value,
            headers: self.headers.as_raw(),
        }
    }
}
