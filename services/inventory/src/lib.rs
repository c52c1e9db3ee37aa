//! Inventory owns the stock of each product, and what each order holds of it.
//!
//! It reserves all of an order's lines or none, then sells them or puts them back. It does not
//! know which saga style an order uses.

mod announcer;
mod http;
mod lab;
pub mod rules;
mod store;

use chassis::Chassis;
use contracts::{Message, ServiceName};
use sagabus::{Failure, Never, Service};
use sqlx::PgConnection;

use crate::rules::{Effects, Input, Reply, State};

pub async fn run() -> anyhow::Result<()> {
    let chassis =
        Chassis::start(ServiceName::Inventory, sqlx::migrate!("../../migrations/inventory"))
            .await?;
    let mut routes = http::routes(&chassis, chassis.bus.serve(Inventory));
    if chassis.settings.lab {
        routes = routes.merge(lab::start(&chassis));
    }
    tokio::spawn(announcer::run(chassis.bus.clone()));
    chassis.serve_internal(routes).await
}

struct Inventory;

impl Service for Inventory {
    type Message = Message;
    type Promise = Never;
    type Input = Input;
    type State = State;
    type Reply = Reply;

    fn hear(message: Message) -> Option<Input> {
        rules::hear(message)
    }

    async fn keep(&self, promise: Never) -> Result<Input, Failure> {
        match promise {}
    }

    async fn load(&self, tx: &mut PgConnection, inputs: &[&Input]) -> Result<State, Failure> {
        Ok(store::load(tx, inputs).await?)
    }

    fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Result<Reply, Failure> {
        rules::decide(state, input, effects)
    }

    async fn save(&self, tx: &mut PgConnection, state: &State) -> Result<(), Failure> {
        Ok(store::save(tx, state).await?)
    }
}
