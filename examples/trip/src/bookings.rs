//! The participants. Flights and cars are rows in this service's database; the hotel is a call.

use std::time::Duration;

use reqwest::StatusCode;
use sagabus::{Action, Bus, Command, Context, Failure, OutsideAction, Refusal};
use sqlx::PgConnection;

use crate::saga::{CAR, FLIGHT, HOTEL, Trip};

const TABLES: &str =
    "CREATE TABLE IF NOT EXISTS flight (trip uuid PRIMARY KEY, city text NOT NULL);
                      CREATE TABLE IF NOT EXISTS car (trip uuid PRIMARY KEY, city text NOT NULL)";

pub async fn start(bus: &Bus, hotel_url: String) -> Result<(), Failure> {
    sqlx::raw_sql(TABLES).execute(bus.pool()).await?;
    let http = reqwest::Client::builder().timeout(Duration::from_secs(10)).build()?;
    bus.participate(Flights);
    bus.participate(Cars);
    bus.participate_outside(Hotel { http, url: hotel_url });
    Ok(())
}

struct Flights;

impl Action for Flights {
    type Request = Trip;
    type Response = ();

    const COMMAND: Command<Trip> = FLIGHT;

    async fn act(
        &self,
        tx: &mut PgConnection,
        trip: Trip,
        context: &Context,
    ) -> Result<(), Failure> {
        if trip.city == "Atlantis" {
            return Err(Refusal::new("no airline flies there").into());
        }
        let insert = sqlx::query("INSERT INTO flight VALUES ($1, $2)");
        insert.bind(context.correlation_id).bind(trip.city).execute(tx).await?;
        Ok(())
    }

    async fn compensate(
        &self,
        tx: &mut PgConnection,
        _: Trip,
        (): (),
        context: &Context,
    ) -> Result<(), Failure> {
        let delete = sqlx::query("DELETE FROM flight WHERE trip = $1");
        delete.bind(context.correlation_id).execute(tx).await?;
        Ok(())
    }
}

struct Cars;

impl Action for Cars {
    type Request = Trip;
    type Response = ();

    const COMMAND: Command<Trip> = CAR;

    async fn act(
        &self,
        tx: &mut PgConnection,
        trip: Trip,
        context: &Context,
    ) -> Result<(), Failure> {
        if trip.city == "Venice" {
            return Err(Refusal::new("the city has no roads").into());
        }
        let insert = sqlx::query("INSERT INTO car VALUES ($1, $2)");
        insert.bind(context.correlation_id).bind(trip.city).execute(tx).await?;
        Ok(())
    }

    async fn compensate(
        &self,
        tx: &mut PgConnection,
        _: Trip,
        (): (),
        context: &Context,
    ) -> Result<(), Failure> {
        let delete = sqlx::query("DELETE FROM car WHERE trip = $1");
        delete.bind(context.correlation_id).execute(tx).await?;
        Ok(())
    }
}

struct Hotel {
    http: reqwest::Client,
    url: String,
}

impl Hotel {
    /// The trip's id is the idempotency key, so a call that is made twice books once.
    fn booking(&self, context: &Context) -> String {
        format!("{}/bookings/{}", self.url, context.correlation_id)
    }
}

impl OutsideAction for Hotel {
    type Request = Trip;
    type Response = u64;

    const COMMAND: Command<Trip, u64> = HOTEL;

    async fn act(&self, trip: Trip, context: &Context) -> Result<u64, Failure> {
        let response = self.http.put(self.booking(context)).body(trip.city).send().await?;
        if response.status() == StatusCode::CONFLICT {
            return Err(Refusal::new("the hotel is full").into());
        }
        Ok(response.error_for_status()?.json().await?)
    }

    async fn compensate(&self, _: Trip, _: Option<u64>, context: &Context) -> Result<(), Failure> {
        self.http.delete(self.booking(context)).send().await?.error_for_status()?;
        Ok(())
    }
}
