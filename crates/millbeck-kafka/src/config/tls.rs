//! The `ssl.*` settings. No file is read here.

use std::path::PathBuf;

use rustls::crypto::ring::ALL_CIPHER_SUITES;
use rustls::version::{TLS12, TLS13};
use rustls::{SupportedCipherSuite, SupportedProtocolVersion};

use super::given::Given;
use super::{ConfigError, Secret};

#[derive(Debug, Clone)]
pub(crate) struct TlsConfig {
    /// Without one, the system's roots are trusted.
    pub(crate) trust_store: Option<Store>,
    pub(crate) key_store: Option<Store>,
    /// The key's certificates, if they are kept apart from it.
    pub(crate) chain: Option<Store>,
    pub(crate) key_password: Option<Secret>,
    pub(crate) checks_host_name: bool,
    pub(crate) versions: Vec<&'static SupportedProtocolVersion>,
    pub(crate) cipher_suites: Vec<SupportedCipherSuite>,
}

#[derive(Debug, Clone)]
pub(crate) struct Store {
    /// The setting that names it.
    pub(crate) key: String,
    pub(crate) source: Source,
    pub(crate) password: Option<Secret>,
}

#[derive(Debug, Clone)]
pub(crate) enum Source {
    File(PathBuf),
    Text(Secret),
}

impl TlsConfig {
    /// Reads the `ssl.*` keys alone, whatever `security.protocol` says.
    pub(crate) fn from_properties(
        properties: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, ConfigError> {
        let mut given = Given::new(properties);
        let config = Self::read(&mut given);
        for note in given.finish()? {
            tracing::warn!("{note}");
        }
        Ok(config)
    }

    pub(super) fn read(given: &mut Given) -> Self {
        let key_store = Store::read(
            given,
            ["ssl.keystore.location", "ssl.keystore.key"],
            Some("ssl.keystore.password"),
        );
        let chain = Store::read(
            given,
            ["ssl.certificate.location", "ssl.keystore.certificate.chain"],
            None,
        );
        if let (Some(Store { key, .. }), None) = (&chain, &key_store) {
            given.problem(format!(
                "`{key}` needs its key, in `ssl.keystore.key` or `ssl.keystore.location`"
            ));
        }
        let check = given.one_of(
            "ssl.endpoint.identification.algorithm",
            &["https", "", "none"],
        );
        Self {
            trust_store: Store::read_trusted(given),
            key_password: key_store
                .as_ref()
                .and_then(|_| given.secret("ssl.key.password")),
            key_store,
            chain,
            checks_host_name: check == "https",
            versions: read_versions(given),
            cipher_suites: read_cipher_suites(given),
        }
    }
}

impl Store {
    pub(super) fn read_trusted(given: &mut Given) -> Option<Self> {
        let names = ["ssl.truststore.location", "ssl.truststore.certificates"];
        Self::read(given, names, Some("ssl.truststore.password"))
    }

    fn read(given: &mut Given, [file, text]: [&str; 2], password: Option<&str>) -> Option<Self> {
        let (name, source) = match (given.text(file), given.secret(text)) {
            (None, None) => return None,
            // An error would quote the path, and with it the key.
            (Some(path), None) if path.contains("-----BEGIN") => {
                let file = given.key(file);
                given.problem(format!("`{file}` takes a path; PEM text goes in `{text}`"));
                return None;
            }
            (Some(path), None) => (file, Source::File(path.into())),
            (None, Some(pem)) => (text, Source::Text(pem)),
            (Some(_), Some(_)) => {
                let (file, text) = (given.key(file), given.key(text));
                given.problem(format!("only one of `{file}` and `{text}` may be set"));
                return None;
            }
        };
        Some(Self {
            key: given.key(name),
            source,
            password: password.and_then(|name| given.secret(name)),
        })
    }
}

fn read_versions(given: &mut Given) -> Vec<&'static SupportedProtocolVersion> {
    let newest = given.one_of("ssl.protocol", &["TLSv1.3", "TLSv1.2", "TLS"]);
    let enabled = given.list("ssl.enabled.protocols");
    let is_enabled = |name: &str| enabled.iter().any(|item| item.eq_ignore_ascii_case(name));
    let versions = Vec::from_iter(
        [
            (is_enabled("TLSv1.3") && newest != "TLSv1.2").then_some(&TLS13),
            is_enabled("TLSv1.2").then_some(&TLS12),
        ]
        .into_iter()
        .flatten(),
    );
    if versions.is_empty() {
        let expected = "a list with TLSv1.2, or with TLSv1.3 if `ssl.protocol` allows that";
        given.reject("ssl.enabled.protocols", expected);
    }
    versions
}

fn read_cipher_suites(given: &mut Given) -> Vec<SupportedCipherSuite> {
    let wanted = given.list("ssl.cipher.suites");
    let name =
        |suite: &SupportedCipherSuite| format!("{:?}", suite.suite()).replace("TLS13", "TLS");
    let mut suites = ALL_CIPHER_SUITES.to_vec();
    suites.retain(|suite| wanted.is_empty() || wanted.contains(&name(suite)));
    if suites.is_empty() {
        let known = Vec::from_iter(ALL_CIPHER_SUITES.iter().map(name)).join(", ");
        given.reject("ssl.cipher.suites", &format!("a list with one of {known}"));
    }
    suites
}
