//! Payment owns what each order has been charged, and what has been given back.
//!
//! A timeout says nothing about whether money moved. So it opens one PaymentIntent for an order,
//! stores that id, and only ever confirms that one. It does not know which saga style an order uses.

mod calls;
mod http;
pub mod rules;
mod stripe;

use chassis::{Chassis, StateTable};
use contracts::{Message, OrderId, ServiceName};
use sagabus::{Failure, Service, column};
use sqlx::PgConnection;

use crate::rules::{Call, Effects, Input, Payment, State};
use crate::stripe::Stripe;

static PAYMENTS: StateTable<OrderId, Payment> = StateTable::new("payment", "order_id");

pub async fn run() -> anyhow::Result<()> {
    let chassis =
        Chassis::start(ServiceName::Payment, sqlx::migrate!("../../migrations/payment")).await?;
    chassis.bus.serve(Payments { provider: Stripe::start(&chassis)? });
    let routes = http::routes(&chassis);
    chassis.serve_internal(routes).await
}

struct Payments {
    provider: Stripe,
}

impl Service for Payments {
    type Message = Message;
    type Promise = Call;
    type Input = Input;
    type State = State;
    type Reply = ();

    fn hear(message: Message) -> Option<Input> {
        rules::hear(message)
    }

    async fn keep(&self, call: Call) -> Result<Input, Failure> {
        calls::make(&self.provider, call).await
    }

    async fn load(&self, tx: &mut PgConnection, inputs: &[&Input]) -> Result<State, Failure> {
        Ok(PAYMENTS.load(tx, column(inputs, |input| input.order_id)).await?)
    }

    fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Result<(), Failure> {
        rules::decide(state, input, effects);
        Ok(())
    }

    async fn save(&self, tx: &mut PgConnection, state: &State) -> Result<(), Failure> {
        Ok(PAYMENTS.save(tx, state).await?)
    }
}
