//! What the servers of one service need of each other.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use millbeck::log::{Log, TopicSpec};
use millbeck::{Producer, Record, Topic};
use millbeck_formats::Row;
use serde::{Deserialize, Serialize};

use super::{Change, Result, Service};
use crate::SqlError;
use crate::engine::session::parse_stored;
use crate::engine::tail::Tail;
use crate::engine::topics;
use crate::syntax::Aliases;

pub(super) const TOPIC_PREFIX: &str = "_millbeck-cluster-";
/// The key of the secret's record, which ends with the version of its form.
const SECRET_KEY: &str = "secret/1";

/// How a server takes part in a cluster.
pub struct Cluster {
    /// What other servers are to give their [`Peers`] to reach this one.
    pub address: String,
    /// The means to reach them.
    pub peers: Arc<dyn Peers>,
    /// Random text. That of the first server to start becomes the [secret](Service::cluster_secret).
    pub proposed_secret: String,
}

/// Carries pull queries to other servers.
pub trait Peers: Send + Sync {
    /// The rows that [`Service::answer_forwarded`] gives there.
    fn pull(
        &self,
        server: &str,
        secret: &str,
        request: &Forwarded,
    ) -> io::Result<Box<dyn Iterator<Item = io::Result<Row>>>>;
}

/// A pull query, for one partition.
#[derive(Debug, Serialize, Deserialize)]
pub struct Forwarded {
    pub(super) sql: String,
    pub(super) settings: BTreeMap<String, String>,
    pub(super) partition: u32,
}

pub(super) struct Membership {
    cluster: Cluster,
    topic: String,
    secret: String,
}

impl Membership {
    /// The secret is a topic's first record. Whoever can read that can read the tables' topics too.
    pub(super) fn join(cluster: Cluster, log: &Arc<dyn Log>, service: &str) -> Result<Self> {
        let topic = format!("{TOPIC_PREFIX}{service}");
        topics::create_if_missing(&**log, &topic, &TopicSpec::new(1).set("retention.ms", -1))?;
        let first = || Tail::bounded(log, &topic, None)?.next_certain();
        if first()?.is_none() {
            let proposal = Record::new(SECRET_KEY.to_owned(), cluster.proposed_secret.clone(), 0);
            let mut producer = Producer::anonymous(log).map_err(SqlError::runtime)?;
            let sent = producer.send(&Topic::<String, String>::new(&topic), &proposal);
            sent.and_then(|()| producer.commit())
                .map_err(SqlError::runtime)?;
        }
        let secret = first()?.and_then(|copied| {
            let record =
                Some(copied.record()).filter(|it| it.key == Some(SECRET_KEY.as_bytes()))?;
            String::from_utf8(record.value?.to_vec()).ok()
        });
        let secret = secret.ok_or_else(|| {
            SqlError::runtime(format_args!(
                "the first record of {topic} is not a secret, or was written by a newer release; \
                 stop all servers, and delete the topic"
            ))
        })?;
        Ok(Self {
            cluster,
            topic,
            secret,
        })
    }

    pub(super) fn address(&self) -> &str {
        &self.cluster.address
    }

    pub(super) fn pull(
        &self,
        server: &str,
        request: &Forwarded,
    ) -> Result<impl Iterator<Item = Result<Row>>> {
        let failed = move |cause| {
            SqlError::runtime(format_args!(
                "the server at {server} gave no answer: {cause}"
            ))
        };
        let rows = self
            .cluster
            .peers
            .pull(server, &self.secret, request)
            .map_err(failed)?;
        Ok(rows.map(move |row| row.map_err(failed)))
    }
}

impl Service {
    /// What a forwarded query must come with. There is none outside a cluster.
    pub fn cluster_secret(&self) -> Option<&str> {
        Some(&self.0.membership.as_ref()?.secret)
    }

    /// Reads all that other servers have written, and says whether any of it was new.
    pub(super) fn has_caught_up_further(&self) -> bool {
        let before = self.view().last_number;
        if self.0.membership.is_none() || !self.reaches_log() {
            return false;
        }
        if let Err(error) = self.keep(super::keeper::Keeper::catch_up) {
            tracing::warn!(%error, "could not read the catalogue to its end");
        }
        self.view().last_number != before
    }

    /// Ends every query and deletes the catalogue, with the queries' sinks whose topics are `chosen`.
    /// Every server of the cluster then finds that it [is terminated](Self::is_terminated).
    pub fn terminate(&self, is_chosen: &dyn Fn(&str) -> bool) -> Result<Change> {
        let catalog = self.catalog();
        let all = parse_stored("TERMINATE ALL", &Aliases::new());
        all.and_then(|all| self.client().change(&all, &mut ()))
            .map_err(|mut errors| errors.remove(0))?;
        self.keep(|keeper| {
            let made = catalog
                .queries()
                .iter()
                .filter(|query| query.creates_sink && query.writes());
            let sinks = made
                .map(|query| query.sink.topic.as_str())
                .filter(|topic| is_chosen(topic));
            let own = self
                .0
                .membership
                .iter()
                .map(|it| it.topic.as_str())
                .chain([keeper.engine.journal.topic()]);
            sinks
                .chain(own)
                .try_for_each(|topic| self.0.runtime.delete_topic(topic))
                .map_err(SqlError::runtime)?;
            (keeper.is_terminated, keeper.has_news) = (true, true);
            Ok(Change {
                id: "terminate/CLUSTER/execute".to_owned(),
                number: keeper.engine.journal.next_number(),
                message: "The cluster has been terminated.".to_owned(),
                query: None,
            })
        })
    }
}
