//! The provider stands for the outside world: a card processor with a durable ledger of its own.
//!
//! It speaks the part of Stripe's v1 API that payment needs, and misbehaves on request.

mod cards;
mod http;
mod intents;
mod ledger;
mod mishaps;
mod params;
mod refunds;
mod rules;
mod store;
mod wire;

use chassis::Chassis;
use contracts::ServiceName;
use sagabus::{Failure, Never, Service};
use sqlx::PgConnection;

use crate::ledger::State;
use crate::rules::{Effects, Input, Promise};
use crate::wire::Answer;

pub async fn run() -> anyhow::Result<()> {
    let chassis =
        Chassis::start(ServiceName::Provider, sqlx::migrate!("../../migrations/provider")).await?;
    let routes = http::routes(&chassis, chassis.bus.serve(Provider))?;
    chassis.serve_traced(routes).await
}

struct Provider;

impl Service for Provider {
    type Message = Never;
    type Promise = Promise;
    type Input = Input;
    type State = State;
    type Reply = Answer;

    fn hear(message: Never) -> Option<Input> {
        match message {}
    }

    async fn keep(&self, promise: Promise) -> Result<Input, Failure> {
        Ok(promise.into())
    }

    async fn load(&self, tx: &mut PgConnection, inputs: &[&Input]) -> Result<State, Failure> {
        Ok(store::load(tx, inputs).await?)
    }

    fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Result<Answer, Failure> {
        Ok(rules::decide(state, input, effects))
    }

    async fn save(&self, tx: &mut PgConnection, state: &State) -> Result<(), Failure> {
        Ok(store::save(tx, state).await?)
    }
}
