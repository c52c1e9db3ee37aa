//! A payment's life: open an intent, confirm it, and reverse it if the order is cancelled.
//! A reversal commutes with its charge.

use contracts::{Charge, Message, OrderId};
use sagabus::{Compensable, Never};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use uuid::Uuid;

/// An order has at most one call to the provider outstanding: each waits for the last.
const PROVIDER: &str = "provider";

pub type Effects = sagabus::Effects<Never, Call>;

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
        #[serde(default)]
        code: String,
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

impl Compensable for Payment {
    type Answer = Message;

    const TOMBSTONE: Self = Self::Reversed { intent: None, refunded: false };

    fn answer(&self, order: Uuid) -> Option<Message> {
        let order_id = OrderId(order);
        Some(match self {
            Self::Paid { .. } => Message::PaymentSucceeded { order_id },
            Self::Declined { code, .. } => {
                Message::PaymentDeclined { order_id, code: code.clone() }
            }
            Self::ReversalFailed { cause, .. } => {
                Message::ReversalFailed { order_id, cause: cause.clone() }
            }
            Self::Reversed { refunded, .. } => {
                Message::PaymentReversed { order_id, refunded: *refunded }
            }
            _ => return None,
        })
    }

    fn is_compensating(&self) -> bool {
        matches!(self, Self::Reversing { .. } | Self::ReversalFailed { .. } | Self::Reversed { .. })
    }
}

/// A call to the provider. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Call {
    OpenIntent { order_id: OrderId, charge: Charge },
    ConfirmIntent { order_id: OrderId, intent: String },
    ReverseIntent { order_id: OrderId, intent: String, failures: u32 },
}

#[derive(Clone, Debug)]
pub enum Event {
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
    // From the bus, for a call that is broken on our side.
    CallFailed { call: Call, cause: String },
}

pub fn from_message(message: &Message) -> Option<(OrderId, Event)> {
    Some(match message {
        Message::OrderPlaced { order_id, charge, .. } => (*order_id, Event::Placed(charge.clone())),
        Message::StockReserved { order_id } => (*order_id, Event::Reserved),
        Message::ChargePayment { order_id, charge } => (*order_id, Event::Due(charge.clone())),
        Message::OrderCancelled { order_id, .. } | Message::ReversePayment { order_id } => {
            (*order_id, Event::Undo)
        }
        _ => return None,
    })
}

pub fn decide(payment: Option<Payment>, event: Event, effects: &mut Effects) -> Option<Payment> {
    use Event::*;
    use Payment::*;

    let order_id = OrderId(effects.context.correlation_id);
    Some(match (payment, event) {
        (None, Placed(charge)) => AwaitingStock(charge),
        (None, Reserved) => AwaitingOrder,
        (Some(AwaitingOrder), Placed(charge)) | (Some(AwaitingStock(charge)), Reserved) => {
            open(order_id, charge, effects)
        }
        (payment, Due(charge)) => {
            Payment::act(payment, effects, |effects| open(order_id, charge, effects))
        }
        // The id is written once. Any other intent stays unconfirmed, and moves no money.
        (Some(Opening), Opened { intent }) => {
            effects.call(PROVIDER, Call::ConfirmIntent { order_id, intent: intent.clone() });
            Confirming { intent }
        }
        (Some(Confirming { intent }), Succeeded) => Paid { intent }.answered(effects),
        (Some(payment @ (Opening | Confirming { .. })), Refused { code }) => {
            Declined { intent: payment.intent().map(str::to_owned), code }.answered(effects)
        }

        (payment, Undo) => {
            Payment::compensate(payment, effects, |payment, effects| match payment.intent() {
                Some(intent) => {
                    effects.call(
                        PROVIDER,
                        Call::ReverseIntent { order_id, intent: intent.into(), failures: 0 },
                    );
                    Reversing { intent: intent.into() }
                }
                // With no stored intent no money can move.
                None => {
                    effects.cancel(PROVIDER);
                    Payment::TOMBSTONE
                }
            })
        }
        (Some(Reversing { intent } | ReversalFailed { intent, .. }), Undone { refunded }) => {
            effects.cancel(PROVIDER);
            Reversed { intent: Some(intent), refunded }.answered(effects)
        }
        (Some(Reversing { intent }), UndoFailed { earlier_failures: 0, cause }) => {
            escalate(order_id, intent, 1, cause, effects)
        }
        (Some(ReversalFailed { intent, failures, .. }), UndoFailed { earlier_failures, cause })
            if earlier_failures == failures =>
        {
            escalate(order_id, intent, failures + 1, cause, effects)
        }

        (Some(payment), CallFailed { call, cause }) if payment.waits_for(&call) => {
            effects.dead_letter(PROVIDER, call, cause);
            payment
        }
        // A repeat, or the late result of a call that was replaced.
        (payment, _) => return payment,
    })
}

fn open(order_id: OrderId, charge: Charge, effects: &mut Effects) -> Payment {
    if effects.now >= charge.deadline {
        return Payment::Expired;
    }
    effects.call(PROVIDER, Call::OpenIntent { order_id, charge });
    Payment::Opening
}

/// Leaves the next try to an operator.
fn escalate(
    order_id: OrderId,
    intent: String,
    failures: u32,
    cause: String,
    effects: &mut Effects,
) -> Payment {
    effects.dead_letter(
        PROVIDER,
        Call::ReverseIntent { order_id, intent: intent.clone(), failures },
        cause.clone(),
    );
    Payment::ReversalFailed { intent, failures, cause }.answered(effects)
}

impl Payment {
    fn waits_for(&self, call: &Call) -> bool {
        match call {
            Call::OpenIntent { .. } => matches!(self, Self::Opening),
            Call::ConfirmIntent { .. } => matches!(self, Self::Confirming { .. }),
            Call::ReverseIntent { .. } => {
                matches!(self, Self::Reversing { .. } | Self::ReversalFailed { .. })
            }
        }
    }

    pub fn intent(&self) -> Option<&str> {
        use Payment::*;

        match self {
            AwaitingStock(_) | AwaitingOrder | Expired | Opening => None,
            Confirming { intent }
            | Paid { intent }
            | Reversing { intent }
            | ReversalFailed { intent, .. } => Some(intent),
            Declined { intent, .. } | Reversed { intent, .. } => intent.as_deref(),
        }
    }
}
