//! A model check of the saga protocol, over the services' real rules, calls and subscriptions.
//! docs/model-check.md gives the bounds.

mod properties;
mod provider;
mod shop;
mod watched;

use contracts::Style;

use crate::properties::{HOLDS_NOTHING, REFUNDS_ONCE, SETTLES, guarantees, witnesses};
use crate::shop::{Omission, shop};

fn keeps_every_guarantee(style: Style) {
    let report = witnesses(guarantees(shop(style, None).check())).run().unwrap();
    println!("{style}: {} states, {} transitions", report.states, report.transitions);
}

fn breaks(omission: Omission, guarantee: &str) {
    for style in Style::SAGAS {
        let counterexample = guarantees(shop(style, Some(omission)).check()).run().unwrap_err();
        println!("In {style}:\n{counterexample}\n");
        assert_eq!(counterexample.broken, guarantee);
    }
}

#[test]
fn choreography_keeps_every_guarantee() {
    keeps_every_guarantee(Style::Choreography);
}

#[test]
fn orchestration_keeps_every_guarantee() {
    keeps_every_guarantee(Style::Orchestration);
}

#[test]
fn parallel_keeps_every_guarantee() {
    keeps_every_guarantee(Style::Parallel);
}

#[test]
fn without_inventorys_tombstone_a_cancelled_order_holds_stock() {
    breaks(Omission::InventoryTombstone, HOLDS_NOTHING);
}

#[test]
fn without_payments_tombstone_a_cancelled_order_holds_money() {
    breaks(Omission::PaymentTombstone, HOLDS_NOTHING);
}

#[test]
fn without_the_repeat_a_lost_message_strands_an_order() {
    breaks(Omission::Repeat, SETTLES);
}

#[test]
fn without_a_look_at_earlier_refunds_a_charge_is_refunded_twice() {
    breaks(Omission::ListOfRefunds, REFUNDS_ONCE);
}
