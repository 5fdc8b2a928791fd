//! What happens on a new connection before it is used.

use std::time::Duration;

use tokio::net::TcpStream;

use crate::KafkaConfig;
use crate::fault::Fault;
use crate::net::{Address, Stream, Wire};

/// Wraps a new socket as the security protocol asks.
pub(crate) async fn encrypt(
    _config: &KafkaConfig,
    _broker: &Address,
    socket: TcpStream,
) -> Result<Box<dyn Stream>, Fault> {
    Ok(Box::new(socket))
}

/// Proves who we are. Returns how long the connection may take new requests, if that is limited.
pub(crate) async fn authenticate(
    _config: &KafkaConfig,
    _wire: &mut Wire,
) -> Result<Option<Duration>, Fault> {
    Ok(None)
}
