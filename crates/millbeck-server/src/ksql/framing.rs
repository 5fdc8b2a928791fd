//! The ways in which a query's rows are laid out in a reply.

use std::io::{self, Write};

use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use millbeck_formats::{Encoder, Field, Format, RecordPart, Value};
use millbeck_sql::RowSink;
use millbeck_sql::service::{Ending, Header, QueryKind};
use serde_json::json;

use super::schemas;
use super::values::write_row;
use crate::error::{ApiError, Code, Result};
use crate::outlet::Outlet;

pub(super) const V1: &str = "application/vnd.ksql.v1+json";
pub(super) const JSON: &str = "application/json";
pub(super) const DELIMITED: &str = "application/vnd.ksqlapi.delimited.v1";
const PROTOBUF: &str = "application/vnd.ksql.v1+protobuf";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Accepted {
    V1,
    Json,
    Delimited,
    Protobuf,
}

impl Accepted {
    const ALL: [Self; 4] = [Self::V1, Self::Json, Self::Delimited, Self::Protobuf];

    /// The first that the `Accept` header names.
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        let named = headers
            .get_all(header::ACCEPT)
            .iter()
            .filter_map(|value| value.to_str().ok());
        let mut named = named.flat_map(|list| list.split([',', ';'])).map(str::trim);
        named.find_map(|name| {
            Self::ALL
                .into_iter()
                .find(|known| known.media_type().eq_ignore_ascii_case(name))
        })
    }

    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::V1 => V1,
            Self::Json => JSON,
            Self::Delimited => DELIMITED,
            Self::Protobuf => PROTOBUF,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// An array of objects, one to a line, which say what they are.
    Frames,
    /// The same, with each row as a Protobuf message.
    Protobuf,
    /// A bare value on each line.
    Lines,
    /// The same values in one array.
    Array,
    /// A WebSocket's messages, one to a line.
    Messages,
}

pub(super) struct RowWriter<'a> {
    outlet: &'a mut Outlet,
    framing: Framing,
    columns: Vec<Field>,
    /// Clients read frames by the line. Where a last frame is sure to come, each is ended at once.
    has_last_frame: bool,
    protobuf: Option<Encoder>,
}

impl<'a> RowWriter<'a> {
    pub(super) fn begin(framing: Framing, header: &Header, outlet: &'a mut Outlet) -> Result<Self> {
        let Header {
            id,
            columns,
            schema,
            ..
        } = header;
        let mut protobuf = None;
        let first = match framing {
            Framing::Frames => json!({ "header": { "queryId": id, "schema": schema } }),
            Framing::Protobuf => {
                let (encoder, text) = protobuf_for(columns)?;
                protobuf = Some(encoder);
                json!({ "header": { "queryId": id, "schema": schema, "protoSchema": text } })
            }
            Framing::Lines | Framing::Array => json!({
                "queryId": id,
                "columnNames": columns.iter().map(|column| &column.name).collect::<Vec<_>>(),
                "columnTypes": columns.iter().map(|column| column.sql_type.to_string()).collect::<Vec<_>>(),
            }),
            Framing::Messages => columns.iter().map(schemas::field).collect(),
        };
        let writer = Self {
            outlet,
            framing,
            columns: columns.clone(),
            has_last_frame: header.kind != QueryKind::TablePull,
            protobuf,
        };
        let is_enclosed = writer.is_enclosed();
        writer.outlet.keeps_alive = matches!(framing, Framing::Frames | Framing::Protobuf);
        writer.outlet.buffer.extend(is_enclosed.then_some(b'['));
        writer.outlet.buffer.extend(first.to_string().bytes());
        writer.outlet.buffer.extend(writer.separators().1);
        Ok(writer)
    }

    fn is_enclosed(&self) -> bool {
        !matches!(self.framing, Framing::Lines | Framing::Messages)
    }

