//! Inventory owns the stock of each product, and what each order holds of it.
//!
//! It reserves all of an order's lines or none, then sells them or puts them back. It does not
//! know which saga style an order uses.

mod announcer;
mod http;
mod lab;
pub mod rules;
mod store;

use std::sync::Arc;

use chassis::Chassis;
use contracts::{Message, ServiceName};
use sagabus::{Batch, Context, Effects, Failure, Never, Service};

use crate::announcer::Announcer;
use crate::rules::{Input, Reply, State};

pub async fn run() -> anyhow::Result<()> {
    let chassis =
        Chassis::start(ServiceName::Inventory, sqlx::migrate!("../../migrations/inventory"))
            .await?;
    let inventory = Inventory::default();
    let mut routes = http::routes(&chassis, chassis.bus.serve(inventory.clone()));
    if chassis.settings.lab {
        routes = routes.merge(lab::start(&chassis, inventory.clone()));
    }
    tokio::spawn(inventory.announcer.run(chassis.bus.clone()));
    chassis.serve_internal(routes).await
}

#[derive(Clone, Default)]
pub struct Inventory {
    announcer: Arc<Announcer>,
}

impl Service for Inventory {
    type Message = Message;
    type Timer = Never;
    type Call = Never;
    type Input = Input;
    type State = State;
    type Reply = Reply;

    fn on_message(&self, message: Message, context: &mut Context) -> Option<Input> {
        let (order_id, command) = rules::from_message(message)?;
        context.correlation_id = order_id.0;
        Some(Input::Order(order_id, command))
    }

    async fn load(&self, batch: &mut Batch<'_>, inputs: &[&Input]) -> Result<State, Failure> {
        Ok(store::load(batch, inputs).await?)
    }

    fn decide(
        &self,
        state: &mut State,
        input: &Input,
        effects: &mut Effects,
    ) -> Result<Reply, Failure> {
        rules::decide(state, input, effects)
    }

    async fn save(&self, batch: &mut Batch<'_>, state: &State) -> Result<(), Failure> {
        store::save(batch, state);
        Ok(())
    }

    fn committed(&self, state: &State) {
        self.announcer.note(state.stock.changes().map(|(sku, ..)| sku.clone()));
    }
}
