//! Pull queries between the servers of a cluster.
//!
//! The request is a [`Forwarded`] in JSON, under the cluster's secret. The reply is frames: a tag,
//! a length in four bytes, and that many bytes. Only an `END` frame shows that it is whole.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use millbeck_formats::{Row, Value, decode_row, encode_row};
use millbeck_sql::RowSink;
use millbeck_sql::service::{Forwarded, Peers};
use ring::digest::{SHA256, digest};
use ureq::Agent;

use crate::app::App;
use crate::error::{Code, Result};
use crate::outlet::{self, Outlet};
use crate::request::{JsonBody, one_line};

pub(crate) const PULL_PATH: &str = "/peer/v1/pull";

const ROW: u8 = 0;
const END: u8 = 1;
const FAILURE: u8 = 2;
/// A server that is frozen must not keep a standby from being asked.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const BODY_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) async fn pull(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<Forwarded>,
) -> Result<Response> {
    let service = app.service()?.clone();
    let given = headers
        .get(header::AUTHORIZATION)
        .map_or(&[][..], |value| value.as_bytes());
    // Comparing digests takes a time that says nothing about the secret.
    let is_right = |secret| {
        digest(&SHA256, authorization(secret).as_bytes()).as_ref()
            == digest(&SHA256, given).as_ref()
    };
    if !service.cluster_secret().is_some_and(is_right) {
        return Err(
            Code::NotAuthenticated.because("only the servers of this cluster may call this route")
        );
    }
    let slot = app.pull_slot()?;
    let chunks = outlet::open(&app, move |outlet| {
        let _slot = slot;
        match service.answer_forwarded(&request, &mut Frames(outlet)) {
            Ok(()) => frame(END, &mut outlet.buffer, |_| {}),
            Err(error) => frame(FAILURE, &mut outlet.buffer, |out| {
                out.extend(one_line(&error).bytes())
            }),
        }
        Ok(())
    });
    Ok(outlet::reply("application/octet-stream", chunks.await?))
}

fn authorization(secret: &str) -> String {
    format!("Peer {secret}")
}

fn frame(tag: u8, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend([tag, 0, 0, 0, 0]);
    let start = out.len();
    write(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

struct Frames<'a>(&'a mut Outlet);

impl RowSink for Frames<'_> {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        frame(ROW, &mut self.0.buffer, |out| encode_row(values, out));
        self.0.flush_if_full()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub(crate) struct HttpPeers(Agent);

impl HttpPeers {
    pub(crate) fn new(agent: Agent) -> Self {
        Self(agent)
    }
}

impl Peers for HttpPeers {
    fn pull(
        &self,
        server: &str,
        secret: &str,
        request: &Forwarded,
    ) -> io::Result<Box<dyn Iterator<Item = io::Result<Row>>>> {
        let call = self
            .0
            .post(format!("{server}{PULL_PATH}"))
            .header(header::AUTHORIZATION, authorization(secret));
        let call = call
            .config()
            .timeout_recv_response(Some(ANSWER_TIMEOUT))
            .timeout_recv_body(Some(BODY_TIMEOUT));
        let response = call
            .build()
            .send(serde_json::to_vec(request)?)
            .map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!(
                "it answered {}",
                response.status()
            )));
        }
        let mut body = BufReader::new(response.into_body().into_reader());
        Ok(Box::new(std::iter::from_fn(move || {
            read_row(&mut body).transpose()
        })))
    }
}

fn read_row(body: &mut impl Read) -> io::Result<Option<Row>> {
    let (mut head, mut content) = ([0; 5], Vec::new());
    body.read_exact(&mut head)?;
    let [tag, length @ ..] = head;
    let length = u32::from_be_bytes(length);
    if body.take(length.into()).read_to_end(&mut content)? < length as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    match tag {
        ROW => decode_row(&content).map(Some).map_err(io::Error::other),
        // Reading to the end lets the connection be used again.
        END => io::copy(body, &mut io::sink()).map(|_| None),
        _ => Err(io::Error::other(String::from_utf8_lossy(&content))),
    }
}
