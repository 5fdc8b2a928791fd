//! The console's files, which are a part of the binary.

use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};

use crate::error::{Code, Result};

/// Nothing is loaded from elsewhere, no text in a page can run, and no other page can frame it.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../console/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "dom.js",
    "format.js",
    "icons.js",
    "index.html",
    "live.js",
    "logo.svg",
    "main.js",
    "pages/diagnosis.js",
    "pages/editor.js",
    "pages/flow.js",
    "pages/layout.js",
    "pages/query.js",
    "pages/source.js",
    "parts.js",
    "results/chart.js",
    "results/grid.js",
    "results/result.js",
    "results/rows.js",
    "sql/complete.js",
    "sql/field.js",
    "sql/tokens.js",
    "styles/base.css",
    "styles/editor.css",
    "styles/graphics.css",
    "styles/parts.css",
    "upload.js",
];

pub(super) async fn index() -> Result<Response> {
    file(Path("index.html".to_owned())).await
}

pub(super) async fn file(Path(name): Path<String>) -> Result<Response> {
    let found = FILES.iter().find(|(known, _)| *known == name);
    let (_, text) = found.ok_or_else(|| Code::NotFound.because("the console has no such file"))?;
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, *text).into_response())
}
