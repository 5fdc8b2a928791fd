//! One producer's transactions, one after another.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::{InitProducerIdRequest, ProduceRequest};
use millbeck_log::{Batch, Offset, TopicPartition};

use super::Failure;
use super::delivery::{Delivery, Lane};
use super::positions::{Positions, Standing, add_positions, commit_positions};
use super::stamp::Identity;
use super::transactions::{Transactions, identity};
use crate::cluster::Cluster;
use crate::coordinator::Coordinator;
use crate::fault::Fault;
use crate::io::lock;
use crate::net::{Api, Pool};
use crate::retry::{Retry, retry};

/// An abort only spares readers a wait for the time-out, so little time is spent on it.
const ABORT_LIMIT: Duration = Duration::from_secs(2);

/// What is to land together.
#[derive(Default)]
pub(crate) struct Work {
    /// None of them is empty.
    pub(crate) batches: BTreeMap<TopicPartition, Vec<Batch>>,
    pub(crate) positions: Positions,
}

/// After a commit that fails or is cancelled, a producer can only `abort`.
pub(crate) struct Producer {
    cluster: Arc<Cluster>,
    pool: Arc<Pool>,
    identity: Identity,
    /// Without them, batches land as they are sent, and then the positions.
    transactions: Option<Transactions>,
    group: Option<Group>,
    sequences: HashMap<TopicPartition, i32>,
    /// By topic, where a broker has refused a batch for its size.
    limits_bytes: HashMap<Arc<str>, usize>,
    /// Whether a transaction is open, and its commit not yet asked for.
    can_abort: bool,
    /// Whether a request of this epoch went unanswered. It may yet arrive, and would then act on a
    /// later transaction.
    has_strays: AtomicBool,
}

struct Group {
    coordinator: Coordinator,
    standing: Arc<Mutex<Standing>>,
}

impl Producer {
    /// With a transactional id, its earlier holder is fenced, and its last transaction settled.
    pub(crate) async fn open(
        cluster: &Arc<Cluster>,
        transactional_id: Option<&str>,
        standing: Option<Arc<Mutex<Standing>>>,
    ) -> Result<Self, Failure> {
        let (pool, limit) = (Arc::new(cluster.new_pool()), cluster.config.api_timeout);
        let (identity, transactions) = match transactional_id {
            Some(id) => {
                let failed =
                    |fault| Failure::new(format_args!("use transactional id '{id}'"), fault);
                let mut transactions = Transactions::new(cluster, &pool, id);
                let is_v2 = retry(limit, || transactions.cluster_has_v2()).await;
                transactions.is_v2 = is_v2.map_err(failed)?;
                let identity = retry(limit, || transactions.take_epoch(None)).await;
                (identity.map_err(failed)?, Some(transactions))
            }
            None => {
                let request = InitProducerIdRequest::default().with_transactional_id(None);
                let attempt = || async { identity(cluster.send_to_any(&request).await?) };
                let identity = retry(limit, attempt).await;
                (
                    identity.map_err(|it| Failure::new("get a producer id", it))?,
                    None,
                )
            }
        };
        let group = standing.map(|standing| {
            let coordinator = Coordinator::of_group(cluster, &pool, &lock(&standing).group);
            Group {
                coordinator,
                standing,
            }
        });
        Ok(Self {
            cluster: cluster.clone(),
            pool,
            identity,
            transactions,
            group,
            sequences: HashMap::new(),
            limits_bytes: HashMap::new(),
            can_abort: false,
            has_strays: AtomicBool::new(false),
        })
    }

    /// Returns, for each partition written, the offset after its last record.
    pub(crate) async fn commit(
        &mut self,
        work: Work,
    ) -> Result<BTreeMap<TopicPartition, Offset>, Failure> {
        if work.batches.is_empty() && work.positions.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.begin(&work).await?;
        let is_atomic = self.transactions.is_some();
        if !is_atomic && !work.batches.is_empty() {
            // Nothing can take these batches back, so a member first asks whether it still is one.
            self.send_positions(&Positions::default()).await?;
        }
        let ends = self.deliver(work.batches).await?;
        if is_atomic || !work.positions.is_empty() {
            self.send_positions(&work.positions).await?;
        }
        self.can_abort = false;
        if let Some(transactions) = &self.transactions {
            // Only the same request may follow one that went unanswered: never an abort.
            let ended = self.persist(|| transactions.commit(self.identity)).await;
            let next = ended.map_err(|fault| {
                Failure::new("confirm a commit, which may or may not have landed", fault)
            })?;
            self.adopt(next);
        }
        Ok(ends)
    }

    /// Aborts by taking a new epoch, so that a batch which is still on its way is refused. After a
    /// plain abort, an older broker would take it, and wait for ever for its transaction to end.
    pub(crate) async fn abort(&mut self) {
        let can_abort = std::mem::take(&mut self.can_abort);
        let Some(transactions) = self.transactions.as_ref().filter(|_| can_abort) else {
            return;
        };
        let aborting = retry(ABORT_LIMIT, || transactions.take_epoch(Some(self.identity)));
        let outcome = tokio::time::timeout(ABORT_LIMIT, aborting).await;
        tracing::debug!(id = %*transactions.id, ?outcome, "asked for an abort");
    }

