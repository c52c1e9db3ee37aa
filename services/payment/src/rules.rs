//! A payment's life: open an intent, confirm it, and reverse it if the order is cancelled.
//! A reversal commutes with its charge.

use contracts::{Charge, Message, OrderId};
use sagabus::Rows;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// An order has at most one call to the provider outstanding: each replaces the last.
const PROVIDER: &str = "provider";

pub type Effects = sagabus::Effects<Message, Call>;
pub type State = Rows<OrderId, Payment>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Payment {
    AwaitingStock(Charge),
    AwaitingOrder,
    /// The deadline had passed, so nothing was tried.
    Expired,
    Opening,
    Confirming {
        intent: String,
    },
    Paid {
        intent: String,
    },
    Declined {
        intent: Option<String>,
    },
    Reversing {
        intent: String,
    },
    ReversalFailed {
        intent: String,
        failures: u32,
        cause: String,
    },
    /// No money is held, and none will be. With no intent, this is also the tombstone.
    Reversed {
        intent: Option<String>,
        refunded: bool,
    },
}

/// A call to the provider. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Call {
    OpenIntent { order_id: OrderId, charge: Charge },
    ConfirmIntent { order_id: OrderId, intent: String },
    ReverseIntent { order_id: OrderId, intent: String, failures: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    pub order_id: OrderId,
    pub news: News,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum News {
    // From the shop. `Placed` and `Reserved` together, in either order, mean `Due`.
    Placed(Charge),
    Reserved,
    Due(Charge),
    Undo,
    // From the provider.
    Opened { intent: String },
    Succeeded,
    Refused { code: String },
    Undone { refunded: bool },
    UndoFailed { earlier_failures: u32, cause: String },
}

pub fn hear(message: Message) -> Option<Input> {
    let (order_id, news) = match message {
        Message::OrderPlaced { order_id, charge, .. } => (order_id, News::Placed(charge)),
        Message::StockReserved { order_id } => (order_id, News::Reserved),
        Message::ChargePayment { order_id, charge } => (order_id, News::Due(charge)),
        Message::OrderCancelled { order_id, .. } | Message::ReversePayment { order_id } => {
            (order_id, News::Undo)
        }
        _ => return None,
    };
    Some(Input { order_id, news })
}

pub fn decide(payments: &mut State, Input { order_id, news }: &Input, effects: &mut Effects) {
    use News::*;
    use Payment::*;

    let order_id = *order_id;
    let next = match (payments.get(&order_id).cloned(), news.clone()) {
        (None, Placed(charge)) => AwaitingStock(charge),
        (None, Reserved) => AwaitingOrder,
        (None, Due(charge))
        | (Some(AwaitingOrder), Placed(charge))
        | (Some(AwaitingStock(charge)), Reserved) => {
            if effects.now < charge.deadline {
                effects.call(PROVIDER, Call::OpenIntent { order_id, charge });
                Opening
            } else {
                Expired
            }
        }
        // The id is written once. Any other intent stays unconfirmed, and moves no money.
        (Some(Opening), Opened { intent }) => {
            effects.call(PROVIDER, Call::ConfirmIntent { order_id, intent: intent.clone() });
            Confirming { intent }
        }
        (Some(Confirming { intent }), Succeeded) => {
            effects.publish(Message::PaymentSucceeded { order_id });
            Paid { intent }
        }
        (Some(payment @ (Opening | Confirming { .. })), Refused { code }) => {
            effects.publish(Message::PaymentDeclined { order_id, code });
            Declined { intent: payment.intent().map(str::to_owned) }
        }

        // With no stored intent no money can move. The tombstone refuses a charge that comes late.
        (
            None
            | Some(AwaitingStock(_) | AwaitingOrder | Expired | Opening | Declined { intent: None }),
            Undo,
        ) => {
            effects.cancel(PROVIDER);
            reversed(order_id, None, false, effects)
        }
        (
            Some(Confirming { intent } | Paid { intent } | Declined { intent: Some(intent) }),
            Undo,
        ) => {
            effects.call(
                PROVIDER,
                Call::ReverseIntent { order_id, intent: intent.clone(), failures: 0 },
            );
            Reversing { intent }
        }
        (Some(Reversing { intent } | ReversalFailed { intent, .. }), Undone { refunded }) => {
            effects.cancel(PROVIDER);
            reversed(order_id, Some(intent), refunded, effects)
        }
        (Some(Reversing { intent }), UndoFailed { earlier_failures: 0, cause }) => {
            escalate(order_id, intent, 1, cause, effects)
        }
        (Some(ReversalFailed { intent, failures, .. }), UndoFailed { earlier_failures, cause })
            if earlier_failures == failures =>
        {
            escalate(order_id, intent, failures + 1, cause, effects)
        }
        // A repeated undo gets its answer again.
        (Some(Reversed { intent, refunded }), Undo) => {
            reversed(order_id, intent, refunded, effects)
        }
        (Some(ReversalFailed { intent, failures, cause }), Undo) => {
            escalate(order_id, intent, failures, cause, effects)
        }

        // A repeat, a charge after its undo, or the late result of a call that was replaced.
        _ => return,
    };
    payments.put(order_id, next);
}

fn reversed(
    order_id: OrderId,
    intent: Option<String>,
    refunded: bool,
    effects: &mut Effects,
) -> Payment {
    effects.publish(Message::PaymentReversed { order_id, refunded });
    Payment::Reversed { intent, refunded }
}

/// Leaves the next try to an operator. If they discard it, the order's next repeat brings it back.
fn escalate(
    order_id: OrderId,
    intent: String,
    failures: u32,
    cause: String,
    effects: &mut Effects,
) -> Payment {
    effects.park(
        PROVIDER,
        Call::ReverseIntent { order_id, intent: intent.clone(), failures },
        cause.clone(),
    );
    effects.publish(Message::ReversalFailed { order_id, cause: cause.clone() });
    Payment::ReversalFailed { intent, failures, cause }
}

impl Payment {
    pub fn intent(&self) -> Option<&str> {
        use Payment::*;

        match self {
            AwaitingStock(_) | AwaitingOrder | Expired | Opening => None,
            Confirming { intent }
            | Paid { intent }
            | Reversing { intent }
            | ReversalFailed { intent, .. } => Some(intent),
            Declined { intent } | Reversed { intent, .. } => intent.as_deref(),
        }
    }
}
