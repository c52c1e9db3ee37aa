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
use sagabus::{Batch, Context, Failure, Health, Never, Service};

use crate::metrics::Metrics;
use crate::rules::{Effects, Event, Input, Reply, State, Timer};
use crate::waiting::Waiters;

pub async fn run() -> anyhow::Result<()> {
    let chassis =
        Chassis::start(ServiceName::Order, sqlx::migrate!("../../migrations/order")).await?;
    let orders = Orders { health: chassis.bus.health().clone(), ..Orders::default() };
    let waiters = orders.waiters.clone();
    tokio::spawn(waiters.clone().poll(chassis.bus.pool().clone()));
    let routes = http::routes(&chassis, chassis.bus.serve(orders), waiters)?;
    let routes = routes.merge(products::routes(&chassis));
    chassis.serve_internal(routes).await
}

#[derive(Default)]
pub struct Orders {
    health: Health,
    waiters: Arc<Waiters>,
    metrics: Metrics,
}

impl Service for Orders {
    type Message = Message;
    type Timer = Timer;
    type Call = Never;
    type Input = Input;
    type State = State;
    type Reply = Reply;

    fn on_message(&self, message: Message, context: &mut Context) -> Option<Input> {
        let (order_id, event) = rules::from_message(message)?;
        context.correlation_id = order_id.0;
        Some(Input::Event(order_id, event))
    }

    fn on_timer(&self, timer: Timer) -> Option<Input> {
        Some(match timer {
            Timer::RepeatOutcome { order_id } if !self.health.is_sending() => {
                Input::Event(order_id, Event::ReminderDuringOutage)
            }
            Timer::Deadline { order_id } | Timer::RepeatOutcome { order_id } => {
                Input::Event(order_id, Event::Reminder)
            }
        })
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
        for (_, before, order) in state.orders.changes() {
            self.metrics.record(before, order);
            self.waiters.tell(order);
        }
    }
}
