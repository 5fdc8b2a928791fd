//! The web console: its files, and the routes that its pages call.
//!
//! `console/types.d.ts` describes the replies. They are the console's own, and may change with it.

mod assets;
mod cells;
mod editor;
mod overview;
mod upload;

use std::sync::Arc;

use axum::Router;
use axum::response::Redirect;
use axum::routing::{get, post};

use crate::app::App;

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/ui", get(async || Redirect::temporary("ui/")))
        .route("/ui/", get(assets::index))
        .route("/ui/{*name}", get(assets::file))
        .route("/ui/api/overview", get(overview::all))
        .route("/ui/api/query", get(overview::query))
        .route("/ui/api/records", get(overview::newest_records))
        .route("/ui/api/vocabulary", get(editor::vocabulary))
        .route("/ui/api/check", post(editor::check))
        .route("/ui/api/run", post(editor::run))
        .route("/ui/api/upload", post(upload::load))
}
