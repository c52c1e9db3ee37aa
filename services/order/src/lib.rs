//! Order owns products and their prices, orders, and each order's deadline.
//!
//! In every saga style, the order's row is the only place where the outcome is decided, and the
//! first decision wins. The order then repeats that outcome until everyone has acted on it.

mod admission;
mod http;
mod metrics;
mod naive;
pub mod pricing;
mod products;
pub mod rules;
mod store;
mod waiting;

use std::sync::Arc;

use chassis::Chassis;
use contracts::{Message, ServiceName};
use sagabus::{Bus, Failure, Service};
use sqlx::PgConnection;

use crate::metrics::Metrics;
use crate::rules::{Effects, Happening, Input, Promise, Reply, State};
use crate::waiting::Waiters;

pub async fn run() -> anyhow::Result<()> {
    let chassis =
        Chassis::start(ServiceName::Order, sqlx::migrate!("../../migrations/order")).await?;
    let waiters = Waiters::start(&chassis);
    let requests = chassis.bus.serve(Orders {
        bus: chassis.bus.clone(),
        waiters: waiters.clone(),
        metrics: Metrics::new(),
    });
    let routes = http::routes(&chassis, requests, waiters)?.merge(products::routes(&chassis));
    chassis.serve_internal(routes).await
}

struct Orders {
    bus: Bus,
    waiters: Arc<Waiters>,
    metrics: Metrics,
}

impl Service for Orders {
    type Message = Message;
    type Promise = Promise;
    type Input = Input;
    type State = State;
    type Reply = Reply;

    fn hear(message: Message) -> Option<Input> {
        rules::hear(message)
    }

    async fn keep(&self, promise: Promise) -> Result<Input, Failure> {
        Ok(match promise {
            Promise::RepeatOutcome { order_id, repeats } if !self.bus.is_sending() => {
                Input::Happened(order_id, Happening::Lull { repeats })
            }
            promise => promise.into(),
        })
    }

    async fn load(&self, tx: &mut PgConnection, inputs: &[&Input]) -> Result<State, Failure> {
        Ok(store::load(tx, inputs).await?)
    }

    fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Result<Reply, Failure> {
        rules::decide(state, input, effects)
    }

    async fn save(&self, tx: &mut PgConnection, state: &State) -> Result<(), Failure> {
        Ok(store::save(tx, &state.orders).await?)
    }

    fn committed(&self, state: &State) {
        for (_, before, order) in state.orders.changes() {
            self.metrics.record(before, order);
            self.waiters.tell(order);
        }
    }
}
