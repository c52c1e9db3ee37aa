//! Parameters that several routes share. Most are read by the service behind the route.

use contracts::{OrderId, Sku};
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// Each word must begin a word of the SKU, name or description. Case and accents do not matter.
    #[serde(default)]
    #[param(required = false)]
    pub q: String,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only described")]
pub struct Paged {
    /// The `next` of the page before.
    after: Option<String>,
    /// By default 100. No page holds more than 2000.
    #[param(maximum = 4294967295_u64)]
    limit: Option<u64>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "only described")]
pub struct OfOrder {
    id: OrderId,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "only described")]
pub struct OfProduct {
    sku: Sku,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "only described")]
pub struct Repeatable {
    /// Up to 255 characters, quoted or bare. The same key and request take effect once.
    #[param(rename = "Idempotency-Key", nullable = false)]
    idempotency_key: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "only described")]
pub struct Patient {
    /// `wait=N` holds the answer until the order is decided, for up to N seconds (at most 60).
    #[param(rename = "Prefer", nullable = false, example = "wait=10")]
    prefer: Option<String>,
}
