//! The `sasl.*` settings.

use std::path::PathBuf;

use super::given::Given;
use super::jaas::{self, Login};
use super::{Secret, Store};

const JAAS: &str = "sasl.jaas.config";
const ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
const NO_KERBEROS: &str =
    "Kerberos (GSSAPI) is not supported; use SCRAM, OAUTHBEARER or mutual TLS";

#[derive(Debug, Clone)]
pub(crate) enum Mechanism {
    Plain {
        user: String,
        password: Secret,
    },
    Scram {
        hash: ScramHash,
        user: String,
        password: Secret,
        is_delegation_token: bool,
    },
    OAuth(OAuthConfig),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum ScramHash {
    Sha256,
    Sha512,
}

#[derive(Debug, Clone)]
pub(crate) struct OAuthConfig {
    pub(crate) source: TokenSource,
    pub(crate) extensions: Vec<(String, String)>,
}

#[derive(Debug, Clone)]
pub(crate) enum TokenSource {
    File(PathBuf),
    Endpoint {
        url: String,
        client_id: String,
        client_secret: Secret,
        scope: Option<String>,
        encodes_credentials: bool,
        /// The endpoint's, not the brokers'.
        trust_store: Option<Store>,
    },
}

impl Mechanism {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Plain { .. } => "PLAIN",
            Self::Scram { hash, .. } => match hash {
                ScramHash::Sha256 => "SCRAM-SHA-256",
                ScramHash::Sha512 => "SCRAM-SHA-512",
            },
            Self::OAuth(_) => "OAUTHBEARER",
        }
    }

    /// `None` only after a problem.
    pub(super) fn read(given: &mut Given) -> Option<Self> {
        let read = Self::try_read(given);
        read.map_err(|problem| given.problem(problem)).ok()
    }

    fn try_read(given: &mut Given) -> Result<Self, String> {
        let login = given.text(JAAS).map(|text| jaas::parse(&text)).transpose();
        let login = login.map_err(|reason| format!("`{JAAS}` is malformed: {reason}"))?;
        let mut login = login.unwrap_or_default();
        let name = given
            .text("sasl.mechanism")
            .map(|name| name.to_ascii_uppercase());
        if name.as_deref() == Some("GSSAPI") || login.module == "Krb5LoginModule" {
            return Err(NO_KERBEROS.into());
        }
        let name = name.ok_or(format!(
            "`sasl.mechanism` is missing, and Java's default cannot be used: {NO_KERBEROS}"
        ))?;
        let mechanism = match &*name {
            "PLAIN" => {
                let (user, password) = login.credentials(given, &name)?;
                Self::Plain { user, password }
            }
            "SCRAM-SHA-256" => Self::read_scram(given, &mut login, &name, ScramHash::Sha256)?,
            "SCRAM-SHA-512" => Self::read_scram(given, &mut login, &name, ScramHash::Sha512)?,
            "OAUTHBEARER" => Self::OAuth(OAuthConfig::read(given, &mut login)?),
            _ => {
                return Err(format!(
                    "`sasl.mechanism` is {name:?}, but must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"
                ));
            }
        };
        for option in login.options.keys() {
            given.note(format!(
                "The option `{option}` of `{JAAS}` has no effect with {name}."
            ));
        }
        Ok(mechanism)
    }

    fn read_scram(
        given: &mut Given,
        login: &mut Login,
        name: &str,
        hash: ScramHash,
    ) -> Result<Self, String> {
        let (user, password) = login.credentials(given, name)?;
        let token = login.options.remove("tokenauth");
        Ok(Self::Scram {
            hash,
            user,
            password,
            is_delegation_token: token.is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
        })
    }
}

impl Login {
    /// A value that is either a setting of its own or an option of the module.
    fn either(&mut self, given: &mut Given, name: &str, option: &str) -> Option<String> {
        let own = given.text(name);
        let option_value = self.options.remove(option);
        if own.is_some() && option_value.is_some() && own != option_value {
            let key = given.key(name);
            given.note(format!(
                "The option `{option}` of `{JAAS}` has no effect. `{key}` overrides it."
            ));
        }
        own.or(option_value).filter(|value| !value.is_empty())
    }

    fn require(&mut self, given: &mut Given, name: &str, option: &str) -> Result<String, String> {
        let value = self.either(given, name, option);
        value.ok_or(format!("SASL needs `{option}` in `{JAAS}`, or `{name}`"))
    }

    fn expect_module(&self, mechanism: &str, modules: &[&str]) -> Result<(), String> {
        if self.module.is_empty() || modules.contains(&&*self.module) {
            return Ok(());
        }
        let (found, wanted) = (&self.module, modules.join(" or "));
        Err(format!(
            "`{JAAS}` has {found}, but {mechanism} needs Kafka's {wanted}"
        ))
    }

    fn credentials(&mut self, given: &mut Given, name: &str) -> Result<(String, Secret), String> {
        // Java takes either module for either mechanism.
        self.expect_module(name, &["PlainLoginModule", "ScramLoginModule"])?;
        let user = self.require(given, "sasl.username", "username")?;
        let password = self.require(given, "sasl.password", "password")?;
        if user.contains('\0') || password.contains('\0') {
            return Err("a SASL user name or password cannot hold a NUL character".into());
        }
        Ok((user, Secret(password)))
    }
}

impl OAuthConfig {
    fn read(given: &mut Given, login: &mut Login) -> Result<Self, String> {
        login.expect_module("OAUTHBEARER", &["OAuthBearerLoginModule"])?;
        let url = given
            .text(ENDPOINT)
            .ok_or(format!("OAUTHBEARER needs `{ENDPOINT}`"))?;
        let source = match url.strip_prefix("file:") {
            Some(path) => TokenSource::File(path.strip_prefix("//").unwrap_or(path).into()),
            None => Self::read_endpoint(given, login, url)?,
        };
        let mut extensions = Vec::new();
        for (option, value) in login
            .options
            .extract_if(.., |name, _| name.starts_with("extension_"))
        {
            // RFC 7628, section 3.1.
            let name = &option["extension_".len()..];
            let is_word = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic());
            if !is_word || name == "auth" || !value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
            {
                return Err(format!(
                    "`{option}` in `{JAAS}` must have a name of letters other than `auth`, and a printable value"
                ));
            }
            extensions.push((name.into(), value));
        }
        Ok(Self { source, extensions })
    }

    fn read_endpoint(
        given: &mut Given,
        login: &mut Login,
        url: String,
    ) -> Result<TokenSource, String> {
        let parsed = url.parse::<ureq::http::Uri>().ok();
        let is_sound = parsed.is_some_and(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri
                    .authority()
                    .is_some_and(|host| !host.as_str().contains('@'))
        });
        if !is_sound {
            return Err(format!(
                "`{ENDPOINT}` must be an `https://`, `http://` or `file:` URL, with no user in it"
            ));
        }
        let options = login
            .options
            .extract_if(.., |name, _| name.starts_with("ssl.truststore."));
        let mut options = Given::new(options);
        let trust_store = Store::read_trusted(&mut options);
        given.absorb(options);
        let id = "sasl.oauthbearer.client.credentials.client.id";
        let secret = "sasl.oauthbearer.client.credentials.client.secret";
        Ok(TokenSource::Endpoint {
            url,
            client_id: login.require(given, id, "clientId")?,
            client_secret: Secret(login.require(given, secret, "clientSecret")?),
            scope: login.either(given, "sasl.oauthbearer.scope", "scope"),
            encodes_credentials: given.flag("sasl.oauthbearer.header.urlencode"),
            trust_store,
        })
    }
}
