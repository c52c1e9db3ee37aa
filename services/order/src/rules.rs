//! An order's life: pending, then confirmed or cancelled for good, then settled.

use chrono::{DateTime, TimeDelta, Utc};
use contracts::api::{Item, Settlement, Status};
use contracts::{Charge, Message, Money, OrderId, Reason, Style};
use sagabus::{Failure, Permanent, Rows};
use serde::{Deserialize, Serialize};

use crate::pricing::{Placement, Prices, Refusal};

/// Each order has one timer: its deadline, which lives on as a reminder until it is settled.
const REMINDER: &str = "reminder";
const FIRST_PAUSE: TimeDelta = TimeDelta::seconds(2);
const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(5);

pub type Effects = sagabus::Effects<Timer>;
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

#[derive(Clone, Debug, Default)]
pub struct State {
    pub orders: Rows<OrderId, Order>,
    /// By idempotency key.
    pub placed: Rows<String, Order>,
    pub prices: Prices,
}

impl State {
    pub fn placed_with(&self, key: &String) -> Option<&Order> {
        self.placed.get(key).map(|placed| self.orders.get(&placed.id).unwrap_or(placed))
    }
}

#[derive(Debug)]
pub enum Input {
    Place(Placement),
    Event(OrderId, Event),
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Confirm,
    Cancel(Reason),
    Reminder,
    /// A reminder that comes while the broker is away.
    ReminderDuringOutage,
    StockCommitted,
    StockReleased,
    PaymentReversed,
    ReversalFailed,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Timer {
    Deadline { order_id: OrderId },
    RepeatOutcome { order_id: OrderId },
}

pub fn from_message(message: Message) -> Option<(OrderId, Event)> {
    Some(match message {
        // In choreography a charge follows the reservation, so it stands for both.
        Message::PaymentSucceeded { order_id } | Message::ConfirmOrder { order_id } => {
            (order_id, Event::Confirm)
        }
        Message::StockRefused { order_id, .. } => (order_id, Event::Cancel(Reason::OutOfStock)),
        Message::PaymentDeclined { order_id, .. } => {
            (order_id, Event::Cancel(Reason::PaymentDeclined))
        }
        Message::CancelOrder { order_id, reason } => (order_id, Event::Cancel(reason)),
        Message::StockCommitted { order_id } => (order_id, Event::StockCommitted),
        Message::StockReleased { order_id } => (order_id, Event::StockReleased),
        Message::PaymentReversed { order_id, .. } => (order_id, Event::PaymentReversed),
        Message::ReversalFailed { order_id, .. } => (order_id, Event::ReversalFailed),
        _ => return None,
    })
}

pub fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Result<Reply, Failure> {
    match input {
        Input::Place(placement) => Ok(place(state, placement, effects)),
        Input::Event(id, event) => {
            let mut order = state
                .orders
                .get(id)
                .ok_or_else(|| Permanent::new("there is no such order"))?
                .clone();
            order.follow(*event, effects)?;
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
    effects.schedule(REMINDER, order.deadline, Timer::Deadline { order_id: order.id });
    state.placed.put(placement.key.clone(), order.clone());
    state.orders.put(order.id, order.clone());
    Ok(order)
}

impl Order {
    fn follow(&mut self, event: Event, effects: &mut Effects) -> Result<(), Failure> {
        use Event::*;
        use Status::*;

        if self.settlement == Settlement::Done {
            return Ok(());
        }
        match (self.status, event) {
            (Pending, Confirm) if effects.now < self.deadline => self.conclude(None, effects),
            (Pending, Confirm | Reminder) => {
                self.conclude(Some(Reason::DeadlinePassed), effects);
            }
            (Pending, Cancel(reason)) => self.conclude(Some(reason), effects),
            // The first decision wins. A charge that came too late is undone by OrderCancelled.
            (Confirmed | Cancelled, Confirm | Cancel(_)) => {}
            // Everyone answers every repeat, which heals the loss of any message.
            (Confirmed | Cancelled, Reminder) => effects.publish(self.outcome()),
            // The outcome is still in the outbox. More copies would only delay the recovery.
            (_, ReminderDuringOutage) => {}

            (Confirmed, StockCommitted) | (Cancelled, StockReleased) => self.stock_settled = true,
            (Cancelled, PaymentReversed) => {
                (self.money_settled, self.settlement) = (true, Settlement::Pending);
            }
            (Cancelled, ReversalFailed) if self.money_settled => {}
            (Cancelled, ReversalFailed) => self.settlement = Settlement::NeedsAttention,

            (Pending | Cancelled, StockCommitted)
            | (Pending | Confirmed, StockReleased | PaymentReversed | ReversalFailed) => {
                let cause = format!("{event:?} cannot happen to an order that is {}", self.status);
                return Err(Permanent::new(cause).into());
            }
        }

        if self.stock_settled && self.money_settled {
            (self.settlement, self.settled_at) = (Settlement::Done, Some(effects.now));
            effects.cancel(REMINDER);
        } else if matches!(event, Reminder | ReminderDuringOutage) {
            // Each pause is as long as all before it, and a little more.
            let pause =
                (effects.now - self.deadline + FIRST_PAUSE).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            effects.schedule(
                REMINDER,
                effects.now + pause,
                Timer::RepeatOutcome { order_id: self.id },
            );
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
