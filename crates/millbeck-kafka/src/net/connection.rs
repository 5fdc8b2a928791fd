//! A connection with many requests in flight.
//!
//! A broker takes a connection's requests one at a time, and answers in order. So a request that
//! the broker holds on to, such as a fetch or a join, needs a connection to itself.

use std::io;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{Either, select};
use kafka_protocol::protocol::StrBytes;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use super::api::Versions;
use super::{Address, Api, Stream, Wire, frame};
use crate::KafkaConfig;
use crate::fault::Fault;
use crate::io::lock;
use crate::security::Dialer;

/// A handle to a connection, which closes once the last handle is gone and all is answered.
///
/// Callers bound its queue, as each waits for its answers.
#[derive(Clone)]
pub(crate) struct Connection {
    requests: mpsc::UnboundedSender<(Bytes, Awaited)>,
    shared: Arc<Shared>,
}

struct Shared {
    broker: Address,
    versions: Versions,
    client_id: StrBytes,
    request_timeout: Duration,
    /// When its authentication is about to run out.
    retires: Option<Instant>,
    next_correlation_id: AtomicI32,
    throttled_until: Mutex<Instant>,
    /// Why it is of no more use.
    failure: Mutex<Option<String>>,
}

struct Awaited {
    correlation_id: i32,
    /// Counted from when the requests before it have been answered.
    patience: Duration,
    answer: oneshot::Sender<Bytes>,
}

impl Connection {
    pub(crate) async fn open(
        config: &KafkaConfig,
        dialer: &Arc<Dialer>,
        broker: &Address,
    ) -> Result<Self, Fault> {
        let began = Instant::now();
        let opening = timeout(config.connect_timeout, async {
            let mut wire = Wire::open(config, dialer, broker).await?;
            let lifetime = dialer.authenticate(&mut wire).await?;
            Ok::<_, Fault>((wire, lifetime))
        });
        let (wire, lifetime) = opening.await.map_err(|_| {
            Fault::Unreachable(frame::describe(broker, &silence(config.connect_timeout)))
        })??;
        let shared = Arc::new(Shared {
            broker: wire.broker,
            versions: wire.versions,
            client_id: wire.client_id,
            request_timeout: config.request_timeout,
            retires: lifetime.and_then(|lifetime| began.checked_add(lifetime)),
            next_correlation_id: AtomicI32::new(1),
            throttled_until: Mutex::new(began),
            failure: Mutex::new(None),
        });
        let (requests, queue) = mpsc::unbounded_channel();
        tokio::spawn(serve(wire.stream, queue, shared.clone()));
        Ok(Self { requests, shared })
    }

    pub(crate) fn is_usable(&self) -> bool {
        let retired = self.shared.retires.is_some_and(|at| at <= Instant::now());
        !retired && lock(&self.shared.failure).is_none()
    }

    pub(crate) fn versions(&self) -> &Versions {
        &self.shared.versions
    }

    /// Queues a request at once, so requests go out in the order of the calls.
    pub(crate) fn send<R: Api>(
        &self,
        request: &R,
    ) -> impl Future<Output = Result<R::Response, Fault>> + Send + use<R> {
        self.send_with(request, R::SPOKEN, Duration::ZERO)
    }

    /// Like `send`, in one of `versions`, for a request that the broker may hold for `held`.
    pub(crate) fn send_with<R: Api>(
        &self,
        request: &R,
        versions: RangeInclusive<i16>,
        held: Duration,
    ) -> impl Future<Output = Result<R::Response, Fault>> + Send + use<R> {
        let queued = self.queue(request, versions, held);
        let shared = self.shared.clone();
        async move {
            let (version, answered) = queued?;
            let answer = answered.await;
            let answer = answer.map_err(|_| Fault::Unanswered(shared.failure()))?;
            let response = frame::decode::<R>(answer, version).map_err(|cause| {
                shared.fail(&cause);
                Fault::Unanswered(shared.failure())
            })?;
            if let Ok(throttle_ms @ 1..) = u64::try_from(R::throttle_ms(&response)) {
                tracing::debug!(broker = %shared.broker, throttle_ms, "throttled by a quota");
                *lock(&shared.throttled_until) =
                    Instant::now() + Duration::from_millis(throttle_ms);
            }
            Ok(response)
        }
    }

