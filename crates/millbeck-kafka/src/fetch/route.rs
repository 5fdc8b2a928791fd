//! A task for each reader, which finds its leader and decides what each fault means.

use std::time::Duration;

use kafka_protocol::ResponseError as Code;
use millbeck_log::{Error, Result};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::slot::Route;
use super::table::{Key, Lane};
use super::{Fetcher, lane};
use crate::admin;
use crate::fault::Fault;
use crate::io::lock;
use crate::retry::Backoff;

const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// A run of faults with no answer between them.
struct Outage {
    began: Instant,
    warnings: u32,
    backoff: Backoff,
}

/// Ends when the reader is dropped, or has failed for good.
pub(super) async fn follow(fetcher: Fetcher, key: Key) {
    if let Err(error) = try_follow(&fetcher, &key).await {
        fetcher.change(|table| table.fail(&key, error));
    }
}

async fn try_follow(fetcher: &Fetcher, key: &Key) -> Result<()> {
    let (cluster, partition) = (&fetcher.cluster, &key.0);
    let mut outage = Outage::new();
    while let Some((fault, had_worked)) = next_fault(fetcher, key).await {
        let progress = lock(&fetcher.table)
            .find(key)
            .map(|slot| (slot.offset, slot.topic_id));
        let Some((offset, topic_id)) = progress else {
            break;
        };
        if had_worked {
            outage = Outage::new();
        }
        cluster.doubt(&partition.topic);
        let is_passing = match fault.code() {
            // The fault does not say what is there, and a new leader may only be behind.
            Some(Code::OffsetOutOfRange) => {
                match admin::offsets::range(cluster, partition).await? {
                    available if (available.start..=available.end).contains(&offset) => true,
                    available => {
                        let partition = partition.clone();
                        return Err(Error::OffsetOutOfRange {
                            partition,
                            offset,
                            available,
                        });
                    }
                }
            }
            Some(Code::UnknownServerError | Code::Unknown(_)) => true,
            _ => fault.is_transient(),
        };
        // A running application outlasts an outage. One that has yet to start should hear of it.
        let waited = outage.began.elapsed();
        if !is_passing || topic_id.is_none() && waited >= cluster.config.api_timeout {
            return Err(fault.into_error(format_args!("read {partition}")));
        }
        if waited >= WARNING_INTERVAL * (outage.warnings + 1) {
            outage.warnings += 1;
            tracing::warn!(
                "cannot read {partition} for {} s now: {fault}",
                waited.as_secs()
            );
        }
        outage.backoff.pause().await;
    }
    Ok(())
}

/// Has the reader served by its leader for as long as that works. `None` if the reader is dropped.
async fn next_fault(fetcher: &Fetcher, key: &Key) -> Option<(Fault, bool)> {
    let leader = match fetcher.cluster.leader(&key.0).await {
        Ok(leader) => leader,
        Err(fault) => return Some((fault, false)),
    };
    let first_id = lock(&fetcher.table).find(key)?.topic_id;
    if first_id.is_some_and(|id| id != 0 && id != leader.topic_id) {
        return Some((Error::UnknownTopic(key.0.topic.to_string()).into(), false));
    }
    let (broker, (ended, fault)) = (leader.broker.clone(), oneshot::channel());
    let bells = lock(&fetcher.table).route(key, Route { leader, ended });
    for (lane, bell) in [Lane::Main, Lane::Spare]
        .into_iter()
        .zip(bells.into_iter().flatten())
    {
        tokio::spawn(lane::run(fetcher.clone(), broker.clone(), lane, bell));
    }
    fault.await.ok()
}

impl Outage {
    fn new() -> Self {
        Self {
            began: Instant::now(),
            warnings: 0,
            backoff: Backoff::new(),
        }
    }
}
