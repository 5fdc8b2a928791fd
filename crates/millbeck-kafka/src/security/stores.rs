//! Key and trust stores. As in Java, the content decides the type: PEM, PKCS12 or JKS.

use std::fmt;

use p12_keystore::{KeyStore, Pkcs12Archive, Pkcs12ImportPolicy};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::{jks, pem};
use crate::config::{ConfigError, Secret, Source, Store, TlsConfig};

pub(super) type Certificates = Vec<CertificateDer<'static>>;

/// What Kafka's `ssl.*` settings name, in the form that `rustls` takes.
#[non_exhaustive]
pub struct TlsMaterial {
    /// The trust store's certificates, if one is set.
    pub roots: Option<Vec<CertificateDer<'static>>>,
    /// The key store's certificate chain and key, if one is set.
    pub identity: Option<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)>,
}

#[derive(Default)]
pub(super) struct Contents {
    /// The key's chain, if a key was wanted; otherwise those to trust.
    pub(super) certificates: Certificates,
    pub(super) key: Option<PrivateKeyDer<'static>>,
}

#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Certificates,
    Key { password: Option<&'a str> },
}

impl TlsMaterial {
    /// Reads the stores that `ssl.keystore.*`, `ssl.key.password` and `ssl.truststore.*` name.
    ///
    /// # Errors
    ///
    /// If a key is unknown, a store cannot be read, or a password is wrong.
    pub fn from_properties(
        properties: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, ConfigError> {
        Self::load(&TlsConfig::from_properties(properties)?)
    }

    pub(super) fn load(config: &TlsConfig) -> Result<Self, ConfigError> {
        let identity = config
            .key_store
            .as_ref()
            .map(|store| identity(store, config));
        Ok(Self {
            roots: config.trust_store.as_ref().map(certificates).transpose()?,
            identity: identity.transpose()?,
        })
    }
}

/// A store's certificates, or the system's.
pub(super) fn roots(store: Option<&Store>) -> Result<Certificates, ConfigError> {
    store.map_or_else(system_roots, certificates)
}

pub(super) fn system_roots() -> Result<Certificates, ConfigError> {
    let found = rustls_native_certs::load_native_certs();
    if found.certs.is_empty() {
        let cause = found.errors.first().map(|error| format!(" ({error})"));
        return Err(ConfigError(format!(
            "this system has no root certificates{}; set `ssl.truststore.location`",
            cause.unwrap_or_default()
        )));
    }
    Ok(found.certs)
}

fn certificates(store: &Store) -> Result<Certificates, ConfigError> {
    let certificates = read(store, Wanted::Certificates)?.certificates;
    if certificates.is_empty() {
        return Err(unusable(store, "it holds no certificate"));
    }
    Ok(certificates)
}

fn identity(
    store: &Store,
    config: &TlsConfig,
) -> Result<(Certificates, PrivateKeyDer<'static>), ConfigError> {
    let password = text(config.key_password.as_ref().or(store.password.as_ref()));
    let contents = read(store, Wanted::Key { password })?;
    let key = contents
        .key
        .ok_or_else(|| unusable(store, "it holds no private key"))?;
    let chain = config
        .chain
        .as_ref()
        .map_or(Ok(contents.certificates), certificates)?;
    if chain.is_empty() {
        let reason = "its key has no certificate; add it, or set `ssl.keystore.certificate.chain`";
        return Err(unusable(store, reason));
    }
    Ok((chain, key))
}

fn read(store: &Store, wanted: Wanted<'_>) -> Result<Contents, ConfigError> {
    let password = text(store.password.as_ref());
    let contents = match &store.source {
        Source::Text(Secret(text)) => pem::read(text, wanted),
        Source::File(path) => {
            match &std::fs::read(path).map_err(|cause| unusable(store, cause))?[..] {
                bytes @ [0xfe, 0xed, 0xfe, 0xed, ..] => jks::read(bytes, password, wanted),
                [0xce, 0xce, 0xce, 0xce, ..] => Err(format!(
                    "JCEKS cannot be read; convert it with: keytool -importkeystore -srcstoretype JCEKS \
                 -srckeystore {} -deststoretype PKCS12 -destkeystore store.p12",
                    path.display()
                )),
                bytes @ [0x30, 0x80..=0x84, ..] => read_pkcs12(bytes, password, wanted),
                bytes => pem::read(&String::from_utf8_lossy(bytes), wanted),
            }
        }
    };
    contents.map_err(|reason| unusable(store, reason))
}

fn read_pkcs12(
    bytes: &[u8],
    password: Option<&str>,
    wanted: Wanted<'_>,
) -> Result<Contents, String> {
    let explain = |error| match error {
        p12_keystore::error::Error::MacError(_) if password.is_none() => {
            "it needs a password".into()
        }
        p12_keystore::error::Error::MacError(_) => "the store's password is wrong".into(),
        other => format!("it cannot be read as PKCS12 ({other})"),
    };
    let password = password.unwrap_or_default();
    let convert = |certificate: &p12_keystore::Certificate| certificate.as_der().to_vec().into();
    let mut contents = Contents::default();
    if let Wanted::Certificates = wanted {
        // OpenSSL does not mark certificates as trusted, as keytool does. A key's issuers are not.
        let archive = Pkcs12Archive::from_pkcs12(bytes, password).map_err(explain)?;
        let bags = archive.certs.iter();
        let trusted =
            bags.filter(|bag| bag.trusted || bag.local_key_id.is_some() || archive.keys.is_empty());
        contents.certificates = trusted.map(|bag| convert(&bag.cert)).collect();
    } else {
        let store = KeyStore::from_pkcs12(bytes, password, Pkcs12ImportPolicy::Relaxed);
        if let Some((_, chain)) = store.map_err(explain)?.private_key_chain() {
            contents.certificates = chain.certs().iter().map(convert).collect();
            contents.key = Some(PrivateKeyDer::Pkcs8(chain.key().as_der().to_vec().into()));
        }
    }
    Ok(contents)
}

fn text(secret: Option<&Secret>) -> Option<&str> {
    secret.map(|Secret(text)| &**text)
}

fn unusable(store: &Store, reason: impl fmt::Display) -> ConfigError {
    let key = &store.key;
    ConfigError(match &store.source {
        Source::File(path) => format!("cannot use {} (`{key}`): {reason}", path.display()),
        Source::Text(_) => format!("cannot use `{key}`: {reason}"),
    })
}

/// Without the key.
impl fmt::Debug for TlsMaterial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("TlsMaterial")
            .finish_non_exhaustive()
    }
}
