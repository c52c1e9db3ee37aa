//! An order's life: pending, then confirmed or cancelled for good, then settled.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use contracts::api::{Item, Settlement, Status};
use contracts::{Charge, Message, Money, OrderId, Reason, Style};
use sagabus::{Failure, Rows};
use serde::{Deserialize, Serialize};

use crate::pricing::{Placement, Prices, Refusal};

/// Each order has one promise: its deadline, which lives on as a reminder until it is settled.
const REMINDER: &str = "reminder";
const LONGEST_REPEAT_SECONDS: i64 = 300;

pub type Effects = sagabus::Effects<Message, Promise>;
pub type Reply = Result<Order, Refusal>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, sqlx::FromRow)]
pub struct Order {
    pub id: OrderId,
    pub idempotency_key: String,
    pub request_hash: Vec<u8>,
    pub saga: Style,
    #[sqlx(json)]
    pub items: Vec<Item>,
    pub total: Money,
    pub placed_at: DateTime<Utc>,
    pub deadline: DateTime<Utc>,
    pub traceparent: Option<String>,

    pub status: Status,
    pub reason: Option<Reason>,
    pub decided_at: Option<DateTime<Utc>>,
    pub stock_settled: bool,
    pub money_settled: bool,
    pub settlement: Settlement,
    pub settled_at: Option<DateTime<Utc>>,
}

#[derive(Default)]
pub struct State {
    pub orders: Rows<OrderId, Order>,
    pub by_key: BTreeMap<String, OrderId>,
    pub prices: Prices,
}

impl State {
    pub fn placed_with(&self, key: &str) -> Option<&Order> {
        self.orders.get(self.by_key.get(key)?)
    }
}

pub enum Input {
    Place(Placement),
    Happened(OrderId, Happening),
}

