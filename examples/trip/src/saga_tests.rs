//! The trip in the simulator, with no servers.

use std::time::Duration;

use sagabus::Status;
use sagabus::sim::{self, Simulator};

use crate::saga::{Trip, trip};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[test]
fn no_order_of_events_leaks_a_booking() {
    let report = sim::check(trip(2 * DAY), &Trip::default()).unwrap();
    println!("{report:?}");
}

#[test]
fn an_approval_may_take_a_day() {
    let mut sim = Simulator::of_saga(trip(2 * DAY), &Trip::default());
    sim.advance(DAY).send_event("TripApproved", ()).run();
    assert_eq!(sim.progress().status, Status::Completed);
}

#[test]
fn a_trip_that_nobody_approves_is_undone_at_its_deadline() {
    let mut sim = Simulator::of_saga(trip(2 * DAY), &Trip::default());
    assert_eq!(sim.advance(DAY).view().outside().len(), 3);
    assert!(sim.advance(DAY).view().outside().is_empty());
    assert_eq!(sim.progress().cause.as_deref(), Some("the deadline passed"));
}

#[test]
fn without_a_car_the_hotel_and_the_flight_are_cancelled() {
    let mut sim = Simulator::of_saga(trip(2 * DAY), &Trip::default());
    sim.script("BookCar", "is refused").run();
    let cancelled = sim
        .published()
        .into_iter()
        .filter(|it| it.starts_with("Cancel") && !it.ends_with("Succeeded"));
    assert_eq!(Vec::from_iter(cancelled), ["CancelHotel", "CancelFlight"]);
}
