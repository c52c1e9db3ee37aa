//! What must hold in every state, and what must be seen in some.

use contracts::Reason::{self, *};
use contracts::api::Status::{Cancelled, Confirmed};
use contracts::api::{Settlement, Status, Stock};
use inventory::rules::Reservation::{self, Held, Released, Sold, Tombstone};
use order::rules::Order;
use payment::provider::RefundStatus::{Failed, Pending, Succeeded};
use payment::rules::Payment;
use sagabus::sim::{Check, View};

use crate::provider::Ledger;
use crate::shop::{ORDER, RIVAL, sku};

pub const SETTLES: &str = "every order settles";
pub const HOLDS_NOTHING: &str = "a cancelled order that is settled holds no stock and no money";
pub const REFUNDS_ONCE: &str = "no more is refunded than was charged";

pub fn guarantees(check: Check<Ledger>) -> Check<Ledger> {
    check
        .eventually(SETTLES, of(|it| it.order.is_none() || it.is_settled()))
        .always(
            "a confirmed order has one charge of its total, and its lines",
            of(|it| !it.is(Confirmed) || it.has_what_it_ordered()),
        )
        .always(
            HOLDS_NOTHING,
            of(|it| !(it.is(Cancelled) && it.is_settled()) || it.holds_nothing()),
        )
        .always(
            REFUNDS_ONCE,
            of(|it| {
                it.ledger.refunds(Succeeded) + it.ledger.refunds(Pending)
                    <= it.ledger.charges().len()
            }),
        )
        .always(
            "a refund leaves evidence",
            of(|it| {
                !it.is_settled()
                    || it.is_refunded()
                        == matches!(it.payment, Some(Payment::Reversed { refunded: true, .. }))
            }),
        )
        .always("the stock adds up, and matches the reservations", of(|it| it.stock_adds_up()))
        .always(
            "no charge or reservation is without an order",
            of(|it| it.order.is_some() || it.reservation.is_none() && it.ledger.intents.is_empty()),
        )
        .always("one key makes one order", |view| {
            view.service::<order::rules::State>("order").orders.iter().count() <= 1
        })
}

/// A model in which nothing happens would keep every guarantee.
pub fn witnesses(check: Check<Ledger>) -> Check<Ledger> {
    check
        .sometimes("the order is confirmed", of(|it| it.is(Confirmed) && it.is_settled()))
        .sometimes("the rival wins", of(|it| matches!(it.rival, Some(Sold(_))) && it.ended(OutOfStock)))
        .sometimes("the rival buys what was released", of(|it| matches!((it.rival, it.reservation), (Some(Sold(_)), Some(Released(lines))) if !lines.is_empty())))
        .sometimes("a card is declined", of(|it| it.ended(PaymentDeclined)))
        .sometimes("a charge is refunded after the deadline", of(|it| it.ended(DeadlinePassed) && it.is_refunded()))
        .sometimes("a charge is refunded after a cancel", of(|it| it.ended(CustomerRequest) && it.is_refunded()))
        .sometimes("a release overtakes its reservation", of(|it| it.reservation == Some(&Tombstone)))
        .sometimes("an unanswered call leaves a second intent", of(|it| it.is(Confirmed) && it.ledger.intents.len() == 2))
        .sometimes("a frozen replica opens an intent after the reversal", of(|it| matches!(it.payment, Some(Payment::Reversed { intent: None, .. })) && !it.ledger.intents.is_empty()))
        .sometimes("a refund behind a stored 500 is found", of(|it| it.is_settled() && it.ledger.key_with_a_500.is_some()))
        .sometimes("a failed refund is made good", of(|it| it.is_settled() && it.ledger.refunds(Failed) > 0))
        .sometimes("a refund fails again, and waits for an operator", of(|it| {
            matches!(it.payment, Some(Payment::ReversalFailed { failures: 2, .. })) && it.order.is_some_and(|order| order.settlement == Settlement::NeedsAttention)
        }))
}

/// All that the shop holds about the order.
struct Checkout<'a> {
    order: Option<&'a Order>,
    reservation: Option<&'a Reservation>,
    rival: Option<&'a Reservation>,
    stock: &'a Stock,
    payment: Option<Payment>,
    ledger: &'a Ledger,
}

fn of(holds: fn(&Checkout) -> bool) -> impl Fn(&View<Ledger>) -> bool {
    move |view| {
        let inventory: &inventory::rules::State = view.service("inventory");
        holds(&Checkout {
            order: view.service::<order::rules::State>("order").orders.get(&ORDER),
            reservation: inventory.reservations.get(&ORDER),
            rival: inventory.reservations.get(&RIVAL),
            stock: inventory.stock.get(&sku()).unwrap(),
            payment: view.machine("payment", ORDER.0),
            ledger: view.outside(),
        })
    }
}

impl Checkout<'_> {
    fn is(&self, status: Status) -> bool {
        self.order.is_some_and(|order| order.status == status)
    }

    fn is_settled(&self) -> bool {
        self.order.is_some_and(|order| order.settlement == Settlement::Done)
    }

    fn is_refunded(&self) -> bool {
        self.ledger.refunds(Succeeded) > 0
    }

    fn ended(&self, reason: Reason) -> bool {
        self.is_settled() && self.order.is_some_and(|order| order.reason == Some(reason))
    }

    fn has_what_it_ordered(&self) -> bool {
        let order = self.order.unwrap();
        let lines = match self.reservation {
            Some(Sold(lines)) => lines,
            Some(Held(lines)) if !self.is_settled() => lines,
            _ => return false,
        };
        let ordered = order.items.iter().map(|item| (&item.sku, item.quantity));
        lines.iter().map(|line| (&line.sku, line.quantity)).eq(ordered)
            && self.ledger.charges() == [order.total.get()]
            && self.ledger.refunds.is_empty()
    }

    fn holds_nothing(&self) -> bool {
        !matches!(self.reservation, Some(Held(_) | Sold(_)))
            && self.ledger.charges().len() == self.ledger.refunds(Succeeded)
    }

    fn stock_adds_up(&self) -> bool {
        let units = |counts: fn(&Reservation) -> bool| -> i64 {
            let rows = [self.reservation, self.rival].into_iter().flatten();
            rows.filter(|row| counts(row))
                .flat_map(|row| row.lines())
                .map(|line| line.quantity.get())
                .sum()
        };
        let Stock { received, available, reserved, sold, .. } = *self.stock;
        received == available + reserved + sold
            && available >= 0
            && reserved == units(|row| matches!(row, Held(_)))
            && sold == units(|row| matches!(row, Sold(_)))
    }
}
