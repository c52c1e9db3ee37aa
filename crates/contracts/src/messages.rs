use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumDiscriminants, EnumIter, IntoStaticStr};
use utoipa::ToSchema;

use crate::{Money, OrderId, PaymentMethod, Quantity, Sku, Style};

/// Everything that goes through the broker. Events are in the past tense, and each type has one
/// publisher. Readers ignore fields that they do not know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, ToSchema, EnumDiscriminants)]
#[serde(tag = "type", content = "data")]
#[strum_discriminants(name(MessageType), derive(Display, EnumIter, IntoStaticStr))]
pub enum Message {
    /// The order is priced and stored.
    OrderPlaced { order_id: OrderId, saga: Style, lines: Vec<Line>, charge: Charge },
    /// The order is confirmed, for good. Repeated until the order is settled.
    OrderConfirmed { order_id: OrderId, total: Money },
    /// The order is cancelled, for good. Repeated until the order is settled.
    OrderCancelled { order_id: OrderId, reason: Reason },

    /// Every line is held for the order.
    StockReserved { order_id: OrderId },
    /// Nothing is held, because some products are short.
    StockRefused { order_id: OrderId, short: Vec<Sku> },
    /// What was held is sold.
    StockCommitted { order_id: OrderId },
    /// The order holds no stock, and never will.
    StockReleased { order_id: OrderId },

    /// The customer has been charged.
    PaymentSucceeded { order_id: OrderId },
    /// The provider refused the charge.
    PaymentDeclined { order_id: OrderId, code: String },
    /// The order holds no money, and never will.
    PaymentReversed { order_id: OrderId, refunded: bool },
    /// The provider refused the refund, which now waits for an operator.
    ReversalFailed { order_id: OrderId, cause: String },

    /// Hold all of these lines, or none.
    ReserveStock { order_id: OrderId, lines: Vec<Line> },
    /// Sell what is held.
    CommitStock { order_id: OrderId },
    /// Undo the reservation, whether or not it has been made yet.
    ReleaseStock { order_id: OrderId },
    /// Charge the customer, unless the deadline has passed.
    ChargePayment { order_id: OrderId, charge: Charge },
    /// Undo the charge, whether or not it has been made yet.
    ReversePayment { order_id: OrderId },
    /// Confirm the order, unless it is decided already.
    ConfirmOrder { order_id: OrderId },
    /// Cancel the order, unless it is decided already.
    CancelOrder { order_id: OrderId, reason: Reason },

    /// The latest revision of some products.
    ProductsChanged { products: Vec<Product> },
    /// The latest availability of some products.
    StockChanged { levels: Vec<StockLevel> },
}

/// Some units of one product.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct Line {
    pub sku: Sku,
    pub quantity: Quantity,
}

/// What to charge, to which card, and by when.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct Charge {
    pub amount: Money,
    pub payment_method: PaymentMethod,
    pub deadline: DateTime<Utc>,
}

/// Why an order was cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, ToSchema, Display, EnumIter, IntoStaticStr, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Reason {
    OutOfStock,
    PaymentDeclined,
    DeadlinePassed,
    CustomerRequest,
}

/// A product, as its owner has it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct Product {
    pub sku: Sku,
    pub name: String,
    pub description: String,
    pub price: Money,
    /// A retired product cannot be ordered. Products are never deleted.
    pub retired: bool,
    /// Grows with each edit.
    pub revision: i64,
}

/// How many of a product can be ordered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, ToSchema, sqlx::FromRow)]
pub struct StockLevel {
    pub sku: Sku,
    pub available: i64,
    /// Grows with each change.
    pub revision: i64,
}
