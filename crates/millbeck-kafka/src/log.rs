//! The Log seam's calls, each handed to the I/O thread.

use std::sync::Arc;

use millbeck_log::Result;

use crate::KafkaConfig;
use crate::cluster::Cluster;
use crate::io::Io;
use crate::retry::retry;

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
        let cluster = Arc::new(Cluster::new(config));
        let asked = cluster.clone();
        io.block_on(async move {
            let met = retry(asked.config.connect_timeout, || asked.metadata(Some(&[]))).await;
            met.map_err(|fault| fault.into_error("connect to Kafka"))
        })?;
        Ok(Self { io, cluster })
    }
}
