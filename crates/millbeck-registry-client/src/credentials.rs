//! The `Authorization` header.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use ureq::Agent;

use crate::Result;
use crate::settings::{Settings, wrong};
use crate::transport::read_body;

const BASIC_SOURCE: &str = "basic.auth.credentials.source";
const USER_INFO: &str = "basic.auth.user.info";
const BEARER_SOURCE: &str = "bearer.auth.credentials.source";
const TOKEN: &str = "bearer.auth.token";
const ISSUER: &str = "bearer.auth.issuer.endpoint.url";
/// That of a token whose issuer does not say.
const USUAL_LIFETIME_S: u32 = 300;

pub(crate) enum Credentials {
    /// Those in the URL, if it has any.
    FromUrl,
    Fixed(String),
    Issued(Issuer),
}

/// An endpoint that gives tokens for client credentials (RFC 6749, section 4.4).
pub(crate) struct Issuer {
    pub(crate) url: String,
    authorization: String,
    scope: Option<String>,
    /// The header, and when it is due for renewal.
    token: Mutex<Option<(String, Instant)>>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    #[serde(default)]
    expires_in: serde_json::Value,
}

impl Credentials {
    pub(crate) fn read(settings: &mut Settings) -> Result<Self> {
        let [basic, user_info, bearer, token, issuer, id, secret, scope] = [
            BASIC_SOURCE,
            USER_INFO,
            BEARER_SOURCE,
            TOKEN,
            ISSUER,
            "bearer.auth.client.id",
            "bearer.auth.client.secret",
            "bearer.auth.scope",
        ]
        .map(|name| settings.take(name));
        let needs = |source, value: &Option<String>, name| match value {
            Some(_) => Ok(()),
            None => Err(wrong(source, format_args!("needs `{name}`"))),
        };
        match basic.as_deref() {
            None | Some("URL") => {}
            Some("USER_INFO") => needs(BASIC_SOURCE, &user_info, USER_INFO)?,
            Some(_) => return Err(wrong(BASIC_SOURCE, "must be USER_INFO or URL")),
        }
        match bearer.as_deref() {
            None => {}
            Some("STATIC_TOKEN") => needs(BEARER_SOURCE, &token, TOKEN)?,
            Some("OAUTHBEARER") => needs(BEARER_SOURCE, &issuer, ISSUER)?,
            Some(_) => return Err(wrong(BEARER_SOURCE, "must be STATIC_TOKEN or OAUTHBEARER")),
        }
        match (user_info, token, issuer, id.zip(secret)) {
            (None, None, None, _) => Ok(Self::FromUrl),
            (Some(user_info), None, None, _) => Ok(Self::Fixed(basic_header(user_info.as_bytes()))),
            (None, Some(token), None, _) => bearer_header(&token)
                .map(Self::Fixed)
                .ok_or_else(|| wrong(TOKEN, "must be printable ASCII")),
            (None, None, Some(_), None) => Err(wrong(
                ISSUER,
                "needs `bearer.auth.client.id` and `bearer.auth.client.secret`",
            )),
            (None, None, Some(url), Some((id, secret))) => Ok(Self::Issued(Issuer {
                url,
                authorization: basic_header(format!("{id}:{secret}").as_bytes()),
                scope,
                token: Mutex::new(None),
            })),
            _ => Err(wrong(
                USER_INFO,
                format_args!("excludes `{TOKEN}` and `{ISSUER}`, as they do each other"),
            )),
        }
    }

    /// The error says why there is no token.
    pub(crate) fn header(&self, agent: &Agent) -> std::result::Result<Option<String>, String> {
        let issuer = match self {
            Self::FromUrl => return Ok(None),
            Self::Fixed(header) => return Ok(Some(header.clone())),
            Self::Issued(issuer) => issuer,
        };
        // It stays locked while one is fetched, so that calls which start together share it.
        let mut token = issuer.token.lock().unwrap_or_else(PoisonError::into_inner);
        if token.as_ref().is_none_or(|(_, due)| *due <= Instant::now()) {
            let fetched = issuer.ask(agent);
            *token = Some(
                fetched.map_err(|reason| format!("its token issuer gave no token: {reason}"))?,
            );
        }
        Ok(token.as_ref().map(|(header, _)| header.clone()))
    }

    /// Drops a token that was refused, and says whether there can be another.
    pub(crate) fn renew(&self) -> bool {
        let Self::Issued(issuer) = self else {
            return false;
        };
        *issuer.token.lock().unwrap_or_else(PoisonError::into_inner) = None;
        true
    }
}

impl Issuer {
    fn ask(&self, agent: &Agent) -> std::result::Result<(String, Instant), String> {
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        let response = agent
            .post(&self.url)
            .header("Authorization", &self.authorization)
            .send_form(
                [("grant_type", "client_credentials")]
                    .into_iter()
                    .chain(scope),
            );
        let (status, body) = read_body(response)?;
        // The body is left out of errors, as it may repeat what was sent.
        let grant = serde_json::from_slice::<Grant>(&body)
            .ok()
            .filter(|_| status == 200);
        let Grant {
            access_token,
            expires_in,
        } = grant.ok_or_else(|| format!("it answered {status}"))?;
        let header = bearer_header(&access_token).ok_or("the token is not printable ASCII")?;
        let lifetime_s = expires_in
            .to_string()
            .trim_matches('"')
            .parse()
            .unwrap_or(USUAL_LIFETIME_S);
        Ok((
            header,
            Instant::now() + Duration::from_secs(lifetime_s.into()).mul_f64(0.8),
        ))
    }
}

pub(crate) fn basic_header(user_info: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(user_info))
}

fn bearer_header(token: &str) -> Option<String> {
    token
        .bytes()
        .all(|byte| byte.is_ascii_graphic())
        .then(|| format!("Bearer {token}"))
}
