//! A frame is a length, a header and a body.

use std::io;

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
use millbeck_log::Error;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Address, Api, Buffer};
use crate::fault::Fault;

/// Above any fetch, and below what a TLS alert or "HTTP" reads as when taken for a length.
const MAX_FRAME_BYTES: usize = 256 << 20;

pub(super) fn encode<R: Api>(
    request: &R,
    version: i16,
    correlation_id: i32,
    client_id: &StrBytes,
) -> Result<Bytes, Fault> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY as i16)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(client_id.clone()));
    let header_version = R::header_version(version);
    let encoded = header
        .compute_size(header_version)
        .and_then(|header_bytes| {
            let length = header_bytes + request.compute_size(version)?;
            let mut frame = Buffer::with_capacity(4 + length);
            frame.put_i32(length.try_into()?);
            header.encode(&mut *frame, header_version)?;
            request.encode(&mut *frame, version)?;
            Ok(frame.freeze())
        });
    encoded.map_err(|cause| {
        Fault::Fatal(Error::Refused {
            action: format!("encode a {:?} request", R::KEY),
            reason: cause.to_string(),
        })
    })
}

/// Reads the next frame, which must answer the request with this id.
pub(super) async fn read(
    stream: &mut (impl AsyncRead + Unpin),
    correlation_id: i32,
) -> io::Result<Bytes> {
    let invalid = |reason| Err(io::Error::new(io::ErrorKind::InvalidData, reason));
    let length = stream.read_u32().await? as usize;
    if !(4..=MAX_FRAME_BYTES).contains(&length) {
        return invalid(
            "its answer is not in Kafka's protocol; check the port and security.protocol",
        );
    }
    let mut frame = Buffer::with_capacity(length);
    let mut room = (&mut *frame).limit(length);
    while room.has_remaining_mut() {
        if stream.read_buf(&mut room).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let frame = frame.freeze();
    if !frame.starts_with(&correlation_id.to_be_bytes()) {
        return invalid("it answered another request");
    }
    Ok(frame)
}

pub(super) fn decode<R: Api>(mut frame: Bytes, version: i16) -> io::Result<R::Response> {
    ResponseHeader::decode(&mut frame, R::Response::header_version(version))
        .and_then(|_| R::Response::decode(&mut frame, version))
        .map_err(|cause| {
            let reason = format!("its answer to {:?} cannot be read: {cause}", R::KEY);
            io::Error::new(io::ErrorKind::InvalidData, reason)
        })
}

/// Says what went wrong on a connection.
pub(super) fn describe(broker: &Address, cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => format!("the broker at {broker} closed the connection"),
        _ => format!("the broker at {broker}: {cause}"),
    }
}
