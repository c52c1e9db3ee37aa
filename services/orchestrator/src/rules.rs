//! The checkout as two lists of steps.

use contracts::{Charge, Line, Message, OrderId, Reason, Style};
use sagabus::{Saga, Step};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// What `OrderPlaced` says. If `OrderCancelled` overtakes it, only the id and the reason are known.
#[derive(Serialize, Deserialize)]
pub struct Checkout {
    order_id: OrderId,
    lines: Option<Vec<Line>>,
    charge: Option<Charge>,
    reason: Option<Reason>,
}

pub fn checkout() -> Saga<Checkout> {
    let in_sequence = saga().step(reserve()).step(charge()).pivot(confirm()).step(commit());
    let in_parallel = saga().step(reserve()).and(charge()).pivot(confirm()).step(commit());
    in_sequence.for_label(Style::Parallel.into(), in_parallel)
}

/// The order owns the deadline. It is settled only when it has heard of both compensations.
fn saga() -> Saga<Checkout> {
    let saga = Saga::new("checkout", "OrderPlaced").or_start_on("OrderCancelled").compensate_all();
    // The payment method is not kept for longer than it is needed.
    saga.on_end(|checkout: &mut Checkout, _| {
        checkout.charge = None;
        None::<Message>
    })
}

fn reserve() -> Step<Checkout> {
    Step::send("ReserveStock", |it: &Checkout| {
        Some(Message::ReserveStock { order_id: it.order_id, lines: it.lines.clone()? })
    })
    .until("StockReserved")
    .refused_by("StockRefused")
    .on_refusal(|it, _: IgnoredAny| it.reason = Some(Reason::OutOfStock))
    .compensate(tell("ReleaseStock", |order_id| Message::ReleaseStock { order_id }))
}

fn charge() -> Step<Checkout> {
    Step::send("ChargePayment", |it: &Checkout| {
        Some(Message::ChargePayment { order_id: it.order_id, charge: it.charge.clone()? })
    })
    .until("PaymentSucceeded")
    .refused_by("PaymentDeclined")
    .on_refusal(|it, _: IgnoredAny| it.reason = Some(Reason::PaymentDeclined))
    .compensate(tell("ReversePayment", |order_id| Message::ReversePayment { order_id }))
}

/// The order decides. It may cancel itself at any time before it confirms, which undoes the rest.
fn confirm() -> Step<Checkout> {
    let cancel = Step::send("CancelOrder", |it: &Checkout| {
        Some(Message::CancelOrder { order_id: it.order_id, reason: it.reason? })
    });
    tell("ConfirmOrder", |order_id| Message::ConfirmOrder { order_id })
        .until("OrderConfirmed")
        .compensate(cancel.until("OrderCancelled"))
}

/// Inventory answers the order, which repeats its outcome until it has that answer.
fn commit() -> Step<Checkout> {
    tell("CommitStock", |order_id| Message::CommitStock { order_id })
}

fn tell(name: &'static str, message: fn(OrderId) -> Message) -> Step<Checkout> {
    Step::send(name, move |it: &Checkout| Some(message(it.order_id)))
}
