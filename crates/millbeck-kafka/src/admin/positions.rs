//! Reading and setting a group's positions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{GroupId, OffsetFetchRequest, OffsetFetchResponse};
use millbeck_log::{Position, Result, TopicPartition};

use crate::cluster::Cluster;
use crate::coordinator::Coordinator;
use crate::fault::Fault;
use crate::net::{by_topic, index, text};
use crate::produce::{Positions, Standing, commit_positions};
use crate::retry::{Retry, retry};

/// All positions, as they are now. It waits for no transaction, as a dead one would hold it up.
pub(crate) async fn all(cluster: &Arc<Cluster>, group: &str) -> Result<Positions> {
    let coordinator = Coordinator::of_group(cluster, &cluster.pool, group);
    let request = OffsetFetchRequest::default()
        .with_group_id(GroupId(text(group)))
        .with_topics(None);
    let fetched = retry(cluster.config.api_timeout, || {
        coordinator.ask(&request, |response| {
            let mut found = BTreeMap::new();
            read(response, &mut BTreeSet::new(), &mut found).map(|()| found)
        })
    });
    fetched.await.map_err(|fault| failed(fault, group))
}

/// The positions in some partitions, each once no open transaction would move it.
pub(crate) async fn stable(
    cluster: &Arc<Cluster>,
    group: &str,
    mut wanted: BTreeSet<TopicPartition>,
) -> Result<Positions> {
    let coordinator = Coordinator::of_group(cluster, &cluster.pool, group);
    let mut retry = Retry::within(cluster.config.api_timeout);
    let mut found = BTreeMap::new();
    while !wanted.is_empty() {
        let topics = by_topic(wanted.iter().map(|it| (it, index(it))), |name, indexes| {
            let topic = OffsetFetchRequestTopic::default().with_name(name);
            topic.with_partition_indexes(indexes)
        });
        let request = OffsetFetchRequest::default()
            .with_group_id(GroupId(text(group)))
            .with_topics(Some(topics))
            .with_require_stable(true);
        let asked = coordinator.ask(&request, |answer| read(answer, &mut wanted, &mut found));
        if let Err(fault) = asked.await {
            let paused = retry.after(fault).await;
            paused.map_err(|fault| failed(fault, group))?;
        }
    }
    Ok(found)
}

/// Moves what is answered from `wanted` to `found`, and fails if anything is left.
fn read(
    response: OffsetFetchResponse,
    wanted: &mut BTreeSet<TopicPartition>,
    found: &mut Positions,
) -> Result<(), Fault> {
    Fault::check(response.error_code)?;
    let mut outcome = Ok(());
    for topic in response.topics {
        let name: Arc<str> = topic.name.as_str().into();
        for answer in topic.partitions {
            if let Err(fault) = Fault::check_topic(answer.error_code, &name) {
                outcome = Err(fault);
                continue;
            }
            let number = answer.partition_index.cast_unsigned();
            let partition = TopicPartition::new(name.clone(), number);
            wanted.remove(&partition);
            if answer.committed_offset >= 0 {
                let metadata = answer.metadata.as_deref().unwrap_or_default();
                let position = Position::from_text(answer.committed_offset, metadata);
                found.insert(partition, position);
            }
        }
    }
    outcome?;
    wanted
        .is_empty()
        .then_some(())
        .ok_or_else(Fault::incomplete)
}

fn failed(fault: Fault, group: &str) -> millbeck_log::Error {
    fault.into_error(format_args!("read the positions of group '{group}'"))
}

/// The broker takes a commit from outside a group only while the group is empty.
pub(crate) async fn set(cluster: &Arc<Cluster>, group: &str, positions: Positions) -> Result<()> {
    let coordinator = Coordinator::of_group(cluster, &cluster.pool, group);
    let standing = Standing::outside(group);
    for (partition, position) in &positions {
        position.check(partition)?;
    }
    let committed = retry(cluster.config.api_timeout, || async {
        for partition in positions.keys() {
            cluster.require(partition).await?;
        }
        commit_positions(&coordinator, &standing, &positions).await
    });
    committed.await.map_err(|fault| match fault.code() {
        Some(Code::UnknownMemberId | Code::IllegalGeneration | Code::RebalanceInProgress) => {
            super::groups::in_use(group)
        }
        _ => fault.into_error(format_args!("set the positions of group '{group}'")),
    })
}
