use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};
use utoipa::{IntoParams, ToSchema};

use crate::{DeadlineSeconds, Money, OrderId, PaymentMethod, Quantity, Reason, Sku, Style};

/// A customer's basket. The server sets the prices.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOrder {
    /// Lines that repeat a SKU add up.
    #[schema(min_items = 1, max_items = 100)]
    pub items: Vec<NewItem>,
    pub payment_method: PaymentMethod,
    /// By default, choreography.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saga: Option<Style>,
    /// By default, 60.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_seconds: Option<DeadlineSeconds>,
    /// The total that the customer saw. The order is refused if prices now give another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_total: Option<Money>,
}

impl NewOrder {
    pub const MAX_ITEMS: usize = 100;
    /// Card processors take nothing smaller.
    pub const MIN_TOTAL: i64 = 50;
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewItem {
    pub sku: Sku,
    pub quantity: Quantity,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Order {
    pub id: OrderId,
    pub status: Status,
    pub reason: Option<Reason>,
    pub settlement: Settlement,
    pub saga: Style,
    pub items: Vec<Item>,
    pub total: Money,
    pub currency: String,
    pub placed_at: DateTime<Utc>,
    pub deadline: DateTime<Utc>,
    pub decided_at: Option<DateTime<Utc>>,
    pub settled_at: Option<DateTime<Utc>>,
    /// Only in the operator's list. An order sent without a key has its id for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// Null when the order was not sampled.
    pub trace_id: Option<String>,
    pub links: Links,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Item {
    pub sku: Sku,
    pub quantity: Quantity,
    pub unit_price: Money,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Links {
    #[serde(rename = "self")]
    pub this: String,
    pub page: String,
    pub trace: Option<String>,
}

/// The outcome. It changes once, from `pending`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, ToSchema, Display, IntoStaticStr, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Status {
    Pending,
    Confirmed,
    Cancelled,
}

/// `done` once the stock is sold, or everything is undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, ToSchema, Display, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Settlement {
    Pending,
    Done,
    NeedsAttention,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OrderFilter {
    pub status: Option<Status>,
    pub settlement: Option<Settlement>,
}

/// The orders decided in one second.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct Throughput {
    pub second: DateTime<Utc>,
    pub confirmed: i64,
    pub cancelled: i64,
    /// Times from placed to decided.
    pub p50_ms: f64,
    pub p99_ms: f64,
}
