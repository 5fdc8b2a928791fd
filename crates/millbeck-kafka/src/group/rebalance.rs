//! One rebalance: join, assign if we lead, and sync.

use std::pin::pin;

use bytes::Bytes;
use futures_util::future::{Either, select};
use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse, SyncGroupRequest};
use kafka_protocol::protocol::StrBytes;
use millbeck_log::Error;

use super::envelope;
use super::session::Session;
use super::successor::fence_departed;
use crate::fault::Fault;
use crate::io::{lock, random};
use crate::net::{Api, millis};
use crate::produce::ids;

const PROTOCOL_TYPE: StrBytes = StrBytes::from_static_str("consumer");
/// The broker keeps members with no name in common apart, and so keeps Java applications out.
const PROTOCOL_NAME: StrBytes = StrBytes::from_static_str("millbeck");

impl Session {
    /// Returns this member's assignment, or `None` if it has to join again for one.
    pub(super) async fn rebalance(&mut self) -> Result<Option<Bytes>, Fault> {
        // The broker starts no rebalance for a report that it has seen, and the ticket makes it new.
        let ticket = random();
        let joined = self.join(ticket).await?;
        let is_leader = joined.leader == joined.member_id && !joined.skip_assignment;
        let assignments = match is_leader {
            true => self.lead(&joined.members).await?,
            false => Vec::new(),
        };
        let assignment = envelope::open_assignment(self.sync(assignments).await?);
        self.is_enrolled = true;
        // With another ticket, it was made for the last process that had this instance id.
        let assignment = assignment.filter(|it| it.ticket == ticket || self.may_resume);
        Ok(assignment.map(|assignment| assignment.data))
    }

    async fn join(&mut self, ticket: u64) -> Result<JoinGroupResponse, Fault> {
        self.rebalance_requests.mark_unchanged();
        let protocol = JoinGroupRequestProtocol::default()
            .with_name(PROTOCOL_NAME)
            .with_metadata(envelope::seal_report(ticket, &self.participant.report())?);
        let (before, held) = (self.standing(), self.rebalance_timeout());
        let request = JoinGroupRequest::default()
            .with_group_id(before.group)
            .with_session_timeout_ms(millis(self.spec.session_timeout))
            .with_rebalance_timeout_ms(millis(held))
            .with_member_id(before.member_id)
            .with_group_instance_id(before.instance_id)
            .with_protocol_type(PROTOCOL_TYPE)
            .with_protocols(vec![protocol]);
        let read = |joined: JoinGroupResponse| Fault::check(joined.error_code).map(|()| joined);
        let versions = JoinGroupRequest::SPOKEN;
        let joined = self
            .coordinator
            .ask_with(&request, versions, held, read)
            .await?;
        // A generation that we never heard of may have given our tasks to another.
        if self.has_tenure && joined.generation_id > before.generation.saturating_add(1) {
            return Err(Code::IllegalGeneration.into());
        }
        let mut standing = lock(&self.standing);
        standing.generation = joined.generation_id;
        standing.member_id = joined.member_id.clone();
        Ok(joined)
    }

    async fn lead(
        &self,
        members: &[JoinGroupResponseMember],
    ) -> Result<Vec<SyncGroupRequestAssignment>, Fault> {
        let group = &self.spec.group;
        if self.spec.exactly_once {
            let instances = members
                .iter()
                .filter_map(|it| it.group_instance_id.as_ref());
            let present: Vec<_> = instances.map(|id| ids::of_member(group, id)).collect();
            let fencing = pin!(fence_departed(&self.cluster, group, &present));
            if let Either::Right((fault, _)) = select(fencing, pin!(self.beat())).await {
                return Err(fault);
            }
        }
        let (mut tickets, mut reports) = (Vec::new(), Vec::new());
        for member in members {
            let report = envelope::open_report(member.metadata.clone());
            let report = report.ok_or_else(|| Error::Refused {
                action: format!("lead group '{group}'"),
                reason: format!("the report of member '{}' cannot be read", member.member_id),
            })?;
            tickets.push(report.ticket);
            reports.push(report.data.into());
        }
        let assignments = self.participant.assign(&reports).into_iter().zip(tickets);
        let addressed = assignments
            .zip(members)
            .map(|((assignment, ticket), member)| {
                Ok(SyncGroupRequestAssignment::default()
                    .with_member_id(member.member_id.clone())
                    .with_assignment(envelope::seal_assignment(ticket, assignment)?))
            });
        addressed.collect()
    }

    async fn sync(&self, assignments: Vec<SyncGroupRequestAssignment>) -> Result<Bytes, Fault> {
        let standing = self.standing();
        let request = SyncGroupRequest::default()
            .with_group_id(standing.group)
            .with_generation_id(standing.generation)
            .with_member_id(standing.member_id)
            .with_group_instance_id(standing.instance_id)
            .with_protocol_type(Some(PROTOCOL_TYPE))
            .with_protocol_name(Some(PROTOCOL_NAME))
            .with_assignments(assignments);
        let (versions, held) = (SyncGroupRequest::SPOKEN, self.rebalance_timeout());
        let asked = self
            .coordinator
            .ask_with(&request, versions, held, |synced| {
                Fault::check(synced.error_code).map(|()| synced.assignment)
            });
        asked.await
    }
}
