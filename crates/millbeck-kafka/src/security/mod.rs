//! From an address to a connection on which requests may be sent: TCP, then TLS, then SASL.
//!
//! A broker may limit a SASL session's life. Its connection is then retired in good time: requests
//! in flight end on it, and later ones go on a new connection, which authenticates afresh.

#[cfg(test)]
mod fuzz;
mod jks;
mod oauth;
mod pem;
mod sasl;
mod scram;
mod stores;
mod tls;

use std::io;
use std::time::Duration;

use millbeck_log::Error;
use tokio::net::TcpStream;
use tokio::time::timeout;

pub use stores::TlsMaterial;

use crate::config::{ConfigError, KafkaConfig};
use crate::fault::Fault;
use crate::net::{Address, Stream, Wire};
use sasl::Authenticator;
use tls::Tls;

/// Opens connections. One serves a whole client, so that they share a token.
pub(crate) struct Dialer {
    tls: Option<Tls>,
    sasl: Option<Authenticator>,
    timeout: Duration,
}

/// Why there is no connection to a broker.
#[derive(Debug, Clone)]
struct Failure {
    reason: String,
    /// Trying again cannot help, as with a wrong password or an untrusted certificate.
    is_final: bool,
}

impl Dialer {
    /// Reads the key and trust stores.
    pub(crate) fn new(config: &KafkaConfig) -> Result<Self, ConfigError> {
        let (sasl, timeout) = (config.sasl.as_ref(), config.connect_timeout);
        Ok(Self {
            tls: config.tls.as_ref().map(Tls::new).transpose()?,
            sasl: sasl
                .map(|mechanism| Authenticator::new(mechanism, timeout))
                .transpose()?,
            timeout,
        })
    }

    pub(crate) async fn dial(&self, broker: &Address) -> Result<Box<dyn Stream>, Fault> {
        let socket = self.connect(broker).await;
        let socket = socket.map_err(|error| Failure::passing(error.to_string()).at(broker))?;
        let Some(tls) = &self.tls else {
            return Ok(Box::new(socket));
        };
        let stream = tls.connect(&broker.host, socket).await;
        Ok(Box::new(stream.map_err(|failure| failure.at(broker))?))
    }

    /// Proves who we are. Returns how long the connection may take new requests, if that is limited.
    pub(crate) async fn authenticate(&self, wire: &mut Wire) -> Result<Option<Duration>, Fault> {
        let Some(sasl) = &self.sasl else {
            return Ok(None);
        };
        // Spread out, so that a process's connections are not all renewed at once.
        let share = 0.75 + fastrand::f64() / 10.0;
        Ok(sasl
            .authenticate(wire)
            .await?
            .map(|lifetime| lifetime.mul_f64(share)))
    }

    /// Fails if the listener requires SASL and we have none. Unless it is asked, such a listener
    /// hangs up on the first request without a word.
    pub(crate) async fn check_sasl_is_not_required(&self, wire: &mut Wire) -> Result<(), Fault> {
        match self.sasl {
            None => sasl::handshake(wire, None).await,
            Some(_) => Ok(()),
        }
    }

    /// Explains a failure among a connection's first requests. Only then does TLS 1.3 refuse a
    /// client's certificate, and a listener show that it expected TLS.
    pub(crate) fn explain(&self, broker: &Address, error: &io::Error) -> Fault {
        let failure = match &self.tls {
            Some(tls) => tls.explain(error),
            None if is_hang_up(error) => Failure::passing(
                "it closed the connection; if this listener uses TLS, see `security.protocol`",
            ),
            None => Failure::passing(error.to_string()),
        };
        failure.at(broker)
    }

    async fn connect(&self, broker: &Address) -> io::Result<TcpStream> {
        let found = Vec::from_iter(tokio::net::lookup_host((&*broker.host, broker.port)).await?);
        let mut failure = io::Error::other("its name has no address");
        for (index, target) in found.iter().enumerate() {
            // An address that swallows packets must leave time for the others.
            let has_others = index + 1 < found.len();
            let patience = if has_others {
                self.timeout / found.len() as u32
            } else {
                self.timeout * 2
            };
            match timeout(patience, TcpStream::connect(target)).await {
                Ok(Ok(socket)) => return socket.set_nodelay(true).map(|()| socket),
                Ok(Err(error)) => failure = error,
                Err(elapsed) => failure = elapsed.into(),
            }
        }
        Err(failure)
    }
}

fn is_hang_up(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe)
}

impl Failure {
    fn passing(reason: impl Into<String>) -> Self {
        let (reason, is_final) = (reason.into(), false);
        Self { reason, is_final }
    }

    fn lasting(reason: impl Into<String>) -> Self {
        let (reason, is_final) = (reason.into(), true);
        Self { reason, is_final }
    }

    fn at(self, broker: &Address) -> Fault {
        let Self { reason, is_final } = self;
        if !is_final {
            return Fault::Unreachable(format!("the broker at {broker}: {reason}"));
        }
        let action = format!("connect to the broker at {broker}");
        Fault::Fatal(Error::Refused { action, reason })
    }
}
