//! Listing, counting and deleting groups.

use std::collections::BTreeSet;
use std::sync::Arc;

use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::{
    DeleteGroupsRequest, DescribeGroupsRequest, GroupId, ListGroupsRequest,
};
use millbeck_log::{Error, Result};

use crate::cluster::Cluster;
use crate::coordinator::Coordinator;
use crate::fault::Fault;
use crate::net::text;
use crate::produce::{self, ids};
use crate::retry::retry;

pub(crate) async fn names(cluster: &Cluster) -> Result<Vec<String>> {
    let listed = retry(cluster.config.api_timeout, || async {
        let mut names = BTreeSet::new();
        for response in cluster.send_to_all(&ListGroupsRequest::default()).await? {
            Fault::check(response.error_code)?;
            names.extend(response.groups.iter().map(|it| it.group_id.to_string()));
        }
        Ok(names.into_iter().collect())
    });
    listed.await.map_err(|it| it.into_error("list the groups"))
}

pub(crate) async fn member_count(cluster: &Arc<Cluster>, group: &str) -> Result<usize> {
    let coordinator = Coordinator::of_group(cluster, &cluster.pool, group);
    let request = DescribeGroupsRequest::default().with_groups(vec![GroupId(text(group))]);
    let counted = retry(cluster.config.api_timeout, || {
        coordinator.ask(&request, |response| {
            let described = response.groups.first().ok_or_else(Fault::incomplete)?;
            Fault::check(described.error_code).map(|()| described.members.len())
        })
    });
    let failed = |fault: Fault| fault.into_error(format_args!("describe group '{group}'"));
    counted.await.map_err(failed)
}

/// A broker deletes no group that has members. The group's writer is no member, and is fenced.
pub(crate) async fn delete(cluster: &Arc<Cluster>, group: &str) -> Result<()> {
    let failed = |fault: Fault| fault.into_error(format_args!("delete group '{group}'"));
    match produce::fence(cluster, &ids::of_writer(group)).await {
        // Who may not use transactions has not opened such a writer.
        Err(Fault::Code(Code::TransactionalIdAuthorizationFailed, _)) => {}
        outcome => outcome.map_err(failed)?,
    }
    let coordinator = Coordinator::of_group(cluster, &cluster.pool, group);
    let request = DeleteGroupsRequest::default().with_groups_names(vec![GroupId(text(group))]);
    let deleted = retry(cluster.config.api_timeout, || {
        coordinator.ask(&request, |response| {
            let result = response.results.first().ok_or_else(Fault::incomplete)?;
            Fault::check(result.error_code)
        })
    });
    match deleted.await {
        Err(Fault::Code(Code::GroupIdNotFound, _)) => Ok(()),
        Err(Fault::Code(Code::NonEmptyGroup, _)) => Err(in_use(group)),
        outcome => outcome.map_err(failed),
    }
}

pub(super) fn in_use(group: &str) -> Error {
    let group = group.to_owned();
    Error::GroupInUse { group }
}
