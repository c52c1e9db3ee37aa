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
use sagabus::{Batch, Context, Failure, Never, Service};

use crate::ledger::State;
use crate::rules::{Effects, Input, Timer};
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
    type Timer = Timer;
    type Call = Never;
    type Input = Input;
    type State = State;
    type Reply = Answer;

    fn on_message(&self, message: Never, _: &mut Context) -> Option<Input> {
        match message {}
    }

    fn on_timer(&self, timer: Timer) -> Option<Input> {
        Some(timer.into())
    }

    async fn load(&self, batch: &mut Batch<'_>, inputs: &[&Input]) -> Result<State, Failure> {
        Ok(store::load(batch, inputs).await?)
    }

    fn decide(
        &self,
        state: &mut State,
        input: &Input,
        effects: &mut Effects,
    ) -> Result<Answer, Failure> {
        Ok(rules::decide(state, input, effects))
    }

    async fn save(&self, batch: &mut Batch<'_>, state: &State) -> Result<(), Failure> {
        store::save(batch, state);
        Ok(())
    }
}
