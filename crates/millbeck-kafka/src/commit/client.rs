//! What a log's writers share with the rest of it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use millbeck_log::{Result, TopicPartition};
use tokio::time::Instant;

use super::trimmer::Trimmer;
use crate::admin::positions;
use crate::cluster::Cluster;
use crate::fetch::Fetcher;
use crate::io::lock;
use crate::produce::Positions;

/// A commit is acknowledged once it is decided, and shows once its markers are written. That takes
/// milliseconds, and less than this even if a broker fails meanwhile.
const MARKERS_LIMIT: Duration = Duration::from_secs(30);

/// The cluster, and what this process has lately done to it.
pub(crate) struct Client {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) fetcher: Fetcher,
    pub(crate) trimmer: Arc<Trimmer>,
    /// When each group's positions were last committed from here.
    moved: Mutex<HashMap<String, HashMap<TopicPartition, Instant>>>,
}

impl Client {
    pub(crate) fn new(cluster: Arc<Cluster>) -> Self {
        Self {
            fetcher: Fetcher::new(cluster.clone()),
            trimmer: Arc::new(Trimmer::new(cluster.clone())),
            cluster,
            moved: Mutex::default(),
        }
    }

    pub(super) fn note_moved(&self, group: &str, partitions: Vec<TopicPartition>) {
        let now = Instant::now();
        let mut moved = lock(&self.moved);
        let moved = moved.entry(group.to_owned()).or_default();
        moved.extend(partitions.into_iter().map(|partition| (partition, now)));
    }

    /// A group's positions, with every commit that was acknowledged here.
    pub(crate) async fn positions(&self, group: &str) -> Result<Positions> {
        positions::stable(&self.cluster, group, self.lately_moved(group)).await?;
        positions::all(&self.cluster, group).await
    }

    fn lately_moved(&self, group: &str) -> BTreeSet<TopicPartition> {
        let mut all = lock(&self.moved);
        all.retain(|_, moved| {
            moved.retain(|_, at| at.elapsed() < MARKERS_LIMIT);
            !moved.is_empty()
        });
        let moved = all.get(group).into_iter();
        moved.flat_map(HashMap::keys).cloned().collect()
    }
}
