//! The coordinator: what a trip consists of, and how each part is undone.

use std::time::Duration;

use sagabus::{Command, Saga, Step};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trip {
    pub city: String,
    /// The hotel's own number for the booking.
    pub room: Option<u64>,
}

pub const FLIGHT: Command<Trip> = Command::new("BookFlight").compensate("CancelFlight");
pub const HOTEL: Command<Trip, u64> = Command::new("BookHotel").compensate("CancelHotel");
pub const CAR: Command<Trip> = Command::new("BookCar").compensate("CancelCar");

pub fn trip(deadline: Duration) -> Saga<Trip> {
    Saga::new("trip", "TripRequested")
        .step(FLIGHT.step(Trip::clone))
        .and(HOTEL.step(Trip::clone).on_success(|trip, room| trip.room = Some(room)))
        .step(CAR.step(Trip::clone))
        .step(Step::wait_for("TripApproved").refused_by("TripRejected"))
        .deadline(deadline)
}
