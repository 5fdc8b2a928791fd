use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Address, Api, Connection};
use crate::KafkaConfig;
use crate::fault::Fault;
use crate::io::lock;
use crate::security::Dialer;

/// At most one connection to each broker, opened on demand and again after a failure.
///
/// Work that must not wait behind other work has a pool of its own.
pub(crate) struct Pool {
    config: Arc<KafkaConfig>,
    dialer: Arc<Dialer>,
    slots: Mutex<HashMap<Address, Arc<Slot>>>,
}

/// The outcome of the last attempt to connect.
type Slot = tokio::sync::Mutex<Option<Result<Connection, Fault>>>;

impl Pool {
    pub(crate) fn new(config: Arc<KafkaConfig>, dialer: Arc<Dialer>) -> Self {
        let slots = Mutex::default();
        Self {
            config,
            dialer,
            slots,
        }
    }

    pub(crate) async fn get(&self, broker: &Address) -> Result<Connection, Fault> {
        let slot = lock(&self.slots).entry(broker.clone()).or_default().clone();
        let (mut slot, waited) = match slot.try_lock() {
            Ok(slot) => (slot, false),
            Err(_) => (slot.lock().await, true),
        };
        match &*slot {
            Some(Ok(connection)) if connection.is_usable() => Ok(connection.clone()),
            // Those who waited for an attempt share its failure, and do not each time out in turn.
            Some(Err(fault)) if waited => Err(fault.clone()),
            _ => {
                let opened = Connection::open(&self.config, &self.dialer, broker).await;
                slot.insert(opened).clone()
            }
        }
    }

    pub(crate) async fn send<R: Api>(
        &self,
        broker: &Address,
        request: &R,
    ) -> Result<R::Response, Fault> {
        self.get(broker).await?.send(request).await
    }

    /// Lets go of a connection that may be stuck behind a request which nobody waits for.
    pub(crate) fn discard(&self, broker: &Address) {
        lock(&self.slots).remove(broker);
    }
}
