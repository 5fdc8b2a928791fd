//! Where a partition starts and ends.

use std::ops::Range;

use futures_util::future::try_join;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{BrokerId, ListOffsetsRequest};
use millbeck_log::{Offset, Result, TopicPartition};

use crate::cluster::Cluster;
use crate::fault::Fault;
use crate::net::{index, topic_name};
use crate::retry::retry;

const EARLIEST: i64 = -2;
const LATEST: i64 = -1;

#[derive(Clone, Copy)]
enum Isolation {
    Uncommitted = 0,
    Committed = 1,
}

/// The start and the high watermark. The last stable offset would not do: one open transaction
/// hides the committed records behind it.
pub(crate) async fn range(cluster: &Cluster, partition: &TopicPartition) -> Result<Range<Offset>> {
    let start = list(cluster, partition, EARLIEST, Isolation::Uncommitted);
    let end = list(cluster, partition, LATEST, Isolation::Uncommitted);
    let (start, end) = try_join(start, end).await?;
    Ok(start.min(end)..end)
}

/// The first offset whose record is at least this new, or else the committed end.
pub(crate) async fn at_time(
    cluster: &Cluster,
    partition: &TopicPartition,
    timestamp_ms: i64,
) -> Result<Offset> {
    // Taken first, so that no record which arrives between the two answers is passed over.
    let end = list(cluster, partition, LATEST, Isolation::Committed).await?;
    let time = if timestamp_ms < 0 {
        EARLIEST
    } else {
        timestamp_ms
    };
    let found = list(cluster, partition, time, Isolation::Uncommitted).await?;
    Ok(if found < 0 { end } else { found })
}

async fn list(
    cluster: &Cluster,
    partition: &TopicPartition,
    timestamp: i64,
    isolation: Isolation,
) -> Result<Offset> {
    let listed = retry(cluster.config.api_timeout, || async {
        let listed = ask_leader(cluster, partition, timestamp, isolation).await;
        listed.inspect_err(|_| cluster.doubt(&partition.topic))
    });
    let failed = |fault: Fault| fault.into_error(format_args!("find the offsets of {partition}"));
    listed.await.map_err(failed)
}

async fn ask_leader(
    cluster: &Cluster,
    partition: &TopicPartition,
    timestamp: i64,
    isolation: Isolation,
) -> Result<Offset, Fault> {
    let leader = cluster.leader(partition).await?;
    let asked = ListOffsetsPartition::default()
        .with_partition_index(index(partition))
        .with_current_leader_epoch(leader.epoch)
        .with_timestamp(timestamp);
    let topic = ListOffsetsTopic::default()
        .with_name(topic_name(&partition.topic))
        .with_partitions(vec![asked]);
    let request = ListOffsetsRequest::default()
        .with_replica_id(BrokerId(-1))
        .with_isolation_level(isolation as i8)
        .with_topics(vec![topic]);
    let response = cluster.pool.send(&leader.broker, &request).await?;
    let mut answers = response.topics.iter().flat_map(|topic| &topic.partitions);
    let answer = answers.next().ok_or_else(Fault::incomplete)?;
    Fault::check(answer.error_code).map(|()| answer.offset)
}
