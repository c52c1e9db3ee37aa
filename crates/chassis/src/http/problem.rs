use std::collections::BTreeMap;

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use contracts::api::ProblemDocument;
use opentelemetry::trace::TraceContextExt;
use sagabus::SubmitError;

/// An error, answered as an RFC 9457 problem document.
#[derive(Clone, Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
    pub field: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), field: None }
    }

    /// Names the field, header or parameter at fault.
    pub fn at(self, field: impl Into<String>) -> Self {
        let field = field.into();
        Self {
            status: self.status,
            detail: format!("{field}: {}", self.detail),
            field: Some(field),
        }
    }

    pub fn invalid(field: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail).at(field)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }

    pub fn unauthorized() -> Self {
        let detail =
            "send `Authorization: Bearer <operator token>`; `sagashop token` prints the token";
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    /// This request changed nothing.
    pub fn unavailable(cause: impl std::fmt::Display) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{cause}; this request changed nothing, so try again"),
        )
    }

    /// This request may or may not have taken effect.
    pub fn unknown_outcome(cause: impl std::fmt::Display) -> Self {
        let advice =
            "the outcome is not known yet, so repeat the request with the same Idempotency-Key";
        Self::new(StatusCode::GATEWAY_TIMEOUT, format!("{cause}; {advice}"))
    }

    /// The cause goes to the log, not to the caller.
    pub fn internal(error: impl Into<anyhow::Error>) -> Self {
        let trace_id = opentelemetry::Context::current().span().span_context().trace_id();
        tracing::error!(error = format!("{:#}", error.into()), %trace_id, "a request failed");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "something went wrong; the service's log has the cause",
        )
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let document = ProblemDocument {
            r#type: "about:blank".to_owned(),
            title: self.status.canonical_reason().unwrap_or_default().to_owned(),
            status: self.status.as_u16(),
            detail: self.detail,
            field: self.field,
        };
        let mut response =
            (self.status, [(CONTENT_TYPE, "application/problem+json")], Json(document))
                .into_response();
        let advice = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            StatusCode::UNAUTHORIZED => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            _ => None,
        };
        response.headers_mut().extend(advice);
        response
    }
}

impl From<SubmitError> for Problem {
    fn from(error: SubmitError) -> Self {
        match error {
            SubmitError::Unavailable => Self::unavailable(error),
            SubmitError::Unknown => Self::unknown_outcome(error),
            SubmitError::Failed(_) => Self::internal(error),
        }
    }
}

impl From<sqlx::Error> for Problem {
    fn from(error: sqlx::Error) -> Self {
        sagabus::Error::from(error).into()
    }
}

impl From<sagabus::Error> for Problem {
    fn from(error: sagabus::Error) -> Self {
        match &error {
            _ if error.is_outage() => Self::unavailable("the database is unavailable"),
            sagabus::Error::Database(sqlx::Error::Database(refusal))
                if refusal.code().as_deref() == Some("22021") =>
            {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "text cannot hold the NUL character")
            }
            _ => Self::internal(error),
        }
    }
}

/// The answer of `/readyz`: the cause of each part that is down.
pub struct Readiness(pub BTreeMap<String, String>);

impl IntoResponse for Readiness {
    fn into_response(self) -> Response {
        let causes: Vec<_> =
            self.0.iter().map(|(part, cause)| format!("{part}: {cause}")).collect();
        match causes.is_empty() {
            true => "ready\n".into_response(),
            false => {
                Problem::new(StatusCode::SERVICE_UNAVAILABLE, causes.join("; ")).into_response()
            }
        }
    }
}
