//! Refusals and failures, in the form that ksqlDB's clients read.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// ksqlDB's error codes. The HTTP status is the code divided by 100.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Code {
    BadRequest = 40000,
    BadStatement = 40001,
    QueryOnWrongRoute = 40002,
    TooManyPushQueries = 40003,
    NotAuthenticated = 40100,
    Forbidden = 40300,
    NotFound = 40400,
    NotAcceptable = 40600,
    TimedOut = 40800,
    TooLarge = 41300,
    AssertionFailed = 41700,
    NoRegistry = 42801,
    RateLimited = 42900,
    Internal = 50000,
    NotCaughtUp = 50301,
    Starting = 50302,
    ShuttingDown = 50303,
}

#[derive(Debug, Clone)]
pub(crate) struct ApiError {
    pub code: Code,
    pub message: String,
    /// The statement at fault, and the entities of those that ran before it.
    statement: Option<(String, Vec<Value>)>,
}

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

impl Code {
    pub(crate) fn because(self, message: impl Display) -> ApiError {
        ApiError {
            code: self,
            message: message.to_string(),
            statement: None,
        }
    }
}

impl ApiError {
    pub(crate) fn in_statement(mut self, text: &str, entities: Vec<Value>) -> Self {
        self.statement = Some((text.to_owned(), entities));
        self
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut error = json!({
            "@type": "generic_error",
            "error_code": self.code as u32,
            "message": self.message,
        });
        if let Some((text, entities)) = &self.statement {
            error["@type"] = json!("statement_error");
            error["statementText"] = json!(text);
            error["entities"] = json!(entities);
        }
        error
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        if self.code == Code::Internal {
            tracing::error!(error = self.message, "a request failed");
        }
        let status = StatusCode::from_u16((self.code as u32 / 100) as u16);
        let status = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, Json(self.to_json())).into_response()
    }
}

/// Why a server could not start, or could not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}
