//! The checkout as one state machine.

use contracts::{Charge, Line, Message, OrderId, Reason, Style};
use sagabus::{Failure, Never, Rows};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

pub type Effects = sagabus::Effects<Message, Never>;
pub type State = Rows<OrderId, Saga>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Saga {
    /// `orchestration` reserves first, and keeps the charge for later.
    Reserving(Charge),
    /// `parallel` asks for both at once.
    AwaitingBoth,
    AwaitingStock,
    AwaitingPayment,
    /// It has asked the order to confirm or to cancel.
    AwaitingOutcome,
    Confirmed,
    Cancelled,
}

pub struct Input {
    pub order_id: OrderId,
    pub news: News,
}

pub enum News {
    Placed { style: Style, lines: Vec<Line>, charge: Charge },
    Reserved,
    Paid,
    Refused(Reason),
    OrderConfirmed,
    OrderCancelled,
}

pub fn hear(message: Message) -> Option<Input> {
    let (order_id, news) = match message {
        Message::OrderPlaced { order_id, saga, lines, charge } => {
            (order_id, News::Placed { style: saga, lines, charge })
        }
        Message::StockReserved { order_id } => (order_id, News::Reserved),
        Message::PaymentSucceeded { order_id } => (order_id, News::Paid),
        Message::StockRefused { order_id, .. } => (order_id, News::Refused(Reason::OutOfStock)),
        Message::PaymentDeclined { order_id, .. } => {
            (order_id, News::Refused(Reason::PaymentDeclined))
        }
        Message::OrderConfirmed { order_id, .. } => (order_id, News::OrderConfirmed),
        Message::OrderCancelled { order_id, .. } => (order_id, News::OrderCancelled),
        _ => return None,
    };
    Some(Input { order_id, news })
}

pub fn decide(
    sagas: &mut State,
    &Input { order_id, ref news }: &Input,
    effects: &mut Effects,
) -> Result<(), Failure> {
    use Message::{
        CancelOrder, ChargePayment, CommitStock, ConfirmOrder, ReleaseStock, ReserveStock,
        ReversePayment,
    };
    use News::*;
    use Saga::*;

    let (next, commands) = match (sagas.get(&order_id), news) {
        (None, Placed { style, lines, charge }) => {
            let (reserve, charge) =
                (ReserveStock { order_id, lines: lines.clone() }, charge.clone());
            match style {
                Style::Parallel => {
                    (AwaitingBoth, vec![reserve, ChargePayment { order_id, charge }])
                }
                _ => (Reserving(charge), vec![reserve]),
            }
        }
        (Some(Reserving(charge)), Reserved) => {
            (AwaitingPayment, vec![ChargePayment { order_id, charge: charge.clone() }])
        }
        (Some(AwaitingBoth), Reserved) => (AwaitingPayment, vec![]),
        (Some(AwaitingBoth), Paid) => (AwaitingStock, vec![]),
        (Some(AwaitingStock), Reserved) | (Some(AwaitingPayment), Paid) => {
            (AwaitingOutcome, vec![ConfirmOrder { order_id }])
        }
        (Some(Reserving(_) | AwaitingBoth | AwaitingStock | AwaitingPayment), &Refused(reason)) => {
            (AwaitingOutcome, vec![CancelOrder { order_id, reason }])
        }

        // The outcome is acted on in any state, even before OrderPlaced, and again at every repeat.
        (_, OrderConfirmed) => (Confirmed, vec![CommitStock { order_id }]),
        (_, OrderCancelled) => {
            (Cancelled, vec![ReleaseStock { order_id }, ReversePayment { order_id }])
        }

        // A repeat, or news that the outcome has overtaken.
        (Some(_), Placed { .. } | Reserved | Paid | Refused(_)) => return Ok(()),
        (None, Reserved | Paid | Refused(_)) => {
            return Err("an answer to a command that was never sent".into());
        }
    };
    effects.messages.extend(commands);
    sagas.put(order_id, next);
    Ok(())
}
