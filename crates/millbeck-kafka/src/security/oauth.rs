//! Bearer tokens: from an endpoint, for client credentials (RFC 6749, section 4.4), or from a file.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::Mutex;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts};

use super::tls::provider;
use super::{Failure, stores};
use crate::config::{ConfigError, OAuthConfig, Secret, TokenSource};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'*');

pub(super) struct Tokens {
    source: TokenSource,
    agent: Agent,
    /// Locked while one is fetched, so that connections which open together share it.
    current: Mutex<Option<Token>>,
}

struct Token {
    value: Secret,
    /// By the wall clock, which goes on while a machine sleeps.
    fetched_at: SystemTime,
    /// Zero if it is not known, so that the token is not used again.
    lifetime: Duration,
}

impl Tokens {
    pub(super) fn new(
        config: &OAuthConfig,
        connect_timeout: Duration,
    ) -> Result<Self, ConfigError> {
        let mut tls = ureq::tls::TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider()));
        if let TokenSource::Endpoint {
            url, trust_store, ..
        } = &config.source
            && !url.starts_with("http:")
        {
            let roots = stores::roots(trust_store.as_ref())?;
            let roots = roots
                .iter()
                .map(|root| Certificate::from_der(root).to_owned());
            tls = tls.root_certs(RootCerts::Specific(Arc::new(roots.collect())));
        }
        let agent = Agent::config_builder()
            .tls_config(tls.build())
            // Sooner than the connection's own limit, so that the error names the endpoint.
            .timeout_global(Some(connect_timeout.mul_f64(0.8)))
            .http_status_as_error(false)
            .max_redirects(0);
        Ok(Self {
            source: config.source.clone(),
            agent: agent.build().into(),
            current: Mutex::new(None),
        })
    }

    pub(super) async fn get(&self) -> Result<Secret, Failure> {
        let mut current = self.current.lock().await;
        let within = |token: &Option<Token>, share: f64| {
            let token = token.as_ref()?;
            let age = token.fetched_at.elapsed().ok()?;
            (age < token.lifetime.mul_f64(share)).then(|| token.value.clone())
        };
        // A broker ends the session with the token. Links are renewed from 75% of that time on, and
        // must get a new token then.
        if let Some(value) = within(&current, 0.7) {
            return Ok(value);
        }
        let (source, agent) = (self.source.clone(), self.agent.clone());
        let fetched = tokio::task::spawn_blocking(move || fetch(&source, &agent)).await;
        match fetched.unwrap_or_else(|error| Err(Failure::passing(error.to_string()))) {
            Ok(token) => Ok(current.insert(token).value.clone()),
            Err(failure) => {
                let value = within(&current, 0.98).ok_or_else(|| failure.clone())?;
                tracing::warn!("using the last token while it lasts: {}", failure.reason);
                Ok(value)
            }
        }
    }

    pub(super) async fn forget(&self) {
        *self.current.lock().await = None;
    }
}

fn fetch(source: &TokenSource, agent: &Agent) -> Result<Token, Failure> {
    match source {
        TokenSource::File(path) => read_file(path),
        TokenSource::Endpoint {
            url,
            client_id,
            client_secret,
            scope,
            encodes_credentials,
            ..
        } => {
            let [id, secret] =
                [client_id, &client_secret.0].map(|text| match encodes_credentials {
                    true => utf8_percent_encode(text, RESERVED).to_string(),
                    false => text.clone(),
                });
            let credentials = BASE64_STANDARD.encode(format!("{id}:{secret}"));
            ask(agent, url, &credentials, scope.as_deref()).map_err(|failure| Failure {
                reason: format!(
                    "no token for client {client_id:?} from {url}: {}",
                    failure.reason
                ),
                ..failure
            })
        }
    }
}

/// Read for each connection, since whoever writes it knows best when it is due.
fn read_file(path: &Path) -> Result<Token, Failure> {
    let failed = |cause: &str| format!("no token in {}: {cause}", path.display());
    let text = std::fs::read_to_string(path)
        .map_err(|cause| Failure::lasting(failed(&cause.to_string())))?;
    // It may be being rewritten.
    Token::new(text.trim(), Duration::ZERO)
        .ok_or_else(|| Failure::passing(failed("it is empty or malformed")))
}

fn ask(agent: &Agent, url: &str, credentials: &str, scope: Option<&str>) -> Result<Token, Failure> {
    let form = [("grant_type", Some("client_credentials")), ("scope", scope)];
    let mut response = agent
        .post(url)
        .header("Authorization", format!("Basic {credentials}"))
        .header("Accept", "application/json")
        .send_form(
            form.into_iter()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .map_err(explain)?;
    let body = response
        .body_mut()
        .with_config()
        .limit(1 << 20)
        .read_to_vec();
    let body: Value = serde_json::from_slice(&body.map_err(explain)?).unwrap_or_default();
    let status = response.status();
    if !status.is_success() {
        // Only the code: a description may repeat what was sent.
        let code = body["error"].as_str().map(|code| format!(" ({code:.60})"));
        return Err(Failure {
            reason: format!("it answered {status}{}", code.unwrap_or_default()),
            is_final: !status.is_server_error() && !matches!(status.as_u16(), 408 | 429),
        });
    }
    let value = body["access_token"].as_str().unwrap_or_default();
    let stated = &body["expires_in"];
    let seconds = stated.as_u64().or_else(|| stated.as_str()?.parse().ok());
    let lifetime = [seconds.map(Duration::from_secs), time_to_expiry(value)];
    let lifetime = lifetime.into_iter().flatten().min().unwrap_or_default();
    Token::new(value, lifetime)
        .ok_or_else(|| Failure::lasting("its answer has no usable `access_token`"))
}

fn explain(error: ureq::Error) -> Failure {
    let cause = match &error {
        ureq::Error::Io(error) => error.get_ref().and_then(|cause| cause.downcast_ref()),
        _ => None,
    };
    match cause {
        Some(cause @ rustls::Error::InvalidCertificate(_)) => Failure::lasting(format!(
            "{cause}; the endpoint is trusted through `ssl.truststore.location` in `sasl.jaas.config`"
        )),
        _ => Failure::passing(error.to_string()),
    }
}

/// By the `exp` claim, if the token is a JWT.
fn time_to_expiry(token: &str) -> Option<Duration> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    let expiry = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?;
    Some(
        Duration::try_from_secs_f64(expiry)
            .ok()?
            .saturating_sub(now),
    )
}

impl Token {
    fn new(value: &str, lifetime: Duration) -> Option<Self> {
        let is_sound = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
        is_sound.then(|| Self {
            value: Secret(value.into()),
            fetched_at: SystemTime::now(),
            lifetime,
        })
    }
}
