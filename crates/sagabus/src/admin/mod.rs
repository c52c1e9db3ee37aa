//! Routes and a small page for operators: sagas, their histories and timers, and failed messages.
//!
//! ```no_run
//! # fn mount(bus: sagabus::Bus) -> axum::Router {
//! axum::Router::new().nest("/sagabus", sagabus::admin::router(bus))
//! # }
//! ```
//!
//! The routes check no credentials, so put your own in front of them. For a bearer token, guard only
//! [`api`], and open the page as `/sagabus#token=…`.
//!
//! | route | |
//! |---|---|
//! | `GET /` | the page |
//! | `GET /api/sagas` | filtered as by a [`SagaFilter`] |
//! | `GET /api/sagas/{id}` | a [`SagaDetail`] |
//! | `GET /api/failed` | [`FailedMessage`]s, by `cause`, `after` and `limit` |
//! | `GET /api/failed/groups` | counted by cause |
//! | `POST /api/failed/retry`, `…/discard` | `{"id": …}` or `{"cause": …}`; answers `{"count": …}` |

use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::bus::Bus;
use crate::error::Error;
use crate::store::failed::{FailureGroup, Selection};
use crate::store::journal::Entry;
use crate::store::sagas::{SagaFilter, SagaRecord};
use crate::store::tasks::Task;

const POLICY: &str = "default-src 'self'; frame-ancestors 'none'";
const MAX_SHOWN_BYTES: usize = 16 * 1024;

/// The [`page`] and its [`api`].
pub fn router(bus: Bus) -> Router {
    page().merge(api(bus))
}

/// The page, which holds no data of its own. Nest it under a path that does not end in a slash.
pub fn page() -> Router {
    let file = |content_type, text: &'static str| {
        get(async move || {
            (
                [(header::CONTENT_TYPE, content_type), (header::CONTENT_SECURITY_POLICY, POLICY)],
                text,
            )
        })
    };
    let index = async |uri: axum::extract::OriginalUri| {
        // The files are found from the last part of the path, so that the page works behind any prefix.
        let base = uri
            .path()
            .rsplit('/')
            .next()
            .filter(|last| last.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)));
        let base = base.filter(|base| !base.is_empty()).unwrap_or(".");
        (
            [(header::CONTENT_SECURITY_POLICY, POLICY)],
            axum::response::Html(include_str!("page.html").replace("{base}", base)),
        )
    };
    Router::new()
        .route("/", get(index))
        .route("/page.js", file("text/javascript; charset=utf-8", include_str!("page.js")))
        .route("/page.css", file("text/css; charset=utf-8", include_str!("page.css")))
}

/// The routes under `/api`.
pub fn api(bus: Bus) -> Router {
    Router::new()
        .route("/api/sagas", get(sagas))
        .route("/api/sagas/{id}", get(saga))
        .route("/api/failed", get(failed))
        .route("/api/failed/groups", get(groups))
        .route("/api/failed/retry", post(retry))
        .route("/api/failed/discard", post(discard))
        .with_state(bus)
}

/// All that one service knows of one correlation id.
#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct SagaDetail {
    /// The state of each saga or machine that has it for its key.
    pub states: Vec<SagaRecord>,
    /// Oldest first.
    pub history: Vec<Entry>,
    /// Its timers, calls and retries.
    pub tasks: Vec<Task>,
}

/// A failed message, fit to be shown.
#[derive(Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedMessage {
    /// What it is, and why it failed.
    #[serde(flatten)]
    pub task: Task,
    /// The id of its trace, if it has one.
    pub trace_id: Option<String>,
    /// As text, without its secrets, and cut at 16 KiB. The stored bytes are intact.
    pub body: String,
}

type Answer<T> = Result<Json<T>, Error>;

async fn sagas(
    State(bus): State<Bus>,
    Query(filter): Query<SagaFilter>,
) -> Answer<Vec<SagaRecord>> {
    Ok(Json(states(&bus, &filter).await?))
}

async fn saga(State(bus): State<Bus>, Path(id): Path<Uuid>) -> Answer<SagaDetail> {
    let states = states(&bus, &SagaFilter { id: Some(id), ..SagaFilter::default() }).await?;
    let tasks = bus.tasks(id).await?.into_iter().map(|task| show(&bus, task).task).collect();
    Ok(Json(SagaDetail { states, history: bus.history(id).await?, tasks }))
}

async fn states(bus: &Bus, filter: &SagaFilter) -> Result<Vec<SagaRecord>, Error> {
    let shown = |saga: SagaRecord| SagaRecord { state: bus.without_secrets(saga.state), ..saga };
    Ok(bus.sagas(filter).await?.into_iter().map(shown).collect())
}

#[derive(Deserialize)]
struct FailedFilter {
    cause: Option<String>,
    after: Option<Uuid>,
    limit: Option<u16>,
}

async fn failed(
    State(bus): State<Bus>,
    Query(filter): Query<FailedFilter>,
) -> Answer<Vec<FailedMessage>> {
    let failed = bus
        .failed(filter.cause.as_deref(), filter.after, filter.limit.unwrap_or(100).into())
        .await?;
    Ok(Json(failed.into_iter().map(|task| show(&bus, task)).collect()))
}

fn show(bus: &Bus, task: Task) -> FailedMessage {
    let (trace_id, mut body) =
        (task.trace_id(), bus.without_secrets(String::from_utf8_lossy(&task.body).into_owned()));
    body.truncate(body.floor_char_boundary(MAX_SHOWN_BYTES));
    FailedMessage {
        task: Task { error: task.error.map(|error| bus.without_secrets(error)), ..task },
        trace_id,
        body,
    }
}

async fn groups(State(bus): State<Bus>) -> Answer<Vec<FailureGroup>> {
    Ok(Json(bus.failure_groups().await?))
}

/// It must be sent as JSON, which a form on another site cannot do.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Selected {
    Id(Uuid),
    Cause(String),
}

impl Selected {
    fn selection(&self) -> Selection<'_> {
        match self {
            Self::Id(id) => Selection::One(*id),
            Self::Cause(cause) => Selection::Cause(cause),
        }
    }
}

async fn retry(State(bus): State<Bus>, Json(selected): Json<Selected>) -> Answer<Value> {
    Ok(Json(json!({"count": bus.retry(selected.selection()).await?})))
}

async fn discard(State(bus): State<Bus>, Json(selected): Json<Selected>) -> Answer<Value> {
    Ok(Json(json!({"count": bus.discard(selected.selection()).await?})))
}

/// An RFC 9457 problem document.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let code = if let Self::Database(sqlx::Error::Database(refusal)) = &self {
            refusal.code()
        } else {
            None
        };
        let (status, detail) = match &self {
            Self::Owed => (StatusCode::CONFLICT, self.to_string()),
            _ if self.is_outage() => {
                (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable".into())
            }
            _ if code.as_deref() == Some("22021") => {
                (StatusCode::UNPROCESSABLE_ENTITY, "text cannot hold the NUL character".into())
            }
            _ => {
                tracing::error!(error = %self, "a request failed");
                (
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "something went wrong; the service's log has the cause".into(),
                )
            }
        };
        let problem = json!({"type": "about:blank", "title": status.canonical_reason(), "status": status.as_u16(), "detail": detail});
        (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(problem))
            .into_response()
    }
}
