//! Real rules, with a function that sees each decision and may change it.

use payment::Payments;
use payment::rules::{Call, Effects as PaymentEffects, Event, Payment};
use sagabus::{Batch, Context, Effects, Failure, Input, Machine, Never, Service};

use crate::provider::Fake;

/// Gets the state before a decision, and what the decision made.
pub type Watcher<S> = fn(
    &<S as Service>::State,
    &mut <S as Service>::State,
    &mut Effects<<S as Service>::Timer>,
) -> Result<(), Failure>;

pub struct Watched<S: Service>(pub S, pub Watcher<S>);

impl<S: Service<State: Clone, Call = Never>> Service for Watched<S> {
    type Message = S::Message;
    type Timer = S::Timer;
    type Call = Never;
    type Input = S::Input;
    type State = S::State;
    type Reply = S::Reply;

    fn on_message(&self, message: S::Message, context: &mut Context) -> Option<S::Input> {
        self.0.on_message(message, context)
    }

    fn on_timer(&self, timer: S::Timer) -> Option<S::Input> {
        self.0.on_timer(timer)
    }

    async fn load(&self, batch: &mut Batch<'_>, inputs: &[&S::Input]) -> Result<S::State, Failure> {
        self.0.load(batch, inputs).await
    }

    fn decide(
        &self,
        state: &mut S::State,
        input: &S::Input,
        effects: &mut Effects<S::Timer>,
    ) -> Result<S::Reply, Failure> {
        let (before, reply) = (state.clone(), self.0.decide(state, input, effects)?);
        self.1(&before, state, effects).map(|()| reply)
    }

    async fn save(&self, batch: &mut Batch<'_>, state: &S::State) -> Result<(), Failure> {
        self.0.save(batch, state).await
    }
}

pub struct WithoutTombstone(pub Payments<Fake>);

impl Machine for WithoutTombstone {
    type State = Payment;
    type Message = contracts::Message;
    type Timer = Never;
    type Call = Call;
    type Outcome = Event;

    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn decide(
        &self,
        payment: &mut Option<Payment>,
        input: &Input<Self>,
        effects: &mut PaymentEffects,
    ) -> Result<(), Failure> {
        let input = match input {
            Input::Message(message) => Input::Message(message.clone()),
            Input::Returned(event) => Input::Returned(event.clone()),
            _ => unreachable!("payment has no timers, and the provider never breaks a call"),
        };
        self.0.decide(payment, &input, effects)?;
        payment.take_if(|it| matches!(it, Payment::Reversed { intent: None, .. }));
        Ok(())
    }

    async fn call(&self, call: Call, context: &Context) -> Result<Event, Failure> {
        self.0.call(call, context).await
    }

    fn is_finished(&self, payment: &Payment) -> bool {
        self.0.is_finished(payment)
    }
}