    /// What comes before and after each element but the first.
    fn separators(&self) -> (&'static [u8], &'static [u8]) {
        match self.framing {
            Framing::Frames | Framing::Protobuf if self.has_last_frame => (b"", b",\n"),
            Framing::Frames | Framing::Protobuf => (b",\n", b""),
            Framing::Array => (b",", b""),
            Framing::Lines | Framing::Messages => (b"", b"\n"),
        }
    }

    fn write(&mut self, values: &[Value], is_deletion: bool) -> io::Result<()> {
        let is_bare = matches!(self.framing, Framing::Lines | Framing::Array);
        if is_bare && is_deletion {
            return Ok(());
        }
        let (before, after) = self.separators();
        let mut message = Vec::new();
        if let Some(encoder) = &self.protobuf {
            encoder
                .encode(values, &mut message)
                .map_err(io::Error::other)?;
        }
        let out = &mut self.outlet.buffer;
        let start = out.len();
        // The error's frame must not follow half a row.
        let whole_row = |out: &mut Vec<u8>| {
            write_row(values, &self.columns, out).inspect_err(|_| out.truncate(start))
        };
        out.extend(before);
        match self.framing {
            Framing::Lines | Framing::Array => whole_row(out)?,
            Framing::Protobuf => write!(
                out,
                r#"{{"row":{{"protobufBytes":"{}""#,
                STANDARD.encode(message)
            )?,
            Framing::Frames | Framing::Messages => {
                out.extend(br#"{"row":{"columns":"#);
                whole_row(out)?;
            }
        }
        if !is_bare {
            out.extend(
                if is_deletion {
                    r#","tombstone":true}}"#
                } else {
                    "}}"
                }
                .bytes(),
            );
        }
        out.extend(after);
        self.outlet.flush_if_full()
    }

    pub(super) fn end(self, outcome: Result<Ending>) -> Result<()> {
        let (framing, before, is_enclosed) =
            (self.framing, self.separators().0, self.is_enclosed());
        let write = |last: Option<serde_json::Value>, out: &mut Vec<u8>| {
            if let Some(last) = last {
                out.extend(before.iter().chain(last.to_string().as_bytes()));
                out.extend((!is_enclosed).then_some(b'\n'));
            }
            out.extend(is_enclosed.then_some(b']'));
        };
        let ending = match outcome {
            Ok(ending) => ending,
            Err(error) => {
                return self
                    .outlet
                    .fail(error, |error, out| write(Some(framing.failure(error)), out));
            }
        };
        let is_framed = matches!(framing, Framing::Frames | Framing::Protobuf);
        let message = if ending == Ending::LimitReached {
            "Limit Reached"
        } else {
            "Query Completed"
        };
        let last = (is_framed && self.has_last_frame).then(|| json!({ "finalMessage": message }));
        write(last, &mut self.outlet.buffer);
        Ok(())
    }
}

impl Framing {
    pub(super) fn failure(self, error: &ApiError) -> serde_json::Value {
        match self {
            Self::Frames | Self::Protobuf => json!({ "errorMessage": error.to_json() }),
            Self::Lines | Self::Array => error.to_json(),
            Self::Messages => json!({ "error": error.message }),
        }
    }
}

fn protobuf_for(columns: &[Field]) -> Result<(Encoder, String)> {
    let refuse =
        |cause| Code::BadRequest.because(format_args!("these rows have no Protobuf form: {cause}"));
    let format = Format::named("PROTOBUF_NOSR")
        .ok_or_else(|| Code::Internal.because("Protobuf is missing"))?;
    let part = RecordPart::new(columns.to_vec(), format, true);
    Ok((
        part.encoder().map_err(refuse)?,
        part.proto_file().map_err(refuse)?,
    ))
}

impl RowSink for RowWriter<'_> {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        self.write(values, false)
    }

    fn deletion(&mut self, values: &[Value]) -> io::Result<()> {
        self.write(values, true)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.outlet.flush()
    }
}
