//! Reporting on one partition of a store.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use metrics::{Label, counter, gauge};
use millbeck_log::Offset;
use millbeck_state::Durable;

use super::Monitor;

pub(crate) type RestoreListener = dyn Fn(&Restore) + Send + Sync;

/// How far one partition of a store has been brought up to date from its changelog.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restore {
    /// Why the [listener](crate::Settings::on_restore) is called.
    pub stage: RestoreStage,
    /// The store's name.
    pub store: String,
    /// Its partition.
    pub partition: u32,
    /// The changelog's offsets that are yet to be replayed. Compaction leaves fewer records than that.
    /// A global store has one partition, and these are sums over those of its topic.
    pub remaining: Range<Offset>,
    /// How many records have been replayed so far.
    pub records: u64,
}

/// The steps of a [`Restore`]. The start and the end are told even if there is nothing to replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RestoreStage {
    /// The store has been opened at its last checkpoint.
    Start,
    /// Some records have been replayed.
    Progress,
    /// The store is up to date.
    End,
}

pub(crate) struct StoreMeter {
    monitor: Arc<Monitor>,
    /// Its place in [`Metrics::stores`](super::Metrics::stores).
    key: (String, u32),
    labels: Vec<Label>,
    records_restored: u64,
    restore_began: Instant,
}

impl StoreMeter {
    pub(crate) fn new(monitor: &Arc<Monitor>, store: String, partition: u32) -> Self {
        Self {
            monitor: monitor.clone(),
            labels: monitor.labels(&[("store", &store), ("partition", &partition)]),
            key: (store, partition),
            records_restored: 0,
            restore_began: Instant::now(),
        }
    }

    /// Tells of a step in restoring, in which this many records were replayed.
    pub(crate) fn restoring(
        &mut self,
        stage: RestoreStage,
        records: u64,
        remaining: Range<Offset>,
    ) {
        if stage == RestoreStage::Start {
            (self.records_restored, self.restore_began) = (0, Instant::now());
        }
        self.records_restored += records;
        {
            let mut metrics = self.monitor.metrics();
            let figures = metrics.stores.entry(self.key.clone()).or_default();
            self.add(
                "millbeck_store_restored_records_total",
                &mut figures.records_restored,
                records,
            );
            let offsets = (remaining.end - remaining.start).max(0).unsigned_abs();
            self.set(
                "millbeck_store_restore_remaining_records",
                &mut figures.restore_remaining,
                offsets,
            );
            let seconds = self.restore_began.elapsed().as_secs_f64().max(1e-6);
            self.set(
                "millbeck_store_restore_records_per_second",
                &mut figures.restore_rate,
                (self.records_restored as f64 / seconds) as u64,
            );
        }
        if let Some(listener) = &self.monitor.restore_listener {
            let (store, partition) = self.key.clone();
            let restore = Restore {
                stage,
                store,
                partition,
                remaining,
                records: self.records_restored,
            };
            listener.notify(|listener| listener(&restore));
        }
    }

    /// Tells of a turn at restoring: how many records a fetch brought, if it did, and whether that was all.
    pub(crate) fn replayed(
        &mut self,
        store: &mut dyn Durable,
        records: Option<u64>,
        remaining: Range<Offset>,
        finished: bool,
    ) {
        if let Some(records) = records {
            self.restoring(RestoreStage::Progress, records, remaining.clone());
        }
        if finished {
            self.measure(store);
            self.restoring(RestoreStage::End, 0, remaining);
        }
    }

    pub(crate) fn measure(&self, store: &mut dyn Durable) {
        let (stats, cache_bytes) = (store.take_stats(), store.memory_bytes() as u64);
        let mut metrics = self.monitor.metrics();
        let figures = metrics.stores.entry(self.key.clone()).or_default();
        self.set("millbeck_store_keys", &mut figures.keys, stats.keys);
        self.set(
            "millbeck_store_cache_bytes",
            &mut figures.cache_bytes,
            cache_bytes,
        );
        self.set(
            "millbeck_store_disk_bytes",
            &mut figures.disk_bytes,
            stats.disk_bytes,
        );
        self.add(
            "millbeck_store_cache_hits_total",
            &mut figures.cache_hits,
            stats.cache_hits,
        );
        self.add(
            "millbeck_store_cache_misses_total",
            &mut figures.cache_misses,
            stats.cache_misses,
        );
        self.add(
            "millbeck_store_read_bytes_total",
            &mut figures.bytes_read,
            stats.bytes_read,
        );
        self.add(
            "millbeck_store_written_bytes_total",
            &mut figures.bytes_written,
            stats.bytes_written,
        );
    }

    fn add(&self, name: &'static str, figure: &mut u64, more: u64) {
        *figure += more;
        counter!(name, self.labels.iter()).increment(more);
    }

    fn set(&self, name: &'static str, figure: &mut u64, value: u64) {
        *figure = value;
        gauge!(name, self.labels.iter()).set(value as f64);
    }
}
