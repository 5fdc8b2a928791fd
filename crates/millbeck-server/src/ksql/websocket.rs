//! `/ws/query`.

use std::sync::Arc;

use axum::Extension;
use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::response::Response;
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::json;

use super::framing::Framing;
use super::queries;
use crate::app::App;
use crate::error::Code;
use crate::guard::Caller;
use crate::request::parse_json;

/// The protocol's limit.
const REASON_BYTES: usize = 123;
/// The client has nothing to say but goodbye.
const INCOMING_BYTES: usize = 4096;

#[derive(Deserialize)]
pub(crate) struct Arguments {
    #[serde(default)]
    request: String,
}

pub(crate) async fn query(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Query(Arguments { request }): Query<Arguments>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let upgrade = upgrade
        .max_message_size(INCOMING_BYTES)
        .max_frame_size(INCOMING_BYTES);
    upgrade.on_upgrade(async move |mut socket| {
        if let Err(error) = converse(&mut socket, &app, caller, &request).await {
            tracing::debug!(%error, "a WebSocket ended early");
        }
    })
}

async fn converse(
    socket: &mut WebSocket,
    app: &Arc<App>,
    caller: Caller,
    request: &str,
) -> Result<(), axum::Error> {
    let opened = async {
        queries::open(
            app,
            caller,
            parse_json(request.as_bytes())?,
            Framing::Messages,
        )
        .await
    };
    let mut chunks = match opened.await {
        Ok(chunks) => chunks,
        Err(error) if error.code == Code::Internal => {
            return close(socket, close_code::ERROR, &error.message).await;
        }
        Err(error) => return close(socket, close_code::UNSUPPORTED, &error.message).await,
    };
    loop {
        let chunk = tokio::select! {
            chunk = chunks.next() => chunk,
            heard = socket.recv() => match heard.transpose()? {
                None | Some(Message::Close(_)) => return Ok(()),
                Some(_) => continue,
            },
        };
        let Some(chunk) = chunk else {
            return close(socket, close_code::NORMAL, "done").await;
        };
        for line in String::from_utf8_lossy(&chunk).lines() {
            let failure = line
                .strip_prefix(r#"{"error":"#)
                .and_then(|rest| rest.strip_suffix('}'));
            match failure.and_then(|text| serde_json::from_str::<String>(text).ok()) {
                Some(text) => return close(socket, close_code::ERROR, &text).await,
                None => socket.send(line.into()).await?,
            }
        }
    }
}

async fn close(socket: &mut WebSocket, code: u16, text: &str) -> Result<(), axum::Error> {
    socket
        .send(json!({ "error": text }).to_string().into())
        .await?;
    let reason = text[..text.floor_char_boundary(REASON_BYTES)].into();
    socket
        .send(Message::Close(Some(CloseFrame { code, reason })))
        .await
}
