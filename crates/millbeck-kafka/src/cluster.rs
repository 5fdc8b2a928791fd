//! Which brokers there are, and which of them leads each partition.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::try_join_all;
use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use millbeck_log::{Error, TopicPartition};
use tokio::time::{Instant, timeout};

use crate::KafkaConfig;
use crate::fault::Fault;
use crate::io::lock;
use crate::net::{Address, Api, Pool, Wire, millis, topic_name};
use crate::retry::Retry;
use crate::security::Dialer;

/// For how long a topic that another client has just made may be unknown to a broker.
pub(crate) const PROPAGATION: Duration = Duration::from_secs(2);

/// What is known of a cluster. Each method makes one attempt, and its caller retries.
pub(crate) struct Cluster {
    pub(crate) config: Arc<KafkaConfig>,
    dialer: Arc<Dialer>,
    /// For requests that are answered at once.
    pub(crate) pool: Arc<Pool>,
    known: Mutex<Known>,
    /// Held while asking, so that many who miss one topic cause one request.
    asking: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    cluster_id: Option<String>,
    brokers: BTreeMap<i32, Address>,
    /// The broker that last answered a request which any could.
    favourite: Option<Address>,
    /// The broker that last failed to answer, and is asked last.
    shunned: Option<Address>,
    /// With the time until which each is trusted.
    topics: HashMap<String, (Arc<Topic>, Instant)>,
}

