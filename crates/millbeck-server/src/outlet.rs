//! Carries a reply from the thread that makes it to its connection, no faster than the client reads.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use millbeck_sql::service::Cancel;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::SendTimeoutError;

use crate::app::App;
use crate::error::{ApiError, Code, Result};

const CHUNK_BYTES: usize = 32 << 10;
const WAITING_CHUNKS: usize = 4;
/// How often a thread that waits for a slow client looks whether it should give up.
const PATIENCE: Duration = Duration::from_millis(200);
/// A quiet stream gets a line break this often, which keeps proxies from closing it.
const KEEP_ALIVE: Duration = Duration::from_secs(20);

pub(crate) struct Outlet {
    /// What has been written, and not yet sent.
    pub buffer: Vec<u8>,
    /// Ends a wait for the client.
    pub cancel: Cancel,
    /// Whether the framing allows blank lines.
    pub keeps_alive: bool,
    sender: mpsc::Sender<Result<Bytes>>,
    /// `None` until the reply's status has gone out.
    last_sent: Option<Instant>,
    app: Arc<App>,
    runtime: Handle,
}

/// Runs `produce` on a thread. Its failure becomes the reply, unless it has sent something by then.
pub(crate) async fn open(
    app: &Arc<App>,
    produce: impl FnOnce(&mut Outlet) -> Result<()> + Send + 'static,
) -> Result<impl Stream<Item = Bytes> + Send + Unpin + 'static> {
    let (sender, mut receiver) = mpsc::channel(WAITING_CHUNKS);
    let mut outlet = Outlet {
        buffer: Vec::new(),
        cancel: Cancel::default(),
        keeps_alive: false,
        sender,
        last_sent: None,
        app: Arc::clone(app),
        runtime: Handle::current(),
    };
    tokio::task::spawn_blocking(move || {
        let last = produce(&mut outlet).map(|()| std::mem::take(&mut outlet.buffer).into());
        if let Err(cause) = outlet.send(last) {
            tracing::debug!(%cause, "a reply was not read to its end");
        }
    });
    let first = receiver.recv().await;
    let first = first.ok_or_else(|| Code::Internal.because("the request's thread panicked"))??;
    let rest = stream::poll_fn(move |context| receiver.poll_recv(context).map(|next| next?.ok()));
    Ok(stream::iter([first]).chain(rest))
}

pub(crate) fn reply(
    content_type: &'static str,
    chunks: impl Stream<Item = Bytes> + Send + 'static,
) -> Response {
    let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}

impl Outlet {
    /// Sends the buffer if it has grown large.
    pub(crate) fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() < CHUNK_BYTES {
            Ok(())
        } else {
            self.flush()
        }
    }

    /// Fails if the client has gone or the server is stopping, even with nothing to send.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        if self.app.stopping.has_begun() {
            return Err(io::Error::other("the server is shutting down"));
        }
        let is_quiet = self
            .last_sent
            .is_some_and(|sent| sent.elapsed() > KEEP_ALIVE);
        if self.buffer.is_empty() && self.keeps_alive && is_quiet {
            self.buffer.push(b'\n');
        }
        if self.buffer.is_empty() && self.last_sent.is_some() && !self.sender.is_closed() {
            return Ok(());
        }
        let chunk = std::mem::take(&mut self.buffer);
        self.send(Ok(chunk.into()))
    }

    /// Gives a failure back if it can still be the reply. Otherwise `frame` writes it in the stream.
    pub(crate) fn fail(
        &mut self,
        error: ApiError,
        frame: impl FnOnce(&ApiError, &mut Vec<u8>),
    ) -> Result<()> {
        if self.last_sent.is_none() {
            return Err(error);
        }
        frame(&error, &mut self.buffer);
        Ok(())
    }

    fn send(&mut self, mut chunk: Result<Bytes>) -> io::Result<()> {
        let start = *self.last_sent.insert(Instant::now());
        loop {
            match self
                .runtime
                .block_on(self.sender.send_timeout(chunk, PATIENCE))
            {
                Ok(()) => return Ok(()),
                Err(SendTimeoutError::Closed(_)) => return Err(io::ErrorKind::BrokenPipe.into()),
                Err(SendTimeoutError::Timeout(unsent)) => chunk = unsent,
            }
            let is_stalled = start.elapsed() > self.app.config.limits.stall;
            if is_stalled || self.cancel.is_cancelled() || self.app.stopping.has_begun() {
                // A chunk is missing now, so no later one may follow it.
                self.sender = mpsc::channel(1).0;
                return Err(io::Error::other("the client has stopped reading"));
            }
        }
    }
}
