//! Ending the transactions that departed members have left open.
//!
//! Until it ends, such a transaction hides all later records of its partitions, and its positions
//! are in doubt. The broker would abort it only at its time-out.

use std::sync::Arc;

use futures_util::future::try_join_all;
use kafka_protocol::messages::ListTransactionsRequest;
use kafka_protocol::protocol::StrBytes;

use crate::cluster::Cluster;
use crate::fault::Fault;
use crate::produce::{fence, ids};
use crate::retry::retry;

const UNSETTLED: [&str; 4] = [
    "Ongoing",
    "PrepareCommit",
    "PrepareAbort",
    "PrepareEpochFence",
];

/// Fences each member of a group that has a transaction open and is not `present`.
///
/// One that opens a transaction after this cannot commit it, as its generation has passed.
pub(super) async fn fence_departed(
    cluster: &Arc<Cluster>,
    group: &str,
    present: &[String],
) -> Result<(), Fault> {
    let states = UNSETTLED.map(StrBytes::from_static_str).into();
    let request = ListTransactionsRequest::default().with_state_filters(states);
    let listed = retry(cluster.config.api_timeout, || async {
        let mut open = Vec::new();
        for response in cluster.send_to_all(&request).await? {
            Fault::check(response.error_code)?;
            let states = response.transaction_states.iter();
            open.extend(states.map(|state| state.transactional_id.to_string()));
        }
        Ok(open)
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
