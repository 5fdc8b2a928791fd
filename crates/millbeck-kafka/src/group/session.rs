//! Staying in a group: heartbeats, and a rebalance whenever one is due.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{Either, select};
use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::LeaveGroupRequest;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::protocol::StrBytes;
use millbeck_log::{GroupSpec, Participant, Writer};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::LEAVE_LIMIT;
use crate::cluster::Cluster;
use crate::coordinator::Coordinator;
use crate::fault::Fault;
use crate::io::lock;
use crate::net::text;
use crate::produce::{Standing, ids};
use crate::retry::{Retry, retry};

/// A member's dealings with the group's coordinator.
pub(super) struct Session {
    pub(super) cluster: Arc<Cluster>,
    pub(super) spec: GroupSpec,
    pub(super) participant: Arc<dyn Participant>,
    pub(super) coordinator: Coordinator,
    /// Shared with the producer, whose commits so follow each new generation.
    pub(super) standing: Arc<Mutex<Standing>>,
    pub(super) rebalance_requests: watch::Receiver<()>,
    /// Whether the participant has been given an assignment in this tenure.
    pub(super) has_tenure: bool,
    /// Whether the assignment that the broker has kept for this instance id may be taken up.
    pub(super) may_resume: bool,
    /// Whether the broker has stored our member id. Until then a coordinator that takes over may
    /// know an older one, and call us fenced.
    pub(super) is_enrolled: bool,
}

impl Session {
    pub(super) fn new(
        cluster: &Arc<Cluster>,
        spec: &GroupSpec,
        participant: Arc<dyn Participant>,
        rebalance_requests: watch::Receiver<()>,
    ) -> Self {
        let standing = Standing {
            instance_id: Some(text(&instance_id(spec))),
            ..Standing::outside(&spec.group)
        };
        let pool = Arc::new(cluster.new_pool());
        Self {
            cluster: cluster.clone(),
            spec: spec.clone(),
            participant,
            coordinator: Coordinator::of_group(cluster, &pool, &spec.group),
            standing: Arc::new(Mutex::new(standing)),
            rebalance_requests,
            has_tenure: false,
            may_resume: spec.instance_id.is_some(),
            is_enrolled: false,
        }
    }

    pub(super) fn standing(&self) -> Standing {
        lock(&self.standing).clone()
    }

    pub(super) fn transactional_id(&self) -> Option<String> {
        let id = ids::of_member(&self.spec.group, &instance_id(&self.spec));
        self.spec.exactly_once.then_some(id)
    }

    /// Joins, and goes on through rebalances. Returns why the tenure cannot go on.
    pub(super) async fn keep(&mut self, writer: &Arc<dyn Writer>) -> Fault {
        loop {
            if let Err(fault) = self.rejoin(writer).await {
                return fault;
            }
            let mut requests = self.rebalance_requests.clone();
            let beating = pin!(self.beat());
            match select(beating, pin!(requests.changed())).await {
                Either::Left((Fault::Code(Code::RebalanceInProgress, _), _)) => {}
                Either::Left((fault, _)) => return fault,
                Either::Right((Ok(()), _)) => {}
                // The member is being dropped, which is no reason to disturb the others.
                Either::Right((Err(_), beating)) => return beating.await,
            }
        }
    }

    async fn rejoin(&mut self, writer: &Arc<dyn Writer>) -> Result<(), Fault> {
        let mut retry = self.patience();
        loop {
            match self.rebalance().await {
                Ok(Some(data)) => {
                    (self.has_tenure, self.may_resume) = (true, false);
                    self.participant.assigned(&data, writer);
                    return Ok(());
                }
                Ok(None) | Err(Fault::Code(Code::RebalanceInProgress, _)) => {
                    retry = self.patience();
                    retry.pause().await;
                }
                Err(fault) => retry.after(fault).await?,
            }
        }
    }

    /// Sends heartbeats until one is refused, or none has got through for too long.
    pub(super) async fn beat(&self) -> Fault {
        loop {
            sleep(self.spec.heartbeat_interval).await;
            let mut retry = self.patience();
            while let Err(fault) = self.heartbeat().await {
                if let Err(fault) = retry.after(fault).await {
                    return fault;
                }
            }
        }
    }

    /// Gives up on a silent broker while there is still time to reach its successor.
    pub(super) async fn heartbeat(&self) -> Result<(), Fault> {
        let (standing, limit) = (self.standing(), self.spec.session_timeout / 2);
        let answered = timeout(limit, standing.heartbeat(&self.coordinator)).await;
        answered.unwrap_or_else(|_| {
            self.coordinator.give_up();
            let reason = format!("its coordinator did not answer in {limit:?}");
            Err(Fault::Unanswered(reason))
        })
    }

    /// Silence for a session timeout does not prove that we were expelled, as a coordinator that
    /// takes over starts each session afresh. Commits are fenced in any case, so the tasks are kept.
    fn patience(&self) -> Retry {
        Retry::within(
            self.spec
                .session_timeout
                .max(self.cluster.config.api_timeout),
        )
    }

    /// How long the coordinator waits for members to join, and then for the leader. Ours answer at
    /// once, however busy they are. It is longer than a session so that the dead are expelled first:
    /// a static member that merely misses a rebalance is kept, with its old report.
    pub(super) fn rebalance_timeout(&self) -> Duration {
        (self.spec.session_timeout.saturating_mul(3)).max(self.cluster.config.api_timeout)
    }

    pub(super) fn forget_member_id(&mut self) {
        lock(&self.standing).member_id = StrBytes::new();
        self.is_enrolled = false;
    }

    pub(super) async fn leave(&self) {
        let standing = self.standing();
        let member = MemberIdentity::default()
            .with_member_id(standing.member_id)
            .with_group_instance_id(standing.instance_id);
        let request = LeaveGroupRequest::default()
            .with_group_id(standing.group)
            .with_members(vec![member]);
        let left = retry(LEAVE_LIMIT, || {
            self.coordinator
                .ask(&request, |it| Fault::check(it.error_code))
        });
        match left.await {
            Ok(()) | Err(Fault::Code(Code::UnknownMemberId, _)) => {}
            Err(fault) => tracing::warn!(group = self.spec.group, %fault, "cannot leave the group"),
        }
    }
}

fn instance_id(spec: &GroupSpec) -> String {
    let of_process = || format!("{:032x}", spec.process_id);
    spec.instance_id.clone().unwrap_or_else(of_process)
}
