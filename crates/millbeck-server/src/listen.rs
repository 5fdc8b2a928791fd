//! Accepts connections, each of which may speak HTTP/1.1 or HTTP/2.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::stopping::Stopping;

/// Further connections wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 4096;
/// For a first byte, a TLS handshake, or a request's headers.
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// A peer that has vanished without a word is found out by probes, which ends its queries.
const PROBE_AFTER: Duration = Duration::from_secs(30);

pub(crate) async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Router,
    stopping: Stopping,
) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let next = async { (slots.clone().acquire_owned().await, listener.accept().await) };
        match stopping.unless_begun(next).await {
            None => break,
            Some((slot, Ok((stream, peer)))) => {
                let serving = connect(stream, tls.clone(), routes.clone(), stopping.clone());
                tokio::spawn(async move {
                    if let Err(error) = serving.await {
                        tracing::debug!(%peer, %error, "a connection ended early");
                    }
                    drop(slot);
                });
            }
            Some((_, Err(error))) => {
                // Most likely there are no file descriptors left, which takes time to pass.
                tracing::warn!(%error, "could not accept a connection");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
    drop(listener);
    drop(slots.acquire_many(MAX_CONNECTIONS as u32).await);
}

type Ended = Result<(), Box<dyn std::error::Error + Send + Sync>>;

async fn connect(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Router,
    stopping: Stopping,
) -> Ended {
    stream.set_nodelay(true)?;
    let probes = socket2::TcpKeepalive::new().with_time(PROBE_AFTER);
    socket2::SockRef::from(&stream).set_tcp_keepalive(&probes.with_interval(PROBE_AFTER / 3))?;
    let first_byte = timeout(GREETING_TIMEOUT, stream.readable());
    let Some(greeted) = stopping.unless_begun(first_byte).await else {
        return Ok(());
    };
    greeted??;
    match tls {
        Some(tls) => {
            let stream = timeout(GREETING_TIMEOUT, tls.accept(stream)).await??;
            serve(stream, routes, stopping).await
        }
        None => serve(stream, routes, stopping).await,
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    routes: Router,
    stopping: Stopping,
) -> Ended {
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(GREETING_TIMEOUT);
    let service = TowerToHyperService::new(routes);
    let connection = builder.serve_connection_with_upgrades(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    if let Some(ended) = stopping.unless_begun(connection.as_mut()).await {
        return ended;
    }
    connection.as_mut().graceful_shutdown();
    connection.await
}