#[derive(Debug)]
pub(crate) struct Topic {
    pub(crate) id: u128,
    pub(crate) replication_factor: u16,
    /// Each partition's leader, if it has one, and the leader's epoch.
    pub(crate) leaders: Vec<(Option<Address>, i32)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Leader {
    pub(crate) broker: Address,
    pub(crate) epoch: i32,
    pub(crate) topic_id: u128,
}

impl Cluster {
    pub(crate) fn new(config: KafkaConfig, dialer: Dialer) -> Self {
        let (config, dialer) = (Arc::new(config), Arc::new(dialer));
        Self {
            pool: Arc::new(Pool::new(config.clone(), dialer.clone())),
            config,
            dialer,
            known: Mutex::default(),
            asking: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn id(&self) -> Option<String> {
        lock(&self.known).cluster_id.clone()
    }

    pub(crate) fn new_pool(&self) -> Pool {
        Pool::new(self.config.clone(), self.dialer.clone())
    }

    /// The first contact.
    pub(crate) async fn meet(&self) -> Result<(), Fault> {
        let Err(fault) = self.metadata(Some(&[])).await else {
            return Ok(());
        };
        let ask_why = async {
            for broker in &self.config.bootstrap {
                if let Ok(mut wire) = Wire::open(&self.config, &self.dialer, broker).await {
                    return self.dialer.check_sasl_is_not_required(&mut wire).await;
                }
            }
            Ok(())
        };
        if matches!(fault, Fault::Unanswered(_))
            && let Ok(Err(cause @ Fault::Fatal(_))) =
                timeout(self.config.connect_timeout, ask_why).await
        {
            return Err(cause);
        }
        Err(fault)
    }

    /// The brokers that were alive at the last refresh.
    pub(crate) fn brokers(&self) -> Vec<Address> {
        lock(&self.known).brokers.values().cloned().collect()
    }

    /// Sends a request to the first broker that can be reached, the bootstrap addresses last.
    pub(crate) async fn send_to_any<R: Api>(&self, request: &R) -> Result<R::Response, Fault> {
        let candidates = lock(&self.known).candidates(&self.config.bootstrap);
        let mut reasons = Vec::new();
        for broker in candidates {
            let outcome = self.pool.send(&broker, request).await;
            match &outcome {
                Ok(_) => lock(&self.known).favourite = Some(broker),
                Err(_) => self.shun(&broker),
            }
            match outcome {
                Err(Fault::Unreachable(reason)) => reasons.push(reason),
                outcome => return outcome,
            }
        }
        Err(Fault::Unreachable(reasons.join("; ")))
    }

    /// Under KRaft any broker passes such a request on, but under ZooKeeper only one takes it.
    pub(crate) async fn send_to_controller<R: Api>(
        &self,
        request: &R,
    ) -> Result<R::Response, Fault> {
        let controller = self.metadata(Some(&[])).await?.controller_id.0;
        let broker = lock(&self.known).brokers.get(&controller).cloned();
        self.pool
            .send(&broker.ok_or(Code::NotController)?, request)
            .await
    }

    /// For lists, of which each broker has a part.
    pub(crate) async fn send_to_all<R: Api>(&self, request: &R) -> Result<Vec<R::Response>, Fault> {
        self.metadata(Some(&[])).await?;
        let brokers = self.brokers();
        try_join_all(brokers.iter().map(|broker| self.pool.send(broker, request))).await
    }

    /// Has others asked first, where any broker would do.
    pub(crate) fn shun(&self, broker: &Address) {
        lock(&self.known).shunned = Some(broker.clone());
    }

    /// How long a broker may work on a request: less than we wait, so that it can say why it failed.
    pub(crate) fn broker_timeout_ms(&self) -> i32 {
        millis(self.config.request_timeout.mul_f64(0.9))
    }

    /// Asks about the brokers and the named topics, or all topics.
    pub(crate) async fn metadata(&self, names: Option<&[&str]>) -> Result<MetadataResponse, Fault> {
        let response = self.send_to_any(&metadata_request(names)).await?;
        let mut known = lock(&self.known);
        if let Err(fault) = Fault::check(response.error_code) {
            known.brokers.clear();
            return Err(fault);
        }
        known.learn_brokers(&response)?;
        Ok(response)
    }

    /// Asks about a topic now.
    pub(crate) async fn look_up(&self, name: &str) -> Result<Option<Arc<Topic>>, Fault> {
        let response = self.metadata(Some(&[name])).await?;
        let topic = response.topics.first().ok_or_else(Fault::incomplete)?;
        let mut known = lock(&self.known);
        match Fault::check_topic(topic.error_code, name) {
            Ok(()) => {
                let topic = Arc::new(known.merge(name, topic));
                let trusted_until = Instant::now() + self.config.metadata_max_age;
                let entry = (topic.clone(), trusted_until);
                known.topics.insert(name.to_owned(), entry);
                Ok(Some(topic))
            }
            Err(Fault::Code(Code::UnknownTopicOrPartition | Code::InvalidTopicException, _)) => {
                known.topics.remove(name);
                Ok(None)
            }
            Err(fault) => Err(fault),
        }
    }

    /// A topic that should exist, as last seen.
    pub(crate) async fn topic(&self, name: &str) -> Result<Arc<Topic>, Fault> {
        if let Some(topic) = self.trusted(name) {
            return Ok(topic);
        }
        let mut retry = Retry::within(PROPAGATION);
        loop {
            let asking = self.asking.lock().await;
            if let Some(topic) = self.trusted(name) {
                return Ok(topic);
            }
            if let Some(topic) = self.look_up(name).await? {
                return Ok(topic);
            }
            drop(asking);
            let paused = retry.after(Code::UnknownTopicOrPartition.into()).await;
            paused.map_err(|_| Error::UnknownTopic(name.to_owned()))?;
        }
    }

    /// A partition's leader, as last seen. After a transient fault there, call `doubt`.
    pub(crate) async fn leader(&self, partition: &TopicPartition) -> Result<Leader, Fault> {
        let index = partition.partition as usize;
        let mut topic = self.topic(&partition.topic).await?;
        if index >= topic.leaders.len() {
            self.doubt(&partition.topic);
            topic = self.topic(&partition.topic).await?;
        }
        match topic.leaders.get(index) {
            Some((Some(broker), epoch)) => Ok(Leader {
                broker: broker.clone(),
                epoch: *epoch,
                topic_id: topic.id,
            }),
            Some((None, _)) => {
                self.doubt(&partition.topic);
                Err(Code::LeaderNotAvailable.into())
            }
            None => Err(Fault::Fatal(Error::UnknownPartition {
                partition: partition.clone(),
                partitions: topic.leaders.len() as u32,
            })),
        }
    }

    /// Fails if there is no such partition.
    pub(crate) async fn require(&self, partition: &TopicPartition) -> Result<(), Fault> {
        match self.leader(partition).await {
            Ok(_) | Err(Fault::Code(Code::LeaderNotAvailable, _)) => Ok(()),
            Err(fault) => Err(fault),
        }
    }

    /// The id that a topic had when it was last seen.
    pub(crate) fn last_id(&self, name: &str) -> Option<u128> {
        lock(&self.known)
            .topics
            .get(name)
            .map(|(topic, _)| topic.id)
    }

    /// Makes the next use of a topic ask about it again.
    pub(crate) fn doubt(&self, name: &str) {
        if let Some((_, trusted_until)) = lock(&self.known).topics.get_mut(name) {
            *trusted_until = Instant::now();
        }
    }

    fn trusted(&self, name: &str) -> Option<Arc<Topic>> {
        let known = lock(&self.known);
        let (topic, trusted_until) = known.topics.get(name)?;
        (Instant::now() < *trusted_until).then(|| topic.clone())
    }
}

impl Known {
    fn candidates(&self, bootstrap: &[Address]) -> Vec<Address> {
        let mut brokers: Vec<_> = self.brokers.values().cloned().collect();
        fastrand::shuffle(&mut brokers);
        brokers.sort_by_key(|broker| Some(broker) != self.favourite.as_ref());
        for broker in bootstrap {
            if !brokers.contains(broker) {
                brokers.push(broker.clone());
            }
        }
        brokers.sort_by_key(|broker| Some(broker) == self.shunned.as_ref());
        brokers
    }

    fn learn_brokers(&mut self, response: &MetadataResponse) -> Result<(), Fault> {
        if let Some(found) = &response.cluster_id {
            let first = self.cluster_id.get_or_insert_with(|| found.to_string());
            if first != found.as_str() {
                return Err(Fault::Fatal(Error::Refused {
                    action: format!("go on with cluster '{first}'"),
                    reason: format!("its address now leads to cluster '{found}'"),
                }));
            }
        }
        let brokers = response.brokers.iter().filter_map(|broker| {
            let address = Address::advertised(&broker.host, broker.port)?;
            Some((broker.node_id.0, address))
        });
        self.brokers = brokers.collect();
        Ok(())
    }

    /// A broker that lags behind the controller must not bring an old leader back.
    fn merge(&self, name: &str, found: &MetadataResponseTopic) -> Topic {
        let id = found.topic_id.as_u128();
        let mut leaders = match self.topics.get(name) {
            Some((earlier, _)) if earlier.id == id => earlier.leaders.clone(),
            _ => Vec::new(),
        };
        leaders.resize(leaders.len().max(found.partitions.len()), (None, -1));
        for partition in &found.partitions {
            if let Some(leader) = leaders.get_mut(partition.partition_index as usize)
                && leader.1 <= partition.leader_epoch
            {
                let broker = self.brokers.get(&partition.leader_id.0).cloned();
                *leader = (broker, partition.leader_epoch);
            }
        }
        let replicas = found.partitions.iter().map(|it| it.replica_nodes.len());
        let replication_factor = replicas.min().unwrap_or(0) as u16;
        Topic {
            id,
            replication_factor,
            leaders,
        }
    }
}

pub(crate) fn metadata_request(names: Option<&[&str]>) -> MetadataRequest {
    let topic = |name: &&str| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
    MetadataRequest::default()
        .with_topics(names.map(|names| names.iter().map(topic).collect()))
        .with_allow_auto_topic_creation(false)
}
