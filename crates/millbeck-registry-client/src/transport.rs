//! One call to whichever server answers, with retries.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use millbeck_kafka::TlsMaterial;
use millbeck_registry::{RegistryError, Schema};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{self, HeaderValue, Uri};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::Result;
use crate::credentials::{Credentials, basic_header};
use crate::settings::{Settings, wrong};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const MAX_BODY_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    Get,
    Post(&'a Schema),
    Delete,
}

pub(crate) struct Transport {
    agent: Agent,
    servers: Vec<Server>,
    /// The server that last answered.
    current: AtomicUsize,
    credentials: Credentials,
    headers: Vec<(&'static str, HeaderValue)>,
    retries: u32,
    first_pause: Duration,
    longest_pause: Duration,
}

struct Server {
    /// It has no credentials, so errors may name it.
    url: String,
    authorization: Option<String>,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
    #[serde(default)]
    message: String,
}

enum Failure {
    /// Another server, or a later try, may do better.
    Passing(String),
    Lasting(RegistryError),
}

impl Transport {
    pub(crate) fn new(mut settings: Settings) -> Result<Self> {
        let urls = settings
            .take("url")
            .ok_or_else(|| wrong("url", "is missing"))?;
        let servers = urls.split(',').map(Server::new).collect::<Option<Vec<_>>>();
        let servers = servers.ok_or_else(|| {
            wrong(
                "url",
                "must be URLs like https://host:8081, with commas between",
            )
        })?;
        let credentials = Credentials::read(&mut settings)?;
        let uses_tls = servers.iter().any(|server| server.url.starts_with("https"))
            || matches!(&credentials, Credentials::Issued(issuer) if !issuer.url.starts_with("http:"));
        let mut headers = Vec::new();
        for (header, name) in [
            ("target-sr-cluster", "bearer.auth.logical.cluster"),
            ("Confluent-Identity-Pool-Id", "bearer.auth.identity.pool.id"),
        ] {
            let value = settings.take(name).map(HeaderValue::try_from).transpose();
            headers.extend(
                value
                    .map_err(|_| wrong(name, "must be printable ASCII"))?
                    .map(|value| (header, value)),
            );
        }
        let connect = settings.duration("http.connect.timeout.ms", 10_000)?;
        let config = Agent::config_builder()
            .tls_config(tls(settings.take_tls(), uses_tls)?)
            .timeout_connect(Some(connect))
            .timeout_global(Some(
                connect + settings.duration("http.read.timeout.ms", 30_000)?,
            ))
            .http_status_as_error(false)
            // Credentials go only to the servers that were named.
            .max_redirects(0)
            .proxy(None);
        let transport = Self {
            agent: config.build().into(),
            servers,
            current: AtomicUsize::new(0),
            credentials,
            headers,
            retries: settings.number("max.retries", 3)?,
            first_pause: settings.duration("retries.wait.ms", 250)?,
            longest_pause: settings.duration("retries.max.wait.ms", 5000)?,
        };
        settings.finish().map(|()| transport)
    }

    /// Every call of the registry's can be repeated safely.
    pub(crate) fn call<T: DeserializeOwned>(&self, path: &str, request: Request<'_>) -> Result<T> {
        let (mut pause, mut last) = (self.first_pause, String::new());
        for round in 0..=self.retries {
            if round > 0 {
                std::thread::sleep(pause.min(self.longest_pause));
                pause = pause.saturating_mul(2);
            }
            let first = self.current.load(Relaxed);
            for index in (first..self.servers.len()).chain(0..first) {
                let server = &self.servers[index];
                let answer = match self.attempt(server, path, request) {
                    Err(Failure::Passing(reason)) => {
                        last = format!("{}: {reason}", server.url);
                        continue;
                    }
                    Err(Failure::Lasting(error)) => Err(error),
                    Ok(answer) => Ok(answer),
                };
                self.current.store(index, Relaxed);
                return answer;
            }
        }
        Err(RegistryError::Unavailable(last))
    }

