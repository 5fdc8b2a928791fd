//! The Log seam's calls, each handed to the I/O thread.

use std::sync::Arc;

use millbeck_log::Result;

use crate::KafkaConfig;
use crate::cluster::Cluster;
use crate::io::Io;
use crate::retry::retry;
use crate::security::Dialer;

/// A Kafka cluster, as a log. A clone shares the connections.
#[derive(Clone)]
pub struct KafkaLog {
    io: Arc<Io>,
    cluster: Arc<Cluster>,
}

impl KafkaLog {
    /// Connects to a cluster.
    ///
    /// # Errors
    ///
    /// If no broker answers within `socket.connection.setup.timeout.ms`, or one refuses us.
    pub fn connect(config: KafkaConfig) -> Result<Self> {
        let io = Arc::new(Io::start()?);
        let dialer = Dialer::new(&config)?;
        let cluster = Arc::new(Cluster::new(config, dialer));
        let asked = cluster.clone();
        io.block_on(async move {
            let met = retry(asked.config.connect_timeout, || asked.meet()).await;
            met.map_err(|fault| fault.into_error("connect to Kafka"))
        })?;
        Ok(Self { io, cluster })
    }
}
