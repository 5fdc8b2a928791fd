//! Makes a stream of a file that was dropped on the page.

use std::io::Write;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::{Extension, Json};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::app::{App, blocking};
use crate::error::{Code, Result};
use crate::guard::Caller;
use crate::request::{one_line, received};

#[derive(Deserialize)]
pub(super) struct Arguments {
    name: String,
}

/// The file is kept until it has been loaded, since its types are inferred from all of it.
pub(super) async fn load(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    Query(Arguments { name }): Query<Arguments>,
    body: Body,
) -> Result<Json<Value>> {
    caller.must_be_writer()?;
    let cannot_keep =
        |cause| Code::Internal.because(format_args!("the file cannot be kept: {cause}"));
    let mut file = tempfile::NamedTempFile::new().map_err(cannot_keep)?;
    let (mut chunks, mut bytes, limit) =
        (body.into_data_stream(), 0, app.config.limits.upload_bytes);
    while let Some(chunk) = chunks.next().await.map(received).transpose()? {
        bytes += chunk.len() as u64;
        if bytes > limit {
            let message = format!(
                "the file has more than {limit} bytes, which is the limit that millbeck.max.upload.bytes sets"
            );
            return Err(Code::TooLarge.because(message));
        }
        tokio::task::block_in_place(|| file.write_all(&chunk)).map_err(cannot_keep)?;
    }
    blocking(move || {
        let name = name.trim().to_uppercase();
        let notes = app.service()?.client().load(&name, file.path());
        let notes = notes.map_err(|error| Code::BadRequest.because(one_line(&error)))?;
        tracing::info!(user = caller.name, stream = name, bytes, "loaded a file");
        Ok(Json(json!({ "source": name, "notes": notes })))
    })
    .await
}