/// A `Lull` is a `Reminder` that comes while the broker is away.
#[derive(Clone, Copy, Debug)]
pub enum Happening {
    Confirm,
    Cancel(Reason),
    Reminder { repeats: u32 },
    Lull { repeats: u32 },
    StockCommitted,
    StockReleased,
    PaymentReversed,
    ReversalFailed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Promise {
    Deadline { order_id: OrderId },
    RepeatOutcome { order_id: OrderId, repeats: u32 },
}

impl From<Promise> for Input {
    fn from(promise: Promise) -> Self {
        match promise {
            Promise::Deadline { order_id } => {
                Self::Happened(order_id, Happening::Reminder { repeats: 0 })
            }
            Promise::RepeatOutcome { order_id, repeats } => {
                Self::Happened(order_id, Happening::Reminder { repeats })
            }
        }
    }
}

pub fn hear(message: Message) -> Option<Input> {
    let (order_id, happening) = match message {
        // In choreography a charge follows the reservation, so it stands for both.
        Message::PaymentSucceeded { order_id } | Message::ConfirmOrder { order_id } => {
            (order_id, Happening::Confirm)
        }
        Message::StockRefused { order_id, .. } => (order_id, Happening::Cancel(Reason::OutOfStock)),
        Message::PaymentDeclined { order_id, .. } => {
            (order_id, Happening::Cancel(Reason::PaymentDeclined))
        }
        Message::CancelOrder { order_id, reason } => (order_id, Happening::Cancel(reason)),
        Message::StockCommitted { order_id } => (order_id, Happening::StockCommitted),
        Message::StockReleased { order_id } => (order_id, Happening::StockReleased),
        Message::PaymentReversed { order_id, .. } => (order_id, Happening::PaymentReversed),
        Message::ReversalFailed { order_id, .. } => (order_id, Happening::ReversalFailed),
        _ => return None,
    };
    Some(Input::Happened(order_id, happening))
}

pub fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Result<Reply, Failure> {
    match input {
        Input::Place(placement) => Ok(place(state, placement, effects)),
        Input::Happened(id, happening) => {
            let mut order = state.orders.get(id).ok_or("there is no such order")?.clone();
            order.follow(*happening, effects)?;
            state.orders.put(*id, order.clone());
            Ok(Ok(order))
        }
    }
}

fn place(state: &mut State, placement: &Placement, effects: &mut Effects) -> Reply {
    if let Some(earlier) = state.placed_with(&placement.key) {
        return placement.repeating(earlier.clone());
    }
    let order =
        placement.price(&state.prices, effects.now, effects.context.trace.parent.clone())?;
    let charge = Charge {
        amount: order.total,
        payment_method: placement.payment_method.clone(),
        deadline: order.deadline,
    };
    effects.publish(Message::OrderPlaced {
        order_id: order.id,
        saga: order.saga,
        lines: placement.lines.clone(),
        charge,
    });
    effects.schedule(REMINDER, order.deadline, Promise::Deadline { order_id: order.id });
    state.by_key.insert(placement.key.clone(), order.id);
    state.orders.put(order.id, order.clone());
    Ok(order)
}

impl Order {
    fn follow(&mut self, happening: Happening, effects: &mut Effects) -> Result<(), Failure> {
        use Happening::*;
        use Status::*;

        if self.settlement == Settlement::Done {
            return Ok(());
        }
        match (self.status, happening) {
            (Pending, Confirm) if effects.now < self.deadline => self.conclude(None, effects),
            (Pending, Confirm | Reminder { .. }) => {
                self.conclude(Some(Reason::DeadlinePassed), effects);
            }
            (Pending, Cancel(reason)) => self.conclude(Some(reason), effects),
            // The first decision wins. A charge that came too late is undone by OrderCancelled.
            (Confirmed | Cancelled, Confirm | Cancel(_)) => {}
            // Everyone answers every repeat, which heals the loss of any message.
            (Confirmed | Cancelled, Reminder { .. }) => effects.publish(self.outcome()),
            // The outcome is still in the outbox. More copies would only delay the recovery.
            (_, Lull { .. }) => {}

            (Confirmed, StockCommitted) | (Cancelled, StockReleased) => self.stock_settled = true,
            (Cancelled, PaymentReversed) => {
                (self.money_settled, self.settlement) = (true, Settlement::Pending);
            }
            (Cancelled, ReversalFailed) if self.money_settled => {}
            (Cancelled, ReversalFailed) => self.settlement = Settlement::NeedsAttention,

            (Pending | Cancelled, StockCommitted)
            | (Pending | Confirmed, StockReleased | PaymentReversed | ReversalFailed) => {
                return Err(format!(
                    "{happening:?} cannot happen to an order that is {}",
                    self.status
                )
                .into());
            }
        }

        if self.stock_settled && self.money_settled {
            (self.settlement, self.settled_at) = (Settlement::Done, Some(effects.now));
            effects.cancel(REMINDER);
        } else if let Reminder { repeats } | Lull { repeats } = happening {
            let pause = TimeDelta::seconds((2 << repeats.min(16)).min(LONGEST_REPEAT_SECONDS));
            let again =
                Promise::RepeatOutcome { order_id: self.id, repeats: repeats.saturating_add(1) };
            effects.schedule(REMINDER, effects.now + pause, again);
        }
        Ok(())
    }

    /// Cancels for a reason, or else confirms.
    fn conclude(&mut self, reason: Option<Reason>, effects: &mut Effects) {
        self.status = if reason.is_some() { Status::Cancelled } else { Status::Confirmed };
        (self.reason, self.decided_at) = (reason, Some(effects.now));
        // A confirmed order keeps its charge, so only its stock is left to settle.
        self.money_settled = reason.is_none();
        effects.publish(self.outcome());
    }

    fn outcome(&self) -> Message {
        match self.reason {
            Some(reason) => Message::OrderCancelled { order_id: self.id, reason },
            None => Message::OrderConfirmed { order_id: self.id, total: self.total },
        }
    }
}
