//! The broker that is in charge of a group, or of a transactional id.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::FindCoordinatorRequest;

use crate::cluster::Cluster;
use crate::fault::Fault;
use crate::io::lock;
use crate::net::{Address, Api, Connection, Pool, text};

/// Finds a coordinator, and finds it again when it has moved. Each method makes one attempt.
pub(crate) struct Coordinator {
    cluster: Arc<Cluster>,
    pool: Arc<Pool>,
    search: FindCoordinatorRequest,
    found: Mutex<Option<Address>>,
}

impl Coordinator {
    pub(crate) fn of_group(cluster: &Arc<Cluster>, pool: &Arc<Pool>, group: &str) -> Self {
        Self::new(cluster, pool, 0, group)
    }

    pub(crate) fn of_transactions(cluster: &Arc<Cluster>, pool: &Arc<Pool>, id: &str) -> Self {
        Self::new(cluster, pool, 1, id)
    }

    fn new(cluster: &Arc<Cluster>, pool: &Arc<Pool>, key_type: i8, key: &str) -> Self {
        let search = FindCoordinatorRequest::default().with_key_type(key_type);
        Self {
            cluster: cluster.clone(),
            pool: pool.clone(),
            search: search.with_key(text(key)),
            found: Mutex::new(None),
        }
    }

    pub(crate) async fn connection(&self) -> Result<Connection, Fault> {
        let found = lock(&self.found).clone();
        let broker = match found {
            Some(broker) => broker,
            None => {
                let response = self.cluster.send_to_any(&self.search).await?;
                Fault::check_with(response.error_code, response.error_message.as_ref())?;
                let broker = Address::advertised(&response.host, response.port);
                let broker = broker.ok_or(Code::CoordinatorNotAvailable)?;
                lock(&self.found).insert(broker).clone()
            }
        };
        self.pool.get(&broker).await.inspect_err(|_| self.give_up())
    }

    /// Sends a request. `read` finds the errors in its answer, where each API has its own place.
    pub(crate) async fn ask<R: Api, T>(
        &self,
        request: &R,
        read: impl FnOnce(R::Response) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.ask_with(request, R::SPOKEN, Duration::ZERO, read)
            .await
    }

    pub(crate) async fn ask_with<R: Api, T>(
        &self,
        request: &R,
        versions: RangeInclusive<i16>,
        held: Duration,
        read: impl FnOnce(R::Response) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let sent = self.connection().await?.send_with(request, versions, held);
        sent.await.and_then(read).inspect_err(|fault| match fault {
            Fault::Unreachable(_) | Fault::Unanswered(_) => self.give_up(),
            Fault::Code(
                Code::NotCoordinator | Code::CoordinatorNotAvailable | Code::RequestTimedOut,
                _,
            ) => *lock(&self.found) = None,
            _ => {}
        })
    }

    /// Lets go of the connection, which may be held up by a request that nobody waits for.
    pub(crate) fn hang_up(&self) {
        if let Some(broker) = &*lock(&self.found) {
            self.pool.discard(broker);
        }
    }

    /// Turns from a broker that does not answer.
    pub(crate) fn give_up(&self) {
        self.hang_up();
        if let Some(broker) = lock(&self.found).take() {
            self.cluster.shun(&broker);
        }
    }
}
