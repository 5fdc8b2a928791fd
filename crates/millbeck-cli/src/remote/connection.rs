//! Requests to one server, and its refusals.

use std::io::{BufReader, IsTerminal, Read};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::Args;
use millbeck::{BoxError, Properties};
use millbeck_kafka::TlsMaterial;
use serde::Deserialize;
use serde_json::Value;
use ureq::http::{HeaderValue, Response, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, Body, BodyReader, RequestBuilder};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const BRIEF_TIMEOUT: Duration = Duration::from_secs(5);
const REFUSAL_BYTES: u64 = 16 << 20;
const FRAMES: &str = "application/vnd.ksql.v1+json";
const LINES: &str = "application/vnd.ksqlapi.delimited.v1";

#[derive(Args)]
pub(crate) struct ConnectionArguments {
    /// The user's name on the server
    #[arg(short, long, conflicts_with = "token")]
    user: Option<String>,
    /// The user's password [default: $MILLBECK_PASSWORD, or else it is asked for]
    #[arg(short, long, requires = "user")]
    password: Option<String>,
    /// A bearer token [default: $MILLBECK_TOKEN]
    #[arg(short, long)]
    token: Option<String>,
    /// Properties that say which certificates to trust: ssl.truststore.*
    #[arg(long, value_name = "FILE")]
    config_file: Option<PathBuf>,
    /// End each SELECT and PRINT after this many rows
    #[arg(long, value_name = "N")]
    pub query_row_limit: Option<NonZero<u64>>,
    /// End each SELECT and PRINT after this many milliseconds
    #[arg(long, value_name = "MS")]
    pub query_timeout: Option<NonZero<u64>>,
}

impl ConnectionArguments {
    pub(crate) const IDS: [&str; 6] = [
        "user",
        "password",
        "token",
        "config_file",
        "query_row_limit",
        "query_timeout",
    ];

    fn authorization(&self) -> Result<Option<HeaderValue>, BoxError> {
        let given = |flag: &Option<String>, variable| flag.clone().or(std::env::var(variable).ok());
        let text = match (&self.user, given(&self.token, "MILLBECK_TOKEN")) {
            (Some(user), _) => {
                let password = match given(&self.password, "MILLBECK_PASSWORD") {
                    Some(password) => password,
                    None if std::io::stdin().is_terminal() => crate::console::ask_for_password()?,
                    None => return Err("--user needs --password or MILLBECK_PASSWORD".into()),
                };
                format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))
            }
            (None, Some(token)) => format!("Bearer {}", token.trim()),
            (None, None) => return Ok(None),
        };
        let mut header = HeaderValue::try_from(text)
            .map_err(|_| "the token has a character that HTTP does not allow")?;
        header.set_sensitive(true);
        Ok(Some(header))
    }
}

/// Why a request came to nothing: the server's error object, or the like for a failure on the way.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Refusal {
    pub message: String,
    pub statement_text: Option<String>,
    /// The answers to the statements that ran before the one at fault.
    #[serde(default)]
    pub entities: Vec<Value>,
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self {
            message,
            ..Self::default()
        }
    }
}

pub(super) type Reply = BufReader<BodyReader<'static>>;

#[derive(Clone)]
pub(super) struct Connection {
    agent: Agent,
    /// Has no `/` at its end.
    pub url: String,
    authorization: Option<HeaderValue>,
    timeout: Option<Duration>,
}

impl Connection {
    pub(super) fn new(url: &str, arguments: &ConnectionArguments) -> Result<Self, BoxError> {
        let agent = Agent::config_builder()
            .tls_config(tls(arguments.config_file.as_deref())?)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .http_status_as_error(false)
            // Credentials go only to the server that was named.
            .max_redirects(0)
            .proxy(None);
        Ok(Self {
            agent: agent.build().into(),
            url: checked_url(url)?,
            authorization: arguments.authorization()?,
            timeout: None,
        })
    }

