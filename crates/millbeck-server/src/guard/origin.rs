//! Keeps other sites' pages from using a visitor's browser to reach the server.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, Request, header};

use crate::error::{Code, Result};

pub(crate) struct Origins {
    /// Other origins whose pages may call, from `access.control.allow.origin`.
    pub allowed: Vec<String>,
    /// The names that the server goes by, besides `localhost` and any address.
    pub hosts: Vec<String>,
    /// Which requests must use one of those names.
    pub checks_host: HostCheck,
}

/// A page whose own name is made to resolve to this server (DNS rebinding) is of the same origin,
/// as far as the browser knows. Only the `Host` header gives it away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HostCheck {
    /// On loopback, no other name is ever right.
    All,
    /// Programs reach an open port by names that we cannot know.
    Browsers,
    /// With authentication, the browser has no password for the page's name.
    None,
}

impl Origins {
    /// Refuses the request, or gives the foreign origin that may read its reply, if there is one.
    pub(super) fn check<B>(&self, request: &Request<B>) -> Result<Option<HeaderValue>> {
        let text = |name| {
            request
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
        };
        let host = request.uri().authority().cloned();
        let host = host.or_else(|| text(header::HOST.as_str())?.parse::<Authority>().ok());
        let origin = request.headers().get(header::ORIGIN);
        let is_browser = origin.is_some()
            || request.uri().path().starts_with("/ui")
            || text(header::USER_AGENT.as_str()).is_some_and(|agent| agent.starts_with("Mozilla"));
        let checks_host = self.checks_host == HostCheck::All
            || (self.checks_host == HostCheck::Browsers && is_browser);
        if let Some(host) = host
            .as_ref()
            .filter(|host| checks_host && !self.goes_by(host.host()))
        {
            return Err(Code::Forbidden.because(format_args!(
                "this server does not go by the name {}; if it should, add that to millbeck.allowed.hosts",
                host.host()
            )));
        }

        let Some(origin) = origin else {
            let is_foreign = matches!(text("sec-fetch-site"), Some("cross-site" | "same-site"));
            let is_link =
                request.method() == Method::GET && text("sec-fetch-mode") == Some("navigate");
            return if is_foreign && !is_link {
                Err(foreign("another site"))
            } else {
                Ok(None)
            };
        };
        let name = origin.to_str().unwrap_or("null");
        let authority = name
            .split_once("://")
            .and_then(|(_, rest)| rest.parse::<Authority>().ok());
        if authority.is_some() && authority == host {
            Ok(None)
        } else if self
            .allowed
            .iter()
            .any(|allowed| allowed == "*" || allowed.eq_ignore_ascii_case(name))
        {
            Ok(Some(origin.clone()))
        } else {
            Err(foreign(name))
        }
    }

    fn goes_by(&self, host: &str) -> bool {
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host.eq_ignore_ascii_case("localhost")
            || self
                .hosts
                .iter()
                .any(|known| known.eq_ignore_ascii_case(host))
    }
}

fn foreign(origin: &str) -> crate::error::ApiError {
    Code::Forbidden.because(format_args!(
        "a page from {origin} may not call this server, unless access.control.allow.origin lists it"
    ))
}
