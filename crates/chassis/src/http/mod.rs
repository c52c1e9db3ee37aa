//! Reading requests, answering with problems, and calling other services.

mod extract;
mod overload;
mod paging;
mod problem;
mod upstream;

pub use extract::{Body, IdempotencyKey, MAX_BODY_BYTES, Path, Query, Wait};
pub use overload::Overload;
pub use paging::Paging;
pub use problem::{Problem, Readiness};
pub use upstream::Upstream;

/// What most routes return.
pub type Answer<T> = Result<axum::Json<T>, Problem>;
