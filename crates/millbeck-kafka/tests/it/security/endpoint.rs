//! A token endpoint over HTTPS. Its tokens are unsigned, which the broker's default validator takes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use millbeck_kafka::TlsMaterial;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::file;

pub(super) struct Endpoint {
    pub(super) url: String,
    issued: Arc<AtomicUsize>,
}

pub(super) fn token(scope: &str, seconds: u64) -> String {
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let (issued, expiry) = (now - 1.0, now + seconds as f64);
    let claims = format!(r#"{{"sub":"dave","scope":"{scope}","iat":{issued},"exp":{expiry}}}"#);
    let [header, claims] =
        [r#"{"alg":"none"}"#, &claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
    format!("{header}.{claims}.")
}

impl Endpoint {
    /// It knows the client `dave`, and gives it the scope that it asks for.
    pub(super) fn start(token_seconds: u64) -> Self {
        let material =
            TlsMaterial::from_properties([("ssl.keystore.location", file("broker.pem"))]);
        let (chain, key) = material.unwrap().identity.unwrap();
        #[allow(deprecated, reason = "it is the client's provider")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = Arc::new(
            ServerConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_single_cert(chain, key)
                .unwrap(),
        );
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}/token", listener.local_addr().unwrap());
        let issued = Arc::new(AtomicUsize::new(0));
        let count = issued.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming() {
                let tls = ServerConnection::new(config.clone()).unwrap();
                // A client that does not trust us hangs up.
                let _ = serve(
                    StreamOwned::new(tls, socket.unwrap()),
                    token_seconds,
                    &count,
                );
            }
        });
        Self { url, issued }
    }

    pub(super) fn issued(&self) -> usize {
        self.issued.load(Relaxed)
    }
}

fn serve(
    stream: StreamOwned<ServerConnection, TcpStream>,
    seconds: u64,
    issued: &AtomicUsize,
) -> io::Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head)? > 2 {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut form = String::new();
    (&mut stream)
        .take(length.unwrap_or(0))
        .read_to_string(&mut form)?;
    let is_known = head.contains(&format!(
        "Basic {}\r",
        BASE64_STANDARD.encode("dave:dave-secret")
    ));
    let (status, body) = match form.strip_prefix("grant_type=client_credentials&scope=") {
        Some(scope) if is_known => {
            issued.fetch_add(1, Relaxed);
            (
                "200 OK",
                format!(r#"{{"access_token":"{}"}}"#, token(scope, seconds)),
            )
        }
        _ => ("401 Unauthorized", r#"{"error":"invalid_client"}"#.into()),
    };
    let (stream, length) = (stream.get_mut(), body.len());
    write!(
        stream,
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )?;
    stream.flush()
}
