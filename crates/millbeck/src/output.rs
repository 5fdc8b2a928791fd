//! Records on their way into a transaction.

use std::sync::Arc;

use millbeck_log::{Batch, BatchBuilder, RawHeaders, RecordRef, TopicPartition, partition_for_key};

use crate::codec::encode_into;
use crate::{Codec, Error, Record, Result, Topic};

/// A reader holds at least one whole batch, so batches are kept small.
const BATCH_BYTES: usize = 128 << 10;

#[inline]
fn encode<'a, T: 'static>(
    codec: &dyn Codec<T>,
    value: &T,
    buffer: &'a mut Vec<u8>,
    (part, topic): (&str, &str),
) -> Result<Option<&'a [u8]>> {
    encode_into(codec, value, buffer)
        .map_err(|cause| Error::encode(format_args!("a {part} for {topic}"), cause))
}

/// A batch refuses only a record that is too large, which is no fault of the log.
#[cold]
fn refused(cause: millbeck_log::Error) -> Error {
    Error::Undeliverable(cause.to_string())
}

/// The batches being built for each partition of one topic.
pub(crate) struct TopicWriter {
    pub(crate) name: Arc<str>,
    open: Vec<BatchBuilder>,
    full: Vec<(TopicPartition, Batch)>,
    pending_bytes: usize,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl TopicWriter {
    pub(crate) fn new(name: Arc<str>, partitions: u32) -> Self {
        let open = (0..partitions).map(|_| BatchBuilder::new()).collect();
        Self {
            name,
            open,
            full: Vec::new(),
            pending_bytes: 0,
            key: Vec::new(),
            value: Vec::new(),
        }
    }

    pub(crate) fn partitions(&self) -> u32 {
        self.open.len() as u32
    }

    pub(crate) fn pending_bytes(&self) -> usize {
        self.pending_bytes
    }

    /// Writes a record where its key belongs. One without a key goes to `keyless`, modulo the number
    /// of partitions, or else nowhere. Returns its partition.
    pub(crate) fn write<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        record: &Record<K, V>,
        keyless: Option<u64>,
    ) -> Result<Option<u32>> {
        let partitions = self.partitions();
        let key = encode(
            &*topic.keys,
            &record.key,
            &mut self.key,
            ("key", &self.name),
        )?;
        let partition = match (key, keyless) {
            (Some(_), _) if partitions == 1 => 0,
            (Some(key), _) => partition_for_key(topic.keys.partitioning_bytes(key), partitions),
            (None, Some(turn)) => (turn % u64::from(partitions)) as u32,
            (None, None) => return Ok(None),
        };
        let value = encode(
            &*topic.values,
            &record.value,
            &mut self.value,
            ("value", &self.name),
        )?;
        let batch = &mut self.open[partition as usize];
        let before = batch.len_bytes();
        batch
            .push(record.timestamp, key, value, record.headers.as_raw())
            .map_err(refused)?;
        self.grown(partition, before);
        Ok(Some(partition))
    }

    /// Writes a record to all of these partitions, or to none. Returns how many that was.
    pub(crate) fn write_to<K: 'static, V: 'static>(
        &mut self,
        partitions: &[u32],
        topic: &Topic<K, V>,
        record: &Record<K, V>,
        keeps_keyless: bool,
    ) -> Result<u64> {
        let (name, count) = (&self.name, self.partitions());
        if let Some(missing) = partitions.iter().find(|&&partition| partition >= count) {
            return Err(Error::Undeliverable(format!(
                "`{name}` has {count} partitions, so none is number {missing}"
            )));
        }
        let has_key = encode(&*topic.keys, &record.key, &mut self.key, ("key", name))?.is_some();
        if !has_key && !keeps_keyless {
            return Ok(0);
        }
        let has_value = encode(
            &*topic.values,
            &record.value,
            &mut self.value,
            ("value", name),
        )?
        .is_some();
        for &partition in partitions {
            let (key, value) = (
                has_key.then_some(&*self.key),
                has_value.then_some(&*self.value),
            );
            let batch = &mut self.open[partition as usize];
            let before = batch.len_bytes();
            batch
                .push(record.timestamp, key, value, record.headers.as_raw())
                .map_err(refused)?;
            self.grown(partition, before);
        }
        Ok(partitions.len() as u64)
    }

    /// Writes a record that is already bytes, as [`write`](Self::write) would.
    pub(crate) fn write_copy(&mut self, record: RecordRef<'_>, keyless: u32) -> Result<()> {
        let partitions = self.partitions();
        let partition = record.key.map_or(keyless % partitions, |key| {
            partition_for_key(key, partitions)
        });
        let batch = &mut self.open[partition as usize];
        let before = batch.len_bytes();
        batch.push(record.timestamp, record.key, record.value, record.headers)?;
        self.grown(partition, before);
        Ok(())
    }

    pub(crate) fn write_raw(
        &mut self,
        partition: u32,
        timestamp: i64,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<()> {
        let batch = &mut self.open[partition as usize];
        let before = batch.len_bytes();
        batch.push(timestamp, Some(key), value, RawHeaders::NONE)?;
        self.grown(partition, before);
        Ok(())
    }

    #[inline]
    fn grown(&mut self, partition: u32, from_bytes: usize) {
        let batch = &mut self.open[partition as usize];
        self.pending_bytes += batch.len_bytes() - from_bytes;
        if batch.len_bytes() >= BATCH_BYTES {
            self.full.push((
                TopicPartition::new(self.name.clone(), partition),
                batch.finish(),
            ));
        }
    }

    pub(crate) fn drain_into(&mut self, batches: &mut Vec<(TopicPartition, Batch)>) {
        if std::mem::take(&mut self.pending_bytes) == 0 {
            return;
        }
        batches.append(&mut self.full);
        for (partition, batch) in (0..)
            .zip(&mut self.open)
            .filter(|(_, batch)| !batch.is_empty())
        {
            batches.push((
                TopicPartition::new(self.name.clone(), partition),
                batch.finish(),
            ));
        }
    }
}
