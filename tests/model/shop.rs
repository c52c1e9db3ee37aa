//! The four services in a simulator, with one unit in stock, an order, and a rival for that unit.

use contracts::api::{NewItem, NewOrder, Status, Stock};
use contracts::{Line, Money, OrderId, Quantity, Reason, Sku, Style};
use inventory::Inventory;
use inventory::rules::{Command, Reservation};
use order::Orders;
use order::pricing::{Placement, Price};
use order::rules::{Event, Order};
use payment::Payments;
use sagabus::sim::{Outside, Simulator};
use sagabus::{Context, Failure, Rows};
use uuid::Uuid;

use crate::provider::{Fake, Ledger};
use crate::watched::{Watched, Watcher, WithoutTombstone};

pub const ORDER: OrderId = OrderId(Uuid::from_u128(1));
pub const RIVAL: OrderId = OrderId(Uuid::from_u128(2));

/// A part of the protocol that is thrown away, to show that the check can fail.
#[derive(Clone, Copy, PartialEq)]
pub enum Omission {
    InventoryTombstone,
    PaymentTombstone,
    Repeat,
    ListOfRefunds,
}

pub fn sku() -> Sku {
    "MUG".parse().unwrap()
}

pub fn shop(style: Style, omission: Option<Omission>) -> Simulator<Ledger> {
    let (ledger, omits) = (Outside::new(Ledger::default()), |part| omission == Some(part));
    let mut sim = Simulator::with_outside(ledger.clone());
    sim.route_by(chassis::topology()).allow_late_messages().allow_stale_calls();

    let prices =
        Rows::from_iter([(sku(), Price { price: Money::new(1200).unwrap(), retired: false })]);
    let watcher: Watcher<Orders> =
        if omits(Omission::Repeat) { forget_the_repeat } else { watch_the_order };
    sim.add_service(
        "order",
        Watched(Orders::default(), watcher),
        order::rules::State { prices, ..Default::default() },
    );

    let stock =
        Rows::from_iter([(sku(), Stock { received: 1, available: 1, ..Stock::none(sku()) })]);
    let watcher: Watcher<Inventory> =
        if omits(Omission::InventoryTombstone) { forget_the_tombstone } else { forget_the_rival };
    sim.add_service(
        "inventory",
        Watched(Inventory::default(), watcher),
        inventory::rules::State { stock, ..Default::default() },
    );

    let payments = Payments(Fake { ledger, hides_refunds: omits(Omission::ListOfRefunds) });
    match omits(Omission::PaymentTombstone) {
        true => sim.add_machine("payment", WithoutTombstone(payments)),
        false => sim.add_machine("payment", payments),
    };
    sim.add_machine("orchestrator", orchestrator::rules::checkout());

    let (context, one) =
        (Context::new(ORDER.0).labelled(style.to_string()), Quantity::new(1).unwrap());
    let request = NewOrder {
        items: vec![NewItem { sku: sku(), quantity: one }],
        payment_method: "pm_card_visa".parse().unwrap(),
        saga: Some(style),
        deadline_seconds: None,
        expected_total: None,
    };
    // Every request gets a fresh id, before anyone knows that it is a repeat.
    for (name, id) in [("the order", ORDER), ("the order again", OrderId(Uuid::max()))] {
        let placement = Placement::new(id, Some("key".to_owned()), request.clone()).unwrap();
        sim.may_submit("order", name, order::rules::Input::Place(placement), &context);
    }
    sim.may_submit(
        "order",
        "a cancel",
        order::rules::Input::Event(ORDER, Event::Cancel(Reason::CustomerRequest)),
        &context,
    );

    // No service subscribes to this label, so the answers to the rival go nowhere.
    let (context, lines) =
        (Context::new(RIVAL.0).labelled("rival"), vec![Line { sku: sku(), quantity: one }]);
    for (name, command) in [
        ("a rival's order", Command::Reserve(lines)),
        ("the rival's sale", Command::Commit),
        ("the rival's release", Command::Release),
    ] {
        sim.may_submit("inventory", name, inventory::rules::Input::Order(RIVAL, command), &context);
    }
    sim
}

fn watch_the_order(
    before: &order::rules::State,
    after: &mut order::rules::State,
    _: &mut order::rules::Effects,
) -> Result<(), Failure> {
    let order =
        after.orders.get(&ORDER).ok_or("a repeat comes only after the first request")?.clone();
    if before
        .orders
        .get(&ORDER)
        .is_some_and(|was| ![Status::Pending, order.status].contains(&was.status))
    {
        return Err("an order changed its mind".into());
    }
    // No rule reads these times, and they would multiply the states.
    after.orders.put(ORDER, Order { decided_at: None, settled_at: None, ..order });
    Ok(())
}

fn forget_the_repeat(
    before: &order::rules::State,
    after: &mut order::rules::State,
    effects: &mut order::rules::Effects,
) -> Result<(), Failure> {
    if before.orders.get(&ORDER).is_some_and(|order| effects.now >= order.deadline) {
        effects.cancel("reminder");
    }
    watch_the_order(before, after, effects)
}

/// A rival that holds nothing is as good as none, and another may come.
fn forget_the_rival(
    _: &inventory::rules::State,
    after: &mut inventory::rules::State,
    _: &mut sagabus::Effects,
) -> Result<(), Failure> {
    keep(after, |id, row| id != RIVAL || matches!(row, Reservation::Held(_) | Reservation::Sold(_)))
}

fn forget_the_tombstone(
    _: &inventory::rules::State,
    after: &mut inventory::rules::State,
    _: &mut sagabus::Effects,
) -> Result<(), Failure> {
    keep(after, |_, row| *row != Reservation::Tombstone)
}

fn keep(
    state: &mut inventory::rules::State,
    is_kept: fn(OrderId, &Reservation) -> bool,
) -> Result<(), Failure> {
    let kept = state.reservations.iter().filter(|(id, row)| is_kept(**id, row));
    state.reservations = kept.map(|(id, row)| (*id, row.clone())).collect();
    Ok(())
}
