//! Ending the transactions that departed members have left open.
//!
//! Until it ends, such a transaction hides all later records of its partitions, and its positions
//! are in doubt. The broker would abort it only at its time-out.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use kafka_protocol::messages::ListTransactionsRequest;
use kafka_protocol::protocol::StrBytes;
use tokio::time::{Instant, timeout, timeout_at};

use crate::cluster::Cluster;
use crate::fault::Fault;
use crate::net::Address;
use crate::produce::{fence, ids};
use crate::retry::retry;

/// The longest that a rebalance waits for this.
const LIMIT: Duration = Duration::from_secs(1);

const UNSETTLED: [&str; 4] = [
    "Ongoing",
    "PrepareCommit",
    "PrepareAbort",
    "PrepareEpochFence",
];

/// Fences each member of a group that has a transaction open and is not `present`.
///
/// One that opens a transaction after this cannot commit it, as its generation has passed. Nor can one
/// that this misses, so a failure only delays its tasks, and must not hold up the whole group.
pub(super) async fn fence_departed(cluster: &Arc<Cluster>, group: &str, present: &[String]) {
    let deadline = Instant::now() + LIMIT;
    // Without news, the brokers that are known will do.
    let refreshed = timeout(LIMIT / 4, cluster.metadata(Some(&[]))).await;
    if !matches!(refreshed, Ok(Ok(_))) {
        tracing::debug!(group, "cannot refresh the list of brokers");
    }
    let fencing = cluster.brokers().into_iter().map(|broker| async move {
        let fenced = timeout_at(deadline, fence_listed(cluster, &broker, group, present)).await;
        let silence = |_| Err(Fault::Unanswered(format!("no answer in {LIMIT:?}")));
        if let Err(fault) = fenced.unwrap_or_else(silence) {
            tracing::warn!(group, %broker, %fault, "departed members' transactions may be left to time out");
        }
    });
    join_all(fencing).await;
}

/// Each broker lists only the transactions that it coordinates.
async fn fence_listed(
    cluster: &Arc<Cluster>,
    broker: &Address,
    group: &str,
    present: &[String],
) -> Result<(), Fault> {
    let states = UNSETTLED.map(StrBytes::from_static_str).into();
    let request = ListTransactionsRequest::default().with_state_filters(states);
    let listed = retry(LIMIT, || async {
        let response = cluster.pool.send(broker, &request).await?;
        Fault::check(response.error_code)?;
        let states = response.transaction_states.iter();
        Ok(Vec::from_iter(
            states.map(|it| it.transactional_id.to_string()),
        ))
    });
    let mut departed = listed.await?;
    departed.retain(|id| ids::is_of_a_member(group, id) && !present.contains(id));
    let fencing = departed.iter().map(|id| {
        tracing::info!(
            group,
            id,
            "ending the transaction of a member that has gone"
        );
        fence(cluster, id)
    });
    try_join_all(fencing).await.map(drop)
}
