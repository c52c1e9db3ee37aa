//! Who hears what. This table is all that tells the saga styles apart for inventory and payment.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};
use utoipa::ToSchema;

use crate::MessageType;

/// Outside subscribers bind their own queues to this topic exchange.
pub const EXCHANGE: &str = "sagashop";

/// One process, one database and at most one queue, all of this name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, ToSchema, Display, EnumIter, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum ServiceName {
    Order,
    Inventory,
    Payment,
    Orchestrator,
    Provider,
    Web,
}

impl ServiceName {
    /// Those that take part in sagas.
    pub const PARTICIPANTS: [Self; 4] =
        [Self::Order, Self::Inventory, Self::Payment, Self::Orchestrator];
}

/// How an order's checkout is run. `naive` is no saga, and is offered in lab mode only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    sqlx::Type
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Style {
    #[default]
    Choreography,
    Orchestration,
    Parallel,
    Naive,
}

impl Style {
    pub const SAGAS: [Self; 3] = [Self::Choreography, Self::Orchestration, Self::Parallel];
}

/// A service hears one type of message, for orders of one style.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subscription {
    pub service: ServiceName,
    pub message: MessageType,
    /// None for messages that are about no order.
    pub style: Option<Style>,
}

impl Subscription {
    pub fn routing_key(&self) -> String {
        match self.style {
            Some(style) => format!("{}.{style}", self.message),
            None => self.message.to_string(),
        }
    }
}

pub fn subscriptions() -> impl Iterator<Item = Subscription> {
    use MessageType::*;
    use ServiceName::*;

    type Styles = &'static [Option<Style>];
    const EVERY_STYLE: Styles =
        &[Some(Style::Choreography), Some(Style::Orchestration), Some(Style::Parallel)];
    const CHOREOGRAPHED: Styles = &[Some(Style::Choreography)];
    const ORCHESTRATED: Styles = &[Some(Style::Orchestration), Some(Style::Parallel)];
    const NO_ORDER: Styles = &[None];

    #[rustfmt::skip]
    const TABLE: &[(Styles, ServiceName, &[MessageType])] = &[
        (CHOREOGRAPHED, Inventory,    &[OrderPlaced, OrderConfirmed, OrderCancelled]),
        (CHOREOGRAPHED, Payment,      &[OrderPlaced, StockReserved, OrderCancelled]),
        (CHOREOGRAPHED, Order,        &[StockRefused, PaymentSucceeded, PaymentDeclined]),

        (ORCHESTRATED,  Orchestrator, &[OrderPlaced, OrderConfirmed, OrderCancelled]),
        (ORCHESTRATED,  Orchestrator, &[StockReserved, StockRefused, PaymentSucceeded, PaymentDeclined]),
        (ORCHESTRATED,  Inventory,    &[ReserveStock, CommitStock, ReleaseStock]),
        (ORCHESTRATED,  Payment,      &[ChargePayment, ReversePayment]),
        (ORCHESTRATED,  Order,        &[ConfirmOrder, CancelOrder]),

        (EVERY_STYLE,   Order,        &[StockCommitted, StockReleased, PaymentReversed, ReversalFailed]),
        (NO_ORDER,      Web,          &[ProductsChanged, StockChanged]),
    ];

    TABLE.iter().flat_map(|&(styles, service, messages)| {
        styles.iter().flat_map(move |&style| {
            messages.iter().map(move |&message| Subscription { service, message, style })
        })
    })
}
