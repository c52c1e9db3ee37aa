//! What must hold in every state, and what must be seen in some.

use contracts::Money;
use contracts::Reason::{self, *};
use contracts::api::Status::{Cancelled, Confirmed};
use contracts::api::{Settlement, Stock};
use internment::Intern;
use inventory::rules::Reservation::{self, Held, Released, Sold, Tombstone};
use memoize::memoize;
use payment::rules::{News, Payment};
use stateright::Property;

use crate::checkout::Checkout;
use crate::provider::Intent::{self, Charged, Open, Refunded};
use crate::services::Outstanding;
use crate::set::Set;
use crate::shop::{Shop, World};

pub const CAN_SETTLE: &str = "every order can still be settled";
pub const HOLDS_NOTHING: &str = "a cancelled order that is settled holds no stock and no money";

pub fn guarantees() -> Vec<Property<Shop>> {
    let always = Property::<Shop>::always;
    vec![
        always(CAN_SETTLE, |_, world| both(world, |it| can_settle(it, world.stock))),
        always("no order changes its mind", |_, world| {
            both(world, |it| it.first_outcome.is_none_or(|outcome| it.is(outcome)))
        }),
        always("a confirmed order has one charge of its total, and its lines", |_, world| {
            both(world, |it| !it.is(Confirmed) || has_what_it_ordered(it))
        }),
        always(HOLDS_NOTHING, |_, world| {
            both(world, |it| !(it.is(Cancelled) && it.is_settled()) || holds_nothing(it))
        }),
        always("a refund leaves evidence", |_, world| {
            both(world, |it| !it.is_settled() || has(it, Refunded) == records_a_refund(it))
        }),
        always("the stock adds up, and matches the reservations", |_, world| stock_adds_up(world)),
        always("no charge or reservation is without an order", |_, world| {
            both(world, |it| it.order.is_some() || it.reservation.is_none() && it.ledger.is_empty())
        }),
        always("one key makes one order", |_, world| both(world, |it| !it.made_twice)),
        always("no rule returns an error", |_, world| both(world, |it| it.error.is_none())),
    ]
}

/// A model in which nothing happens would keep every guarantee.
pub fn witnesses() -> Vec<Property<Shop>> {
    let sometimes = Property::<Shop>::sometimes;
    vec![
        sometimes("the order beats its rival", |_, World { subject, rival, .. }| {
            subject.is(Confirmed) && subject.is_settled() && ended(rival, OutOfStock)
        }),
        sometimes("the rival wins", |_, World { subject, rival, .. }| {
            rival.is(Confirmed) && ended(subject, OutOfStock)
        }),
        sometimes("the rival buys what was released", |_, World { subject, rival, .. }| {
            rival.is(Confirmed) && matches!(subject.reservation.as_deref(), Some(Released(_)))
        }),
        sometimes("a card is declined", |_, world| ended(&world.subject, PaymentDeclined)),
        sometimes("a charge is refunded after the deadline", |_, World { subject, .. }| {
            ended(subject, DeadlinePassed) && has(subject, Refunded)
        }),
        sometimes("a charge is refunded after a cancel", |_, World { subject, .. }| {
            ended(subject, CustomerRequest) && has(subject, Refunded)
        }),
        sometimes("an undo overtakes its action", |_, World { subject, .. }| {
            subject.reservation.as_deref() == Some(&Tombstone)
        }),
        sometimes("an unanswered call leaves a second intent", |_, World { subject, .. }| {
            subject.is(Confirmed) && subject.ledger.len() == 2
        }),
        sometimes("a stale worker opens an intent after the undo", |_, World { subject, .. }| {
            matches!(subject.payment.as_deref(), Some(Payment::Reversed { intent: None, .. }))
                && has(subject, Open)
        }),
        sometimes("a failed refund is made good", |_, World { subject, .. }| {
            subject.is_settled()
                && subject.answers.iter().any(|(_, news)| matches!(*news, News::UndoFailed { .. }))
        }),
        sometimes(
            "a refund fails again, and waits for an operator",
            |_, World { subject, .. }| {
                matches!(
                    subject.payment.as_deref(),
                    Some(Payment::ReversalFailed { failures: 2, .. })
                ) && matches!(subject.outstanding, Outstanding::Parked(_))
                    && subject.order.is_some_and(|it| it.settlement == Settlement::NeedsAttention)
            },
        ),
    ]
}

fn both(world: &World, holds: impl Fn(&Checkout) -> bool) -> bool {
    holds(&world.subject) && holds(&world.rival)
}

/// Lets the faults end, with every answer on its way lost, and sees whether the order settles.
fn can_settle(checkout: &Checkout, stock: Intern<Stock>) -> bool {
    let mut recovering = *checkout;
    recovering.answers = Set::new();
    checkout.order.is_none() || checkout.is_settled() || settles(recovering, stock)
}

#[memoize]
fn settles(checkout: Checkout, stock: Intern<Stock>) -> bool {
    let (mut checkout, mut stock) = (checkout, stock);
    checkout.run(&mut stock, Checkout::must_take);
    checkout.is_settled()
}

fn has_what_it_ordered(checkout: &Checkout) -> bool {
    let order = checkout.order.unwrap();
    let lines = match checkout.reservation.as_deref() {
        Some(Sold(lines)) => lines,
        Some(Held(lines)) if !checkout.is_settled() => lines,
        _ => return false,
    };
    let ordered = order.items.iter().map(|item| (&item.sku, item.quantity));
    lines.iter().map(|line| (&line.sku, line.quantity)).eq(ordered)
        && amounts(checkout, Charged).eq([order.total])
        && !has(checkout, Refunded)
}

fn holds_nothing(checkout: &Checkout) -> bool {
    !matches!(checkout.reservation.as_deref(), Some(Held(_) | Sold(_))) && !has(checkout, Charged)
}

fn records_a_refund(checkout: &Checkout) -> bool {
    matches!(
        checkout.payment.as_deref(),
        Some(Payment::Reversed { intent: Some(_), refunded: true })
    )
}

fn stock_adds_up(world: &World) -> bool {
    let units = |counts: fn(&Reservation) -> bool| -> i64 {
        let rows = [&world.subject.reservation, &world.rival.reservation].into_iter().flatten();
        let lines = rows.filter(|row| counts(row)).flat_map(|row| row.lines());
        lines.map(|line| line.quantity.get()).sum()
    };
    let Stock { received, available, reserved, sold, .. } = *world.stock;
    received == available + reserved + sold
        && available >= 0
        && reserved == units(|row| matches!(row, Held(_)))
        && sold == units(|row| matches!(row, Sold(_)))
}

fn amounts(checkout: &Checkout, wanted: Intent) -> impl Iterator<Item = Money> {
    checkout.ledger.iter().filter(move |(_, intent)| *intent == wanted).map(|(amount, _)| *amount)
}

fn has(checkout: &Checkout, intent: Intent) -> bool {
    amounts(checkout, intent).next().is_some()
}

fn ended(checkout: &Checkout, reason: Reason) -> bool {
    checkout.is_settled() && checkout.order.is_some_and(|order| order.reason == Some(reason))
}
