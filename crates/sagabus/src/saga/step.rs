use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::command::{self, Command, Protocol};
use crate::error::Error;
use crate::message::{Payload, RawMessage};

pub type Build<D> = Arc<dyn Fn(&D) -> Result<Option<RawMessage>, Error> + Send + Sync>;
type Apply<D> = Box<dyn Fn(&mut D, &RawMessage) -> Result<(), Error> + Send + Sync>;

/// One step of a [`Saga`](crate::Saga) whose data is a `D`. `Response` is the data of its success.
pub struct Step<D, Response = Value> {
    pub(crate) declared: Declared<D>,
    response: std::marker::PhantomData<fn() -> Response>,
}

pub struct Declared<D> {
    pub action: Exchange<D>,
    pub compensation: Option<Exchange<D>>,
    pub timeout: Option<Duration>,
    pub on_success: Option<Apply<D>>,
    pub on_refusal: Option<Apply<D>>,
    /// None for a step whose messages were named one by one.
    pub protocol: Option<Protocol>,
    /// A response for the simulator's stand-in to give.
    pub sample: Value,
}

/// A message, and the types that answer it.
pub struct Exchange<D> {
    pub name: &'static str,
    /// None for a step that only waits.
    pub build: Option<Build<D>>,
    /// None if no answer is waited for.
    pub succeeded: Option<String>,
    pub refused: Option<String>,
    pub failed: Option<String>,
}

impl<D> Exchange<D> {
    fn new(name: &'static str, build: Option<Build<D>>) -> Self {
        Self { name, build, succeeded: None, refused: None, failed: None }
    }

    pub fn answers(&self) -> impl Iterator<Item = &String> {
        [&self.succeeded, &self.refused, &self.failed].into_iter().flatten()
    }
}

impl<Request: Serialize + 'static, Response> Command<Request, Response> {
    /// The step that sends this command, with a request made from the saga's data.
    pub fn step<D: 'static>(
        self,
        request: impl Fn(&D) -> Request + Send + Sync + 'static,
    ) -> Step<D, Response> {
        let (request, protocol) = (Arc::new(request), self.protocol);
        let exchange = |name: &'static str| {
            let request = request.clone();
            let build: Build<D> =
                Arc::new(move |data| RawMessage::new(name, &request(data)).map(Some));
            Exchange {
                succeeded: Some(command::succeeded(name)),
                failed: Some(command::failed(name)),
                ..Exchange::new(name, Some(build))
            }
        };
        let mut step = Step::of(Exchange {
            refused: Some(command::refused(protocol.name)),
            ..exchange(protocol.name)
        });
        (step.declared.compensation, step.declared.protocol) =
            (protocol.compensation.map(exchange), Some(protocol));
        step
    }
}

impl<D> Step<D> {
    /// Waits for an event with the saga's correlation id, for days if need be. One that comes early is remembered.
    pub fn wait_for(event: &'static str) -> Self {
        Self::of(Exchange::new(event, None)).until(event)
    }

    /// Sends a [`Payload`] of your own, for a participant that does not follow a [`Command`]. For
    /// `None`, nothing is sent.
    ///
    /// Without [`until`](Self::until), nothing is waited for, and so nothing is resent, unless the
    /// answer that led to this step comes again.
    pub fn send<M: Serialize>(
        name: &'static str,
        message: impl Fn(&D) -> Option<M> + Send + Sync + 'static,
    ) -> Self {
        let build: Build<D> =
            Arc::new(move |data| message(data).as_ref().map(RawMessage::of).transpose());
        Self::of(Exchange::new(name, Some(build)))
    }
}

impl<D, Response> Step<D, Response> {
    fn of(action: Exchange<D>) -> Self {
        let (compensation, timeout, on_success, on_refusal, protocol, sample) = Default::default();
        let declared =
            Declared { action, compensation, timeout, on_success, on_refusal, protocol, sample };
        Self { declared, response: Default::default() }
    }

    /// Names the event that says the step has succeeded. It is resent until it is answered.
    pub fn until(mut self, event: &str) -> Self {
        self.declared.action.succeeded = Some(event.to_owned());
        self
    }

    /// Names the event that says no. The saga then compensates.
    pub fn refused_by(mut self, event: &str) -> Self {
        self.declared.action.refused = Some(event.to_owned());
        self
    }

    /// Names what undoes the step. If its answer comes unasked, the saga compensates the other steps.
    pub fn compensate(mut self, compensation: Step<D>) -> Self {
        self.declared.compensation = Some(compensation.declared.action);
        self
    }

    /// Counts the step as failed if it has not ended this long after it began.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.declared.timeout = Some(timeout);
        self
    }

    /// Keeps something of the refusal's data.
    pub fn on_refusal<T: serde::de::DeserializeOwned>(
        mut self,
        keep: impl Fn(&mut D, T) + Send + Sync + 'static,
    ) -> Self {
        self.declared.on_refusal =
            Some(Box::new(move |data, message| message.data().map(|it| keep(data, it))));
        self
    }

    /// Keeps something of the response, for later steps. The simulator's stand-in gives the default.
    pub fn on_success(mut self, keep: impl Fn(&mut D, Response) + Send + Sync + 'static) -> Self
    where
        Response: Payload + Default,
    {
        self.declared.sample = serde_json::to_value(Response::default()).unwrap_or_default();
        self.declared.on_success =
            Some(Box::new(move |data, message| message.data().map(|it| keep(data, it))));
        self
    }
}
