//! The bodies of the HTTP API.

mod history;
mod operations;
mod orders;
mod stock;

pub use history::*;
pub use operations::*;
pub use orders::*;
use serde::{Deserialize, Serialize};
pub use stock::*;
use utoipa::ToSchema;

/// Part of a list. Pass `next` as `?after=` for the rest.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

/// An RFC 9457 problem document.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProblemDocument {
    pub r#type: String,
    pub title: String,
    pub status: u16,
    pub detail: String,
    /// The field, header or parameter at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}
