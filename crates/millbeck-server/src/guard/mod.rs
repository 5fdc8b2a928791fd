//! What every request passes before its route: where it comes from, and who sent it.

mod origin;
mod users;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use millbeck_sql::service::Done;
pub(crate) use origin::{HostCheck, Origins};
pub use users::{Credential, Role};
pub(crate) use users::{Users, new_secret};

use crate::error::{Code, Result};

/// Probes carry no credentials. Calls between servers carry their own.
const OPEN_PATHS: [&str; 3] = ["/chc/live", "/chc/ready", "/peer/*"];

pub(crate) struct Guard {
    pub origins: Origins,
    /// With `None`, everyone is a writer.
    pub users: Option<Users>,
    /// Further paths that anyone may read. One that ends in `*` is a prefix.
    pub open_paths: Vec<String>,
}

/// Who made a request. The guard puts it among the request's extensions.
#[derive(Debug, Clone)]
pub(crate) struct Caller {
    pub name: Option<String>,
    pub role: Role,
}

impl Caller {
    /// Records who has changed the catalogue.
    pub(crate) fn log(&self, done: &Done) {
        if let Done::Changed(change) = done {
            tracing::info!(user = self.name, command = change.id, "{}", change.message);
        }
    }

    pub(crate) fn must_be_writer(&self) -> Result<()> {
        match self.role {
            Role::Writer => Ok(()),
            Role::Reader => Err(Code::Forbidden.because(format_args!(
                "{} may only read",
                self.name
                    .as_deref()
                    .unwrap_or("a caller without credentials")
            ))),
        }
    }
}

pub(crate) async fn admit(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Response {
    let foreign_origin = match guard.origins.check(&request) {
        Ok(origin) => origin,
        Err(refusal) => return refusal.into_response(),
    };
    let authorization = request.headers().get(header::AUTHORIZATION).cloned();
    let path = request.uri().path().to_owned();
    let mut response = if foreign_origin.is_some() && request.method() == Method::OPTIONS {
        preflight()
    } else if let Some(caller) = guard.identify(authorization, &path).await {
        request.extensions_mut().insert(caller);
        next.run(request).await
    } else {
        let challenge = [(
            header::WWW_AUTHENTICATE,
            "Basic realm=\"millbeck\", charset=\"UTF-8\"",
        )];
        let refusal = Code::NotAuthenticated.because("the password or token is missing or wrong");
        (challenge, refusal).into_response()
    };
    let headers = response.headers_mut();
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    if let Some(origin) = foreign_origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::VARY, HeaderValue::from_static("origin"));
    }
    response
}

impl Guard {
    async fn identify(&self, authorization: Option<HeaderValue>, path: &str) -> Option<Caller> {
        let anyone = |role| Some(Caller { name: None, role });
        let Some(users) = &self.users else {
            return anyone(Role::Writer);
        };
        if let Some(header) = authorization.as_ref().and_then(|value| value.to_str().ok())
            && let Some((name, role)) = users.identify(header).await
        {
            let name = Some(name.to_owned());
            return Some(Caller { name, role });
        }
        let covers = |open: &str| {
            open.strip_suffix('*')
                .map_or(open == path, |prefix| path.starts_with(prefix))
        };
        let mut open_paths = OPEN_PATHS
            .into_iter()
            .chain(self.open_paths.iter().map(String::as_str));
        open_paths.any(covers).then(|| anyone(Role::Reader))?
    }
}

fn preflight() -> Response {
    let allowed = [
        (
            header::ACCESS_CONTROL_ALLOW_METHODS,
            "GET, POST, PUT, DELETE",
        ),
        (
            header::ACCESS_CONTROL_ALLOW_HEADERS,
            "accept, authorization, content-type",
        ),
    ];
    (StatusCode::NO_CONTENT, allowed).into_response()
}
