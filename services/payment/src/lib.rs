//! Payment owns what each order has been charged, and what has been given back.
//!
//! A timeout says nothing about whether money moved. So it opens one PaymentIntent for an order,
//! stores that id, and only ever confirms that one. It does not know which saga style an order uses.

mod calls;
mod http;
pub mod provider;
pub mod rules;
mod stripe;

use chassis::Chassis;
use contracts::{Message, ServiceName};
use sagabus::{Context, Failure, Input, Machine, Never};
use uuid::Uuid;

use crate::provider::Provider;
use crate::rules::{Call, Effects, Event, Payment};
use crate::stripe::Stripe;

const NAME: &str = "payment";

pub async fn run() -> anyhow::Result<()> {
    let chassis =
        Chassis::start(ServiceName::Payment, sqlx::migrate!("../../migrations/payment")).await?;
    chassis.bus.run(Payments(Stripe::start(&chassis)?));
    let routes = http::routes(&chassis);
    chassis.serve_internal(routes).await
}

pub struct Payments<P>(pub P);

impl<P: Provider> Machine for Payments<P> {
    type State = Payment;
    type Message = Message;
    type Timer = Never;
    type Call = Call;
    type Outcome = Event;

    fn name(&self) -> &'static str {
        NAME
    }

    fn key(&self, message: &Message, _: &Context) -> Option<Uuid> {
        rules::from_message(message).map(|(order_id, _)| order_id.0)
    }

    fn decide(
        &self,
        payment: &mut Option<Payment>,
        input: &Input<Self>,
        effects: &mut Effects,
    ) -> Result<(), Failure> {
        let event = match input {
            Input::Message(message) => {
                rules::from_message(message).ok_or(sagabus::Error::Unexpected)?.1
            }
            Input::Returned(event) => event.clone(),
            Input::CallFailed(call, cause) => {
                Event::CallFailed { call: call.clone(), cause: cause.clone() }
            }
            Input::Timer(never) => match *never {},
        };
        *payment = rules::decide(payment.take(), event, effects);
        Ok(())
    }

    async fn call(&self, call: Call, _: &Context) -> Result<Event, Failure> {
        Ok(calls::make(&self.0, call).await?)
    }

    fn is_finished(&self, payment: &Payment) -> bool {
        matches!(payment, Payment::Paid { .. } | Payment::Reversed { .. })
    }

    fn status(&self, payment: &Payment) -> &'static str {
        payment.into()
    }
}
