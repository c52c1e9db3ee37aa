//! From a customer's request to a priced order, or to the reason why not. Pure.

use std::collections::BTreeMap;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use contracts::api::{Item, NewOrder, Settlement, Status};
use contracts::{DeadlineSeconds, Line, Money, OrderId, PaymentMethod, Quantity, Sku, Style};
use sagabus::Rows;
use sha2::{Digest, Sha256};

use crate::rules::Order;

pub type Prices = Rows<Sku, Price>;

#[derive(Clone, Debug, PartialEq, sqlx::FromRow)]
pub struct Price {
    pub price: Money,
    pub retired: bool,
}

/// A request in its one canonical form, with its id made before any retry.
#[derive(Clone, Debug)]
pub struct Placement {
    pub id: OrderId,
    pub key: String,
    pub hash: Vec<u8>,
    pub lines: Vec<Line>,
    pub payment_method: PaymentMethod,
    pub saga: Style,
    pub deadline: DeadlineSeconds,
    pub expected_total: Option<Money>,
}

/// Why no order was made.
#[derive(Debug)]
pub struct Refusal {
    pub field: &'static str,
    pub cause: String,
}

fn refuse<T>(field: &'static str, cause: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal { field, cause: cause.into() })
}

impl Placement {
    pub fn new(id: OrderId, key: Option<String>, request: NewOrder) -> Result<Self, Refusal> {
        if !(1..=NewOrder::MAX_ITEMS).contains(&request.items.len()) {
            return refuse("items", format!("an order has 1 to {} lines", NewOrder::MAX_ITEMS));
        }
        let mut quantities = BTreeMap::new();
        for item in request.items {
            *quantities.entry(item.sku).or_default() += item.quantity.get();
        }
        let line = |(sku, sum)| match Quantity::new(sum) {
            Some(quantity) => Ok(Line { sku, quantity }),
            None => refuse(
                "items",
                format!("the quantity of {sku} adds up to more than {}", Quantity::MAX),
            ),
        };
        let lines: Vec<_> = quantities.into_iter().map(line).collect::<Result<_, _>>()?;

        let NewOrder { payment_method, expected_total, .. } = request;
        let (saga, deadline) =
            (request.saga.unwrap_or_default(), request.deadline_seconds.unwrap_or_default());
        // Stored for good, so this form must never change. Not by way of `Value`, whose order of
        // keys depends on the features that other crates turn on.
        let canonical = (&lines, &payment_method, saga, deadline, expected_total);
        let canonical = serde_json::to_vec(&canonical).expect("plain data");
        let hash = Sha256::digest(canonical)[..16].to_vec();
        let key = key.unwrap_or_else(|| id.to_string());
        Ok(Self { id, key, hash, lines, payment_method, saga, deadline, expected_total })
    }

    pub fn came_with_a_key(&self) -> bool {
        self.key != self.id.to_string()
    }

    /// The answer when this key has made an order before.
    pub fn repeating(&self, earlier: Order) -> Result<Order, Refusal> {
        match earlier.request_hash == self.hash {
            true => Ok(earlier),
            false => refuse("Idempotency-Key", "this key was already used for a different request"),
        }
    }

    pub fn price(
        &self,
        prices: &Prices,
        now: DateTime<Utc>,
        traceparent: Option<String>,
    ) -> Result<Order, Refusal> {
        let item = |Line { sku, quantity }: &Line| match prices.get(sku).filter(|it| !it.retired) {
            Some(it) => Ok(Item { sku: sku.clone(), quantity: *quantity, unit_price: it.price }),
            None => refuse(
                "items",
                format!("unknown SKU {sku}: no such product is for sale (letter case matters)"),
            ),
        };
        let items: Vec<_> = self.lines.iter().map(item).collect::<Result<_, _>>()?;
        let sum = items.iter().map(|item| item.unit_price.get() * item.quantity.get()).sum();
        let Some(total) = Money::new(sum).filter(|_| sum >= NewOrder::MIN_TOTAL) else {
            return refuse(
                "total",
                format!(
                    "is {sum} cents, and must be from {} to {}",
                    NewOrder::MIN_TOTAL,
                    Money::MAX
                ),
            );
        };
        if self.expected_total.is_some_and(|expected| expected != total) {
            return refuse(
                "expected_total",
                format!("a price has changed, and the total is now {sum} cents"),
            );
        }
        // As Postgres will store it, so that the first answer and a repeat of it agree.
        let now = now.trunc_subsecs(6);
        Ok(Order {
            id: self.id,
            idempotency_key: self.key.clone(),
            request_hash: self.hash.clone(),
            saga: self.saga,
            items,
            total,
            placed_at: now,
            deadline: now + TimeDelta::seconds(self.deadline.get()),
            traceparent,
            status: Status::Pending,
            reason: None,
            decided_at: None,
            stock_settled: false,
            money_settled: false,
            settlement: Settlement::Pending,
            settled_at: None,
        })
    }
}