    /// The same credentials, for another server.
    pub(super) fn to(&self, url: &str) -> Result<Self, BoxError> {
        Ok(Self {
            url: checked_url(url)?,
            ..self.clone()
        })
    }

    /// For requests that the user cannot interrupt.
    pub(super) fn briefly(&self) -> Self {
        Self {
            timeout: Some(BRIEF_TIMEOUT),
            ..self.clone()
        }
    }

    pub(super) fn get(&self, path: &str) -> Result<Value, Refusal> {
        let request = self.agent.get(format!("{}{path}", self.url));
        self.json(self.reply(self.prepare(request, FRAMES).call())?)
    }

    pub(super) fn post(&self, path: &str, body: &Value) -> Result<Reply, Refusal> {
        self.send(path, FRAMES, body.to_string().as_bytes())
    }

    /// Sends a JSON value on each line, and is answered in kind.
    pub(super) fn post_lines(&self, path: &str, lines: &[u8]) -> Result<Reply, Refusal> {
        self.send(path, LINES, lines)
    }

    pub(super) fn json(&self, reply: Reply) -> Result<Value, Refusal> {
        serde_json::from_reader(reply).map_err(|cause| self.unreadable(cause))
    }

    pub(super) fn unreadable(&self, cause: impl std::fmt::Display) -> Refusal {
        format!("cannot read the reply of {}: {cause}", self.url).into()
    }

    fn send(&self, path: &str, media_type: &str, body: &[u8]) -> Result<Reply, Refusal> {
        let request = self.agent.post(format!("{}{path}", self.url));
        let request = self.prepare(request, media_type);
        self.reply(request.header("Content-Type", media_type).send(body))
    }

    fn prepare<B>(&self, mut request: RequestBuilder<B>, media_type: &str) -> RequestBuilder<B> {
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization.clone());
        }
        let request = request.header("Accept", media_type);
        request.config().timeout_global(self.timeout).build()
    }

    fn reply(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<Reply, Refusal> {
        let url = &self.url;
        let response = sent.map_err(|cause| format!("no answer from {url}: {cause}"))?;
        let status = response.status();
        let reply = BufReader::with_capacity(1 << 16, response.into_body().into_reader());
        if status.is_success() {
            return Ok(reply);
        }
        let mut refusal = serde_json::from_reader::<_, Refusal>(reply.take(REFUSAL_BYTES))
            .unwrap_or_else(|_| format!("{url} answered {status}").into());
        if status == 401 && self.authorization.is_none() {
            refusal.message += "; give --user or --token";
        }
        Err(refusal)
    }
}

/// No error quotes the text, which may hold a password.
fn checked_url(text: &str) -> Result<String, &'static str> {
    if text.contains('@') {
        return Err("give credentials with --user or --token, and not in the URL");
    }
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{}", text.trim_end_matches('/'));
    let is_usable = |uri: Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.host().is_some_and(|host| !host.is_empty())
            && uri.query().is_none()
    };
    match url.parse().is_ok_and(is_usable) {
        true => Ok(url),
        false => Err("expected a server's URL, such as http://localhost:8088"),
    }
}

/// Trusts the file's trust store if it names one, and otherwise the system's.
#[allow(deprecated, reason = "the other provider needs cmake to build")]
fn tls(config_file: Option<&Path>) -> Result<TlsConfig, BoxError> {
    let properties = config_file.map(Properties::read).transpose()?;
    let (stores, others): (Vec<_>, Vec<_>) = (properties.into_iter().flatten())
        .partition(|(name, _)| name.starts_with("ssl.truststore."));
    for (name, _) in others {
        crate::console::warn(&format!("{name} has no effect in --config-file"));
    }
    let roots = TlsMaterial::from_properties(stores)?.roots;
    let roots = roots.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs);
    let roots = roots
        .iter()
        .map(|root| Certificate::from_der(root).to_owned());
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(roots.into())
        .build())
}
