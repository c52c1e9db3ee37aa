//! A model check of the saga protocol, over the services' real rules and the real subscriptions.
//! docs/model-check.md gives the bounds.

mod checkout;
mod properties;
mod provider;
mod services;
mod set;
mod shop;
mod step;
mod story;

use contracts::Style;
use stateright::{Checker, HasDiscoveries, Model};

use crate::checkout::Omission;
use crate::properties::{CAN_SETTLE, HOLDS_NOTHING, guarantees, witnesses};
use crate::shop::Shop;

/// Visits every state, or stops once one of these guarantees is broken, and tells how.
fn explore(shop: Shop, watched: &[&'static str]) -> Result<impl Checker<Shop>, String> {
    let search = |max_depth| {
        let any_is_broken = HasDiscoveries::AnyOf(watched.iter().copied().collect());
        shop.checker().target_max_depth(max_depth).finish_when(any_is_broken).spawn_bfs().join()
    };
    let checker = search(usize::MAX);
    let Some((name, mut path)) =
        watched.iter().find_map(|&name| Some((name, checker.discovery(name)?)))
    else {
        return Ok(checker);
    };
    // The checker keeps the last counterexample that it saw. The shortest is easier to read.
    while let Some(shorter) = search(path.clone().into_states().len()).discovery(name) {
        path = shorter;
    }
    Err(story::tell(name, path))
}

fn keeps_every_guarantee(style: Style) {
    let all: Vec<_> = guarantees().iter().map(|guarantee| guarantee.name).collect();
    let checker =
        explore(Shop { style, omission: None }, &all).unwrap_or_else(|story| panic!("{story}"));
    let seen = checker.discoveries();
    for witness in witnesses() {
        assert!(seen.contains_key(witness.name), "never seen: {}", witness.name);
    }
    println!(
        "{style}: {} states, {} transitions, depth {}",
        checker.unique_state_count(),
        checker.state_count(),
        checker.max_depth()
    );
}

fn breaks(omission: Omission, guarantee: &'static str) {
    for style in Style::SAGAS {
        match explore(Shop { style, omission: Some(omission) }, &[guarantee]) {
            Ok(_) => panic!("{style} passed with a part of the protocol left out"),
            Err(story) => println!("In {style}:\n{story}\n"),
        }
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
    breaks(Omission::Repeat, CAN_SETTLE);
}
