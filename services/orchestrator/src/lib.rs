//! The orchestrator owns the progress of each order that asks for `orchestration` or `parallel`.
//!
//! It turns events into commands. It only ever asks: the order's own row decides the outcome.

mod http;
pub mod rules;

use chassis::{Chassis, StateTable};
use contracts::{Message, OrderId, ServiceName};
use sagabus::{Failure, Never, Service, column};
use sqlx::PgConnection;

use crate::rules::{Effects, Input, Saga, State};

static SAGAS: StateTable<OrderId, Saga> = StateTable::new("saga", "order_id");

pub async fn run() -> anyhow::Result<()> {
    let chassis =
        Chassis::start(ServiceName::Orchestrator, sqlx::migrate!("../../migrations/orchestrator"))
            .await?;
    chassis.bus.serve(Orchestrator);
    let routes = http::routes(&chassis);
    chassis.serve_internal(routes).await
}

struct Orchestrator;

impl Service for Orchestrator {
    type Message = Message;
    type Promise = Never;
    type Input = Input;
    type State = State;
    type Reply = ();

    fn hear(message: Message) -> Option<Input> {
        rules::hear(message)
    }

    async fn keep(&self, promise: Never) -> Result<Input, Failure> {
        match promise {}
    }

    async fn load(&self, tx: &mut PgConnection, inputs: &[&Input]) -> Result<State, Failure> {
        Ok(SAGAS.load(tx, column(inputs, |input| input.order_id)).await?)
    }

    fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Result<(), Failure> {
        rules::decide(state, input, effects)
    }

    async fn save(&self, tx: &mut PgConnection, state: &State) -> Result<(), Failure> {
        Ok(SAGAS.save(tx, state).await?)
    }
}
