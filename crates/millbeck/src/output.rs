//! Records on their way into a transaction.

use std::sync::Arc;

use millbeck_log::{Batch, BatchBuilder, RawHeaders, TopicPartition, partition_for_key};

use crate::codec::encode_into;
use crate::{Error, Record, Result, Topic};

/// A reader holds at least one whole batch, so batches are kept small.
const BATCH_BYTES: usize = 128 << 10;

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
    /// of partitions, or else nowhere. Returns whether it was written.
    pub(crate) fn write<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        record: &Record<K, V>,
        keyless: Option<u64>,
    ) -> Result<bool> {
        let partitions = self.partitions();
        let failed = |what, cause| Error::encode(format_args!("a {what} for {}", self.name), cause);
        let key = encode_into(&*topic.keys, &record.key, &mut self.key)
            .map_err(|cause| failed("key", cause))?;
        let partition = match (key, keyless) {
            (Some(_), _) if partitions == 1 => 0,
            (Some(key), _) => partition_for_key(topic.keys.partitioning_bytes(key), partitions),
            (None, Some(turn)) => (turn % u64::from(partitions)) as u32,
            (None, None) => return Ok(false),
        };
        let value = encode_into(&*topic.values, &record.value, &mut self.value)
            .map_err(|cause| failed("value", cause))?;
        let batch = &mut self.open[partition as usize];
        let before = batch.len_bytes();
        batch.push(record.timestamp, key, value, record.headers.as_raw())?;
        self.grown(partition, before);
        Ok(true)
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
