//! A service with its types hidden, so that several can share one world.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::FutureExt;

use crate::context::Context;
use crate::effects::{Change, Effects};
use crate::error::{Error, Failure, catch};
use crate::message::RawMessage;
use crate::service::{Failed, Service};

/// A state or an input. Two are the same if they print the same.
#[derive(Clone)]
pub struct Erased {
    pub value: Arc<dyn Any + Send + Sync>,
    pub text: String,
}

impl Erased {
    pub fn new(value: impl Debug + Send + Sync + 'static) -> Self {
        Self { text: format!("{value:?}"), value: Arc::new(value) }
    }

    pub fn get<T: 'static>(&self) -> &T {
        self.value
            .downcast_ref()
            .unwrap_or_else(|| panic!("{} is not a {}", self.text, std::any::type_name::<T>()))
    }
}

pub struct Decision {
    pub state: Erased,
    pub context: Context,
    pub messages: Vec<RawMessage>,
    pub changes: Vec<(&'static str, Change<RawMessage, RawMessage>)>,
}

pub trait Rules {
    fn name(&self) -> &'static str;
    fn on_message(
        &self,
        message: &RawMessage,
        context: &mut Context,
    ) -> Result<Option<Erased>, Failure>;
    fn on_timer(&self, timer: &RawMessage) -> Result<Erased, Failure>;
    fn on_failure(&self, call: &RawMessage, cause: &str) -> Option<Erased>;
    fn call(&self, call: &RawMessage, context: &Context) -> Result<Erased, Failure>;
    fn decide(
        &self,
        state: &Erased,
        input: &Erased,
        context: &Context,
        now: DateTime<Utc>,
    ) -> Result<Decision, Failure>;
}

impl<S: Service<State: Clone + Debug, Input: Debug>> Rules for S {
    fn name(&self) -> &'static str {
        Service::name(self)
    }

    fn on_message(
        &self,
        message: &RawMessage,
        context: &mut Context,
    ) -> Result<Option<Erased>, Failure> {
        let message =
            self.message_types().contains(&message.r#type).then(|| message.read()).transpose()?;
        Ok(message.and_then(|message| Service::on_message(self, message, context)).map(Erased::new))
    }

    fn on_timer(&self, timer: &RawMessage) -> Result<Erased, Failure> {
        Ok(Erased::new(Service::on_timer(self, timer.read()?).ok_or(Error::Unexpected)?))
    }

    fn on_failure(&self, call: &RawMessage, cause: &str) -> Option<Erased> {
        Service::on_failure(self, Failed::Call(call.read().ok()?), cause).map(Erased::new)
    }

    fn call(&self, call: &RawMessage, context: &Context) -> Result<Erased, Failure> {
        let result = Service::call(self, call.read()?, context).now_or_never();
        result.expect("in a simulation, a call must use a fake that never waits").map(Erased::new)
    }

    fn decide(
        &self,
        state: &Erased,
        input: &Erased,
        context: &Context,
        now: DateTime<Utc>,
    ) -> Result<Decision, Failure> {
        let (mut state, mut effects) =
            (state.get::<S::State>().clone(), Effects::under(context.clone(), now));
        catch(|| Service::decide(self, &mut state, input.get(), &mut effects))??;
        let changes =
            effects.changes.into_iter().map(|(key, change)| Ok((key, change.into_raw()?)));
        Ok(Decision {
            state: Erased::new(state),
            changes: changes.collect::<Result<_, Error>>()?,
            messages: effects.messages.into_iter().collect::<Result<_, _>>()?,
            context: effects.context,
        })
    }
}
