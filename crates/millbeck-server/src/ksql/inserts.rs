//! `/inserts-stream`: rows in, and an acknowledgement out for each once it is durable.
//!
//! All the lines that have arrived make one batch, which is encoded while the one before it commits.
//! Acknowledgements wait as a count, so a client that reads none until it has sent all costs no memory.

use std::io::Write;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use millbeck_formats::Row;
use millbeck_sql::service::{Batch, Inserter};
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::framing::{Accepted, DELIMITED, JSON};
use super::row_reader::{RowReader, identifier};
use crate::app::{App, blocking};
use crate::error::{ApiError, Code, Result};
use crate::guard::Caller;
use crate::outlet;
use crate::request::{one_line, parse_json, received, too_large};

const BATCH_BYTES: usize = 2 << 20;
const ACKS_A_CHUNK: u64 = 2048;

#[derive(Deserialize)]
struct Arguments {
    target: String,
}

#[derive(Default, Clone)]
struct Progress {
    durable_rows: u64,
    /// What ended the stream, at the row after those.
    failure: Option<ApiError>,
}

pub(crate) async fn stream(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    caller.must_be_writer()?;
    let mut lines = Lines {
        chunks: body.into_data_stream().fuse(),
        buffer: Vec::new(),
        app: Arc::clone(&app),
    };
    let mut first = lines.next().await?.unwrap_or_default();
    let rows = first.split_off(memchr::memchr(b'\n', &first).unwrap_or(first.len()));
    let Arguments { target } = parse_json(&first)?;
    let client = app.service()?.client();
    let inserter = blocking(move || {
        let inserter = client.inserter(&identifier(&target));
        inserter.map_err(|error| Code::BadStatement.because(one_line(&error)))
    });
    let (inserter, (progress, seen)) = (inserter.await?, watch::channel(Progress::default()));
    tokio::spawn(async move {
        if let Err(error) = ingest(inserter, rows, lines, &progress).await {
            progress.send_modify(|progress| progress.failure = Some(error));
        }
    });
    let is_array = Accepted::of(&headers) == Some(Accepted::Json);
    Ok(outlet::reply(
        if is_array { JSON } else { DELIMITED },
        answers(seen, is_array),
    ))
}

struct Lines {
    chunks: stream::Fuse<BodyDataStream>,
    buffer: Vec<u8>,
    app: Arc<App>,
}

impl Lines {
    /// Waits for one whole line, and gives it with all others that have arrived.
    async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let (limit, mut whole) = (self.app.config.limits.request_bytes, 0);
        while whole < BATCH_BYTES {
            let next = if whole == 0 {
                let stopping = || Code::ShuttingDown.because("the server is shutting down");
                self.app
                    .stopping
                    .unless_begun(self.chunks.next())
                    .await
                    .ok_or_else(stopping)?
            } else {
                // The connection's task hands over one chunk at a time.
                tokio::task::yield_now().await;
                let Some(next) = self.chunks.next().now_or_never() else {
                    break;
                };
                next
            };
            let Some(chunk) = next.map(received).transpose()? else {
                whole = self.buffer.len();
                break;
            };
            let last_break = memchr::memrchr(b'\n', &chunk);
            whole = last_break.map_or(whole, |at| self.buffer.len() + at + 1);
            self.buffer.extend_from_slice(&chunk);
            match (self.buffer.len() - whole > limit, whole) {
                (true, 0) => return Err(too_large("a line", limit)),
                (true, _) => break,
                (false, _) => {}
            }
        }
        let unfinished = self.buffer.split_off(whole);
        Ok(Some(std::mem::replace(&mut self.buffer, unfinished)).filter(|lines| !lines.is_empty()))
    }
}

async fn ingest(
    inserter: Inserter,
    first: Vec<u8>,
    mut lines: Lines,
    progress: &watch::Sender<Progress>,
) -> Result<()> {
    let target = inserter.target();
    let fields = target.fields().cloned().collect();
    let reader = Arc::new(RowReader::new(fields, target.key.columns.len()));
    let (mut next, mut in_flight) = (Ok(Some(first)), None);
    loop {
        let text = match next {
            Ok(Some(text)) => text,
            ended => return landed(in_flight).await.and(ended.map(drop)),
        };
        let (reader, mut batch) = (Arc::clone(&reader), inserter.batch());
        let (fault, batch) =
            blocking(move || Ok((encode(&text, &reader, &mut batch).err(), batch))).await?;
        landed(in_flight).await?;
        let progress = progress.clone();
        in_flight = Some(tokio::task::spawn_blocking(move || {
            let rows = batch.rows();
            // The client must hear of a failure even if it sends no more until it has.
            let outcome = batch
                .commit()
                .map_err(|error| Code::Internal.because(one_line(&error)));
            progress.send_modify(|progress| match &outcome {
                Ok(()) => progress.durable_rows += rows,
                Err(error) => progress.failure = Some(error.clone()),
            });
            outcome
        }));
        next = match fault {
            Some(fault) => Err(Code::BadRequest.because(fault)),
            None => lines.next().await,
        };
    }
}

async fn landed(commit: Option<JoinHandle<Result<()>>>) -> Result<()> {
    let Some(commit) = commit else { return Ok(()) };
    commit
        .await
        .map_err(|cause| Code::Internal.because(cause))?
}

/// Adds rows until one is at fault.
fn encode(text: &[u8], reader: &RowReader, batch: &mut Batch) -> Result<(), String> {
    let (mut row, mut start) = (Row::new(), 0);
    for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
        let line = text[start..end].trim_ascii();
        start = end + 1;
        if !line.is_empty() {
            let time_ms = reader.read(line, &mut row)?;
            batch.add(&row, time_ms).map_err(|error| one_line(&error))?;
        }
    }
    Ok(())
}

fn answers(seen: watch::Receiver<Progress>, is_array: bool) -> impl Stream<Item = Bytes> {
    let write = move |out: &mut Vec<u8>, number: u64, answer: std::fmt::Arguments<'_>| {
        out.extend((is_array && number > 0).then_some(b','));
        out.write_fmt(answer).expect("a vector takes any bytes");
        out.extend((!is_array).then_some(b'\n'));
    };
    let answers = stream::unfold(Some((seen, 0)), move |state| async move {
        let (mut seen, answered) = state?;
        let has_news =
            |progress: &Progress| progress.durable_rows > answered || progress.failure.is_some();
        let Progress {
            durable_rows,
            failure,
        } = seen.wait_for(has_news).await.ok()?.clone();
        let (mut out, end) = (Vec::new(), durable_rows.min(answered + ACKS_A_CHUNK));
        for number in answered..end {
            write(
                &mut out,
                number,
                format_args!(r#"{{"status":"ok","seq":{number}}}"#),
            );
        }
        let Some(failure) = failure.filter(|_| end == durable_rows) else {
            return Some((out.into(), Some((seen, end))));
        };
        let mut error = failure.to_json();
        (error["status"], error["seq"]) = ("error".into(), end.into());
        write(&mut out, end, format_args!("{error}"));
        Some((out.into(), None))
    });
    let bracket = move |text| stream::iter(is_array.then_some(Bytes::from_static(text)));
    bracket(b"[").chain(answers).chain(bracket(b"]"))
}