    fn queue<R: Api>(
        &self,
        request: &R,
        versions: RangeInclusive<i16>,
        held: Duration,
    ) -> Result<(i16, oneshot::Receiver<Bytes>), Fault> {
        let shared = &*self.shared;
        let version = shared.versions.choose::<R>(versions, &shared.broker)?;
        let correlation_id = shared.next_correlation_id.fetch_add(1, Ordering::Relaxed);
        let frame = frame::encode(request, version, correlation_id, &shared.client_id)?;
        let (answer, answered) = oneshot::channel();
        let awaited = Awaited {
            correlation_id,
            patience: shared.request_timeout + held,
            answer,
        };
        let queued = self.requests.send((frame, awaited));
        queued.map_err(|_| Fault::Unreachable(shared.failure()))?;
        Ok((version, answered))
    }
}

impl Shared {
    fn fail(&self, cause: &io::Error) {
        lock(&self.failure).get_or_insert_with(|| frame::describe(&self.broker, cause));
    }

    fn failure(&self) -> String {
        let failure = lock(&self.failure).clone();
        failure.unwrap_or_else(|| format!("the connection to {} was closed", self.broker))
    }

    fn throttled_until(&self) -> Instant {
        *lock(&self.throttled_until)
    }
}

/// Moves frames until either direction fails. Whatever is then unanswered is dropped.
async fn serve(
    stream: Box<dyn Stream>,
    mut queue: mpsc::UnboundedReceiver<(Bytes, Awaited)>,
    shared: Arc<Shared>,
) {
    let (input, output) = tokio::io::split(stream);
    let (sent, mut awaited) = mpsc::unbounded_channel();
    let writing = pin!(write_requests(output, &mut queue, sent, &shared));
    let reading = pin!(read_answers(input, &mut awaited, &shared));
    let outcome = match select(writing, reading).await {
        Either::Left((Ok(()), reading)) => reading.await,
        Either::Left((outcome, _)) | Either::Right((outcome, _)) => outcome,
    };
    if let Err(cause) = outcome {
        tracing::debug!(broker = %shared.broker, %cause, "a connection ended");
        shared.fail(&cause);
    }
}

async fn write_requests(
    mut output: impl AsyncWrite + Unpin,
    queue: &mut mpsc::UnboundedReceiver<(Bytes, Awaited)>,
    sent: mpsc::UnboundedSender<Awaited>,
    shared: &Shared,
) -> io::Result<()> {
    while let Some((frame, awaited)) = queue.recv().await {
        if shared.throttled_until() > Instant::now() {
            sleep_until(shared.throttled_until()).await;
        }
        // Before the write, so that the reader's patience also covers a write that is stuck.
        sent.send(awaited).map_err(|_| io::ErrorKind::BrokenPipe)?;
        output.write_all(&frame).await?;
        output.flush().await?;
    }
    Ok(())
}

async fn read_answers(
    input: impl AsyncRead + Unpin,
    awaited: &mut mpsc::UnboundedReceiver<Awaited>,
    shared: &Shared,
) -> io::Result<()> {
    let mut input = BufReader::new(input);
    loop {
        // An idle socket is watched too, so that its closing costs no request its answer.
        let next = match select(pin!(awaited.recv()), pin!(input.fill_buf())).await {
            Either::Left((Some(next), _)) => Ok(next),
            Either::Left((None, _)) => return Ok(()),
            Either::Right((unread, _)) => Err(unread?.is_empty()),
        };
        // The scheduler can make `recv` yield although a request is waiting.
        let next = next.or_else(|closed| match awaited.try_recv() {
            Ok(next) => Ok(next),
            Err(_) if closed => Err(io::ErrorKind::UnexpectedEof.into()),
            Err(_) => Err(io::Error::other("it sent what was not asked for")),
        })?;
        let mut reading = pin!(frame::read(&mut input, next.correlation_id));
        let answer = loop {
            match timeout(next.patience, &mut reading).await {
                Ok(answer) => break answer?,
                Err(_) if shared.throttled_until() + next.patience > Instant::now() => {}
                Err(_) => return Err(silence(next.patience)),
            }
        };
        // Whoever asked may have stopped waiting.
        drop(next.answer.send(answer));
    }
}

fn silence(waited: Duration) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {waited:?}"))
}
