//! `DISTINCT` over a stream with no windows. A value never leaves, so it is written only once.

use std::sync::Arc;

use millbeck::{BoxError, Data, FixedKey, KeyValueStore, Processor, ProcessorContext, Record};

use super::{begin_key, calls, end_key, set_flag, value_of};
use crate::build::data::{Key, Values};
use crate::plan::steps::{Aggregation, Members};

pub(super) struct FirstSightings {
    step: Arc<Aggregation>,
    /// The numbers of calls that differ only in their filter or function. They share a row for each
    /// value, under the first one's number, with a bit for each that has had it.
    sets: Vec<Vec<u32>>,
    seen: KeyValueStore<Vec<u8>, i64>,
    key: Vec<u8>,
}

impl FirstSightings {
    pub(super) fn new(step: &Arc<Aggregation>, seen: KeyValueStore<Vec<u8>, i64>) -> Self {
        let mut sets: Vec<(&Members, Vec<u32>)> = Vec::new();
        for (number, _, members) in calls(step) {
            let mut alike = sets.iter_mut().filter(|(other, _)| *other == members);
            match alike.find(|(_, set)| set.len() < i64::BITS as usize) {
                Some((_, set)) => set.push(number),
                None => sets.push((members, vec![number])),
            }
        }
        Self {
            step: Arc::clone(step),
            sets: sets.into_iter().map(|(_, set)| set).collect(),
            seen,
            key: Vec::new(),
        }
    }
}

impl Processor<FixedKey<Key>, Values> for FirstSightings {
    type Key = FixedKey<Key>;
    type Value = Values;

    fn process(
        &mut self,
        mut record: Record<Self::Key, Values>,
        context: &mut ProcessorContext<'_, Self::Key, Values>,
    ) -> Result<(), BoxError> {
        let Values(arguments) = &mut record.value;
        // The aggregate drops a record with a null key, and counts it.
        for set in self.sets.iter().filter(|_| !record.key.is_null()) {
            let mut bits: Option<(i64, i64)> = None;
            for (bit, number) in set.iter().enumerate() {
                let call = &self.step.calls[*number as usize];
                let Some(value) = value_of(call, arguments) else {
                    continue;
                };
                let (before, after) = match bits {
                    Some(bits) => bits,
                    None => {
                        begin_key(&mut self.key, &*record.key, set[0])?;
                        end_key(&mut self.key, value, false);
                        let before = self.seen.value(&self.key)?.unwrap_or(0);
                        (before, before)
                    }
                };
                set_flag(call, arguments, before & 1 << bit == 0);
                bits = Some((before, after | 1 << bit));
            }
            if let Some((_, after)) = bits.filter(|(before, after)| before != after) {
                self.seen.put(&self.key, after)?;
            }
        }
        context.forward(record);
        Ok(())
    }
}
