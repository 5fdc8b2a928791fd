//! The TLS handshake, and what its failures mean to someone who knows Kafka's settings.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error,
    InconsistentKeys, RootCertStore, SignatureScheme,
};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::stores::{self, Certificates, TlsMaterial};
use super::{Failure, is_hang_up};
use crate::config::{ConfigError, TlsConfig};

pub(super) struct Tls {
    connector: TlsConnector,
    has_identity: bool,
}

impl Tls {
    pub(super) fn new(config: &TlsConfig) -> Result<Self, ConfigError> {
        let TlsMaterial { roots, identity } = TlsMaterial::load(config)?;
        let provider = Arc::new(CryptoProvider {
            cipher_suites: config.cipher_suites.clone(),
            ..provider()
        });
        let trusted = roots.map_or_else(stores::system_roots, Ok)?;
        let mut roots = RootCertStore::empty();
        if roots.add_parsable_certificates(trusted.iter().cloned()).0 == 0 {
            return Err(ConfigError(
                "no certificate in the trust store is well-formed".into(),
            ));
        }
        let verifier = Verifier {
            roots,
            trusted,
            algorithms: provider.signature_verification_algorithms,
            checks_host_name: config.checks_host_name,
        };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&config.versions)
            .map_err(|_| {
                ConfigError("none of `ssl.cipher.suites` goes with `ssl.enabled.protocols`".into())
            })?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let has_identity = identity.is_some();
        let client = match identity {
            Some((chain, key)) => {
                builder.with_client_cert_resolver(certify(&provider, chain, key)?)
            }
            None => builder.with_no_client_auth(),
        };
        let connector = Arc::new(client).into();
        Ok(Self {
            connector,
            has_identity,
        })
    }

    pub(super) async fn connect(
        &self,
        host: &str,
        socket: TcpStream,
    ) -> Result<TlsStream<TcpStream>, Failure> {
        let name = ServerName::try_from(host.to_owned());
        let name =
            name.map_err(|_| Failure::lasting("its host name is not one that TLS allows"))?;
        self.connector.connect(name, socket).await.map_err(|error| {
            self.diagnose(&error).unwrap_or_else(|| match is_hang_up(&error) {
                true => Failure::passing(
                    "it closed the connection during the TLS handshake; this listener may not use \
                     TLS (see `security.protocol`), or may want another client certificate",
                ),
                false => Failure::passing(format!("the TLS handshake failed: {error}")),
            })
        })
    }

    /// For a failure just after the handshake.
    pub(super) fn explain(&self, error: &io::Error) -> Failure {
        self.diagnose(error).unwrap_or_else(|| match is_hang_up(error) {
            true => Failure::passing(
                "it closed the connection after the TLS handshake, as it may if it wants another \
                 client certificate",
            ),
            false => Failure::passing(error.to_string()),
        })
    }

    /// `None` if the error is not one of TLS.
    fn diagnose(&self, error: &io::Error) -> Option<Failure> {
        use AlertDescription as Alert;
        Some(match error.get_ref()?.downcast_ref::<Error>()? {
            Error::InvalidCertificate(fault) => Failure::lasting(explain_certificate(fault)),
            Error::AlertReceived(
                alert @ (Alert::BadCertificate
                | Alert::CertificateRequired
                | Alert::CertificateUnknown
                | Alert::CertificateExpired
                | Alert::CertificateRevoked
                | Alert::UnsupportedCertificate
                | Alert::UnknownCA),
            ) => Failure::lasting(match self.has_identity {
                true => {
                    format!("it does not accept this client's certificate (TLS alert {alert:?})")
                }
                false => "it requires a client certificate; set `ssl.keystore.location`".into(),
            }),
            cause @ (Error::AlertReceived(Alert::HandshakeFailure | Alert::ProtocolVersion)
            | Error::PeerIncompatible(_)) => Failure::lasting(format!(
                "it has no TLS version or cipher suite in common with this client, or wants another \
                 client certificate ({cause})"
            )),
            other => Failure::passing(format!("TLS failed: {other}")),
        })
    }
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds without cmake"
)]
pub(super) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn certify(
    provider: &CryptoProvider,
    chain: Certificates,
    key: PrivateKeyDer<'static>,
) -> Result<Arc<SingleCertAndKey>, ConfigError> {
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        ConfigError(
            "the key store's key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519".into(),
        )
    })?;
    let certified = CertifiedKey::new(chain, key);
    // Any other fault is for the broker to judge, which accepts more than rustls does.
    if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(ConfigError(
            "the key store's key is not that of its first certificate".into(),
        ));
    }
    Ok(Arc::new(certified.into()))
}

fn explain_certificate(fault: &CertificateError) -> String {
    let cause = format!("{fault:?}");
    match fault {
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => format!(
            "{fault}; the host must be among its subject alternative names, unless \
             `ssl.endpoint.identification.algorithm` is empty"
        ),
        _ if cause.contains("UnsupportedCertVersion") => {
            "its certificate is of X.509 version 1; issue it again with a subject alternative name".into()
        }
        _ if cause.contains("UnknownIssuer") || cause.contains("BadSignature") || cause.contains("CaUsedAsEndEntity") => {
            "its certificate is not from a trusted issuer; put the issuer's in `ssl.truststore.location`".into()
        }
        _ => format!("its certificate is not valid: {fault}"),
    }
}

/// rustls's own checks, with two of Java's rules: the name check can be turned off, and a
/// certificate that is itself in the trust store needs no issuer.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    trusted: Certificates,
    algorithms: WebPkiSupportedAlgorithms,
    checks_host_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        if !self.trusted.contains(own) {
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if self.checks_host_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
