//! The client for the server's own calls: to other servers, and to Kafka Connect.

use std::sync::Arc;
use std::time::Duration;

use millbeck_kafka::TlsMaterial;
use rustls::crypto::CryptoProvider;
use ureq::Agent;
use ureq::tls::{Certificate, TlsConfig};

use crate::{Config, Error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// It trusts the server's trust store if there is one, and otherwise the system's.
pub(crate) fn agent(config: &Config) -> Result<Agent, Error> {
    let material = TlsMaterial::from_properties(&config.stores).map_err(Error::new)?;
    let uses_tls = (config
        .listeners
        .iter()
        .chain(&config.advertised)
        .chain(&config.connect))
    .any(|url| url.scheme_str() == Some("https"));
    let roots = match material.roots {
        None if uses_tls => rustls_native_certs::load_native_certs().certs,
        roots => roots.unwrap_or_default(),
    };
    let roots = roots
        .iter()
        .map(|root| Certificate::from_der(root).to_owned());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(cryptography())
        .root_certs(roots.into());
    let agent = Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .http_status_as_error(false)
        // Credentials go only to the servers that were named.
        .max_redirects(0)
        .proxy(None);
    Ok(agent.build().into())
}

#[allow(deprecated, reason = "the other provider needs cmake to build")]
pub(crate) fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