    fn attempt<T: DeserializeOwned>(
        &self,
        server: &Server,
        path: &str,
        request: Request<'_>,
    ) -> std::result::Result<T, Failure> {
        let (status, body) = self
            .exchange(server, path, request)
            .map_err(Failure::Passing)?;
        let passing = |what: &str| Err(Failure::Passing(format!("it answered {status}{what}")));
        match (status, serde_json::from_slice::<Refusal>(&body)) {
            (200..300, _) => {
                serde_json::from_slice(&body).or_else(|_| passing(", but not as a registry does"))
            }
            (401, _) if self.credentials.renew() => passing(" to the token"),
            // Credentials can be mended, so records wait for that as they do in an outage.
            (401 | 403, _) => Err(Failure::Lasting(RegistryError::Unavailable(format!(
                "{}: it answered {status}, so it does not accept the credentials for this",
                server.url
            )))),
            (408 | 429 | 500.., _) => passing(""),
            // Only the registry's own word says that a schema does not exist. A proxy's 404 does not.
            (
                400..,
                Ok(Refusal {
                    error_code: code,
                    message,
                }),
            ) if code != 404 => Err(Failure::Lasting(RegistryError::Refused { code, message })),
            _ => passing(", but not as a registry does"),
        }
    }

    fn exchange(
        &self,
        server: &Server,
        path: &str,
        request: Request<'_>,
    ) -> std::result::Result<(u16, Vec<u8>), String> {
        let mut head = http::Request::builder()
            .uri(format!("{}{path}", server.url))
            .header("Accept", MEDIA_TYPE);
        if let Some(authorization) = self
            .credentials
            .header(&self.agent)?
            .or_else(|| server.authorization.clone())
        {
            head = head.header("Authorization", authorization);
        }
        for (name, value) in &self.headers {
            head = head.header(*name, value);
        }
        let sent = match request {
            Request::Get => head.body(()).map(|request| self.agent.run(request)),
            Request::Delete => head
                .method("DELETE")
                .body(())
                .map(|request| self.agent.run(request)),
            Request::Post(schema) => {
                let body = serde_json::to_vec(schema).map_err(|error| error.to_string())?;
                let head = head.method("POST").header("Content-Type", MEDIA_TYPE);
                head.body(body).map(|request| self.agent.run(request))
            }
        };
        read_body(sent.map_err(|error| error.to_string())?)
    }
}

impl Server {
    fn new(url: &str) -> Option<Self> {
        let uri: Uri = url.trim().parse().ok()?;
        let scheme = uri
            .scheme_str()
            .filter(|scheme| ["http", "https"].contains(scheme))?;
        let authority = uri.authority()?.as_str();
        let (user_info, host) = authority.rsplit_once('@').unzip();
        Some(Self {
            url: format!(
                "{scheme}://{}{}",
                host.unwrap_or(authority),
                uri.path().trim_end_matches('/')
            ),
            authorization: user_info
                .map(|text| basic_header(&percent_decode_str(text).collect::<Vec<_>>())),
        })
    }
}

pub(crate) fn read_body(
    response: std::result::Result<http::Response<Body>, ureq::Error>,
) -> std::result::Result<(u16, Vec<u8>), String> {
    let read = response.and_then(|mut response| {
        let body = response
            .body_mut()
            .with_config()
            .limit(MAX_BODY_BYTES)
            .read_to_vec()?;
        Ok((response.status().as_u16(), body))
    });
    read.map_err(|error| error.to_string())
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds without cmake"
)]
fn tls(settings: Vec<(String, String)>, is_used: bool) -> Result<TlsConfig> {
    let TlsMaterial {
        roots, identity, ..
    } = TlsMaterial::from_properties(settings)
        .map_err(|error| wrong("ssl.*", format_args!("is wrong: {error}")))?;
    let certificates = |certificates: Vec<rustls::pki_types::CertificateDer<'_>>| {
        certificates
            .iter()
            .map(|certificate| Certificate::from_der(certificate).to_owned())
            .collect::<Vec<_>>()
    };
    let roots = roots.or_else(|| is_used.then(|| rustls_native_certs::load_native_certs().certs));
    let identity = identity.map(|(chain, key)| {
        Ok(ClientCert::new_with_certs(
            &certificates(chain),
            private_key(&key)?,
        ))
    });
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::Specific(Arc::new(certificates(
            roots.unwrap_or_default(),
        ))))
        .client_cert(identity.transpose()?)
        .build())
}

/// `ureq` is told a key's kind only by the label of its PEM.
fn private_key(key: &rustls::pki_types::PrivateKeyDer<'_>) -> Result<PrivateKey<'static>> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use rustls::pki_types::PrivateKeyDer::{Pkcs1, Sec1};
    let label = match key {
        Pkcs1(_) => "RSA PRIVATE KEY",
        Sec1(_) => "EC PRIVATE KEY",
        _ => "PRIVATE KEY",
    };
    let pem = format!(
        "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
        BASE64_STANDARD.encode(key.secret_der())
    );
    PrivateKey::from_pem(pem.as_bytes())
        .map_err(|_| wrong("ssl.keystore.*", "names a key that cannot be used"))
}
