//! The SASL exchange, before which a connection carries nothing else.

use std::time::Duration;

use kafka_protocol::ResponseError as Code;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use kafka_protocol::protocol::StrBytes;

use super::Failure;
use super::oauth::Tokens;
use super::scram::{self, Scram};
use crate::config::{ConfigError, Mechanism};
use crate::fault::Fault;
use crate::net::Wire;

pub(super) struct Authenticator {
    mechanism: Mechanism,
    /// Only with OAUTHBEARER.
    tokens: Option<Tokens>,
}

struct Exchange<'a> {
    wire: &'a mut Wire,
    mechanism: &'a Mechanism,
    lifetime_ms: i64,
}

impl Authenticator {
    pub(super) fn new(mechanism: &Mechanism, timeout: Duration) -> Result<Self, ConfigError> {
        let tokens = match mechanism {
            Mechanism::OAuth(oauth) => Some(Tokens::new(oauth, timeout)?),
            _ => None,
        };
        let mechanism = mechanism.clone();
        Ok(Self { mechanism, tokens })
    }

    /// Gives the session's lifetime, if it has one.
    pub(super) async fn authenticate(&self, wire: &mut Wire) -> Result<Option<Duration>, Fault> {
        let (broker, mechanism) = (wire.broker.clone(), &self.mechanism);
        let lasting = |reason| Failure::lasting(reason).at(&broker);
        handshake(wire, Some(mechanism.name())).await?;
        let mut exchange = Exchange {
            wire,
            mechanism,
            lifetime_ms: 0,
        };
        match mechanism {
            Mechanism::Plain { user, password } => {
                exchange.send(format!("\0{user}\0{}", password.0)).await?;
            }
            Mechanism::Scram {
                hash,
                user,
                password,
                is_delegation_token,
            } => {
                let scram = Scram::new(
                    *hash,
                    user,
                    *is_delegation_token,
                    scram::nonce().map_err(lasting)?,
                );
                let challenge = exchange.send(scram.first_message()).await?;
                let (answer, proof) = scram.answer(&challenge, &password.0).map_err(lasting)?;
                proof
                    .check(&exchange.send(answer).await?)
                    .map_err(lasting)?;
            }
            Mechanism::OAuth(config) => {
                let tokens = self.tokens.as_ref().expect("made with the mechanism");
                let token = tokens.get().await.map_err(|failure| failure.at(&broker))?;
                let pairs = config.extensions.iter();
                let extensions: String = pairs
                    .map(|(name, value)| format!("{name}={value}\x01"))
                    .collect();
                let message = format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", token.0);
                let refusal = exchange.send(message).await?;
                if !refusal.is_empty() {
                    tokens.forget().await;
                    // The broker gives its verdict only once this is acknowledged.
                    exchange.send("\x01".into()).await?;
                    return Err(exchange.refused(&refusal));
                }
            }
        }
        let lifetime_ms = u64::try_from(exchange.lifetime_ms)
            .ok()
            .filter(|&ms| ms > 0);
        Ok(lifetime_ms.map(Duration::from_millis))
    }
}

/// Fails unless the listener has this mechanism, or, for `None`, does without SASL.
pub(super) async fn handshake(
    wire: &mut Wire,
    mechanism: Option<&'static str>,
) -> Result<(), Fault> {
    let request =
        SaslHandshakeRequest::default().with_mechanism(mechanism.unwrap_or("NONE").into());
    let reply = wire.call(&request).await?;
    let enabled = Vec::from_iter(reply.mechanisms.iter().map(StrBytes::as_str)).join(", ");
    let reason = match (Code::try_from_code(reply.error_code), mechanism) {
        (Some(Code::UnsupportedSaslMechanism), Some(mechanism)) => {
            format!("`sasl.mechanism` is {mechanism}, but this listener has only {enabled}")
        }
        (Some(Code::UnsupportedSaslMechanism), None) => {
            format!("this listener requires SASL ({enabled}); see `security.protocol`")
        }
        (Some(Code::IllegalSaslState), Some(_)) => {
            "this listener does not use SASL; see `security.protocol`".into()
        }
        (Some(other), Some(_)) => return Err(other.into()),
        _ => return Ok(()),
    };
    Err(Failure::lasting(reason).at(&wire.broker))
}

impl Exchange<'_> {
    async fn send(&mut self, message: String) -> Result<String, Fault> {
        let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
        let reply = self.wire.call(&request).await?;
        Fault::check_with(reply.error_code, reply.error_message.as_ref())
            .map_err(|fault| self.refused(&fault.to_string()))?;
        self.lifetime_ms = reply.session_lifetime_ms;
        Ok(String::from_utf8_lossy(&reply.auth_bytes).into_owned())
    }

    fn refused(&self, reason: &str) -> Fault {
        let whom = match self.mechanism {
            Mechanism::Plain { user, .. } | Mechanism::Scram { user, .. } => {
                format!("user {user:?}")
            }
            Mechanism::OAuth(_) => "the token".into(),
        };
        let mechanism = self.mechanism.name();
        Failure::lasting(format!("it refused {whom} under {mechanism}: {reason}"))
            .at(&self.wire.broker)
    }
}
