use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Line, Money, OrderId, Sku, Units};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProductEdit {
    #[schema(min_length = 1, max_length = 200)]
    pub name: String,
    #[schema(max_length = 2000)]
    pub description: Option<String>,
    pub price: Money,
    /// A retired product cannot be ordered. By default, false.
    pub retired: Option<bool>,
}

/// Always, received = available + reserved + sold.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct Stock {
    pub sku: Sku,
    pub received: i64,
    pub available: i64,
    pub reserved: i64,
    pub sold: i64,
}

impl Stock {
    pub fn none(sku: Sku) -> Self {
        Self { sku, received: 0, available: 0, reserved: 0, sold: 0 }
    }
}

/// A stock row, with what an auditor needs to check it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct StockRecord {
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub stock: Stock,
    /// The sum of its receipts.
    pub receipts: i64,
    /// Grows with each change.
    pub revision: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReceipt {
    pub quantity: Units,
}

/// What inventory did for one order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ReservationRecord {
    pub order_id: OrderId,
    /// `held`, `refused`, `sold`, `released` or `tombstone`.
    pub state: String,
    pub lines: Vec<Line>,
}

/// What payment did for one order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PaymentRecord {
    pub order_id: OrderId,
    /// `paid` for a confirmed order that is settled, and `reversed` for a cancelled one.
    pub state: String,
    /// The provider's id of the PaymentIntent.
    pub intent: Option<String>,
}

/// A product as the catalogue last heard of it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct Listing {
    pub sku: Sku,
    pub name: String,
    pub description: String,
    pub price: Money,
    pub available: i64,
    /// When the catalogue last had news of this product.
    pub as_of: chrono::DateTime<chrono::Utc>,
}