    async fn begin(&mut self, work: &Work) -> Result<(), Failure> {
        let failed = |fault| Failure::new("begin a transaction", fault);
        if let Some(transactions) = &self.transactions
            && self.has_strays.load(Relaxed)
        {
            let next = self.persist(|| transactions.take_epoch(Some(self.identity)));
            let next = next.await.map_err(failed)?;
            self.adopt(next);
        }
        self.can_abort = true;
        let Some(transactions) = self.transactions.as_ref().filter(|it| !it.is_v2) else {
            return Ok(());
        };
        if !work.batches.is_empty() {
            let partitions: Vec<_> = work.batches.keys().cloned().collect();
            let added = self.persist(|| async {
                // If a topic has been deleted, this finds out.
                for partition in &partitions {
                    self.cluster.require(partition).await?;
                }
                let added = transactions
                    .add_partitions(self.identity, &partitions)
                    .await;
                added.inspect_err(|fault| self.doubt_if_unknown(fault, partitions.iter()))
            });
            added.await.map_err(failed)?;
        }
        if let Some(group) = self.group.as_ref().filter(|_| !work.positions.is_empty()) {
            let name = lock(&group.standing).group.clone();
            let added = self.persist(|| transactions.add_group(self.identity, name.clone()));
            let action = format!("commit positions to group '{}'", *name);
            added.await.map_err(|fault| Failure::new(action, fault))?;
        }
        Ok(())
    }

    async fn deliver(
        &mut self,
        batches: BTreeMap<TopicPartition, Vec<Batch>>,
    ) -> Result<BTreeMap<TopicPartition, Offset>, Failure> {
        let most_bytes = self.cluster.config.max_request_bytes;
        let lanes = batches.into_iter().map(|(partition, batches)| {
            let sequence = self.sequences.get(&partition).copied().unwrap_or(0);
            let limit_bytes = *self
                .limits_bytes
                .get(&partition.topic)
                .unwrap_or(&most_bytes);
            Lane::new(partition, batches, sequence, limit_bytes)
        });
        let mut lanes = lanes.collect::<Result<Vec<_>, _>>()?;
        let transactions = self.transactions.as_ref();
        let versions = transactions.map(|it| it.versions::<ProduceRequest>(12));
        let delivery = Delivery {
            cluster: &self.cluster,
            pool: &self.pool,
            producer: self.identity,
            transactional_id: transactions.map(|it| it.id.clone()),
            versions: versions.unwrap_or(ProduceRequest::SPOKEN),
        };
        let has_strays = delivery.run(&mut lanes).await?;
        self.has_strays.fetch_or(has_strays, Relaxed);
        let mut ends = BTreeMap::new();
        for lane in lanes {
            if lane.limit_bytes < most_bytes {
                let topic = lane.partition.topic.clone();
                let known = self.limits_bytes.entry(topic).or_insert(most_bytes);
                *known = lane.limit_bytes.min(*known);
            }
            self.sequences.insert(lane.partition.clone(), lane.sequence);
            ends.extend(lane.end.map(|end| (lane.partition, end)));
        }
        Ok(ends)
    }

    async fn send_positions(&self, positions: &Positions) -> Result<(), Failure> {
        let Some(group) = &self.group else {
            return Ok(());
        };
        let mut retry = Retry::within(self.cluster.config.delivery_timeout);
        loop {
            let standing = lock(&group.standing).clone();
            let Err(fault) = self.try_positions(group, &standing, positions).await else {
                return Ok(());
            };
            self.has_strays.fetch_or(fault.is_indefinite(), Relaxed);
            self.doubt_if_unknown(&fault, positions.keys());
            let paused = match fault.code() {
                // The commit has raced a rebalance. If this member is left out of the next
                // generation, its tenure ends, and that cancels the commit.
                Some(Code::IllegalGeneration | Code::RebalanceInProgress) => {
                    retry.pause().await.then_some(()).ok_or(fault)
                }
                _ => retry.after(fault).await,
            };
            let group = &*standing.group;
            paused
                .map_err(|it| Failure::new(format!("commit positions to group '{group}'"), it))?;
        }
    }

    async fn try_positions(
        &self,
        Group { coordinator, .. }: &Group,
        standing: &Standing,
        positions: &Positions,
    ) -> Result<(), Fault> {
        for partition in positions.keys() {
            self.cluster.require(partition).await?;
        }
        match &self.transactions {
            Some(transactions) if !positions.is_empty() => {
                let transaction = (transactions, self.identity);
                add_positions(coordinator, standing, positions, transaction).await
            }
            None if !positions.is_empty() => {
                commit_positions(coordinator, standing, positions).await
            }
            // The coordinator checks nothing about a commit of no positions.
            _ if standing.is_member() => match standing.heartbeat(coordinator).await {
                Err(Fault::Code(Code::RebalanceInProgress, _)) => Ok(()),
                outcome => outcome,
            },
            _ => Ok(()),
        }
    }

    /// Repeats a request to the transaction coordinator, and notes if one goes astray.
    async fn persist<T, Attempt>(&self, attempt: impl Fn() -> Attempt) -> Result<T, Fault>
    where
        Attempt: Future<Output = Result<T, Fault>>,
    {
        let noting = || async {
            attempt().await.inspect_err(|fault| {
                self.has_strays.fetch_or(fault.is_indefinite(), Relaxed);
            })
        };
        retry(self.cluster.config.delivery_timeout, noting).await
    }

    fn doubt_if_unknown<'a>(&self, fault: &Fault, asked: impl Iterator<Item = &'a TopicPartition>) {
        if fault.code() == Some(Code::UnknownTopicOrPartition) {
            asked.for_each(|partition| self.cluster.doubt(&partition.topic));
        }
    }

    fn adopt(&mut self, next: Identity) {
        if next != self.identity {
            self.identity = next;
            self.sequences.clear();
            self.has_strays.store(false, Relaxed);
        }
    }
}
