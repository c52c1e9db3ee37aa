//! What a participant's author writes: an action, and its compensation.

use std::sync::Arc;

use opentelemetry::context::FutureExt;
use serde::Deserialize;
use sqlx::{Connection, PgConnection};
use uuid::Uuid;

use super::command::{Command, Protocol};
use super::hosted::Hosted;
use super::machine::Input;
use super::participant::{Done, Participant, Perform, Work};
use crate::bus::Bus;
use crate::context::Context;
use crate::effects::{Change, Effects};
use crate::error::{Error, Failure, Permanent, chain, printable};
use crate::message::{MessageTypes, Never, Payload, RawMessage};
use crate::rows::Rows;
use crate::service::{Failed, Service};
use crate::store::batch::Batch;
use crate::store::sagas::Instance;

/// A step that is done in this service's database. Start it with [`Bus::participate`].
///
/// For each saga, the action takes effect at most once, and not after its compensation. The
/// compensation runs only if the action did.
pub trait Action: Send + Sync + 'static {
    /// What the saga sends.
    type Request: Payload;
    /// What it gets back.
    type Response: Payload;

    /// The step that this is.
    const COMMAND: Command<Self::Request, Self::Response>;

    /// Does the work. A [`Refusal`] undoes its writes, and says no. Any other error is tried again
    /// by the retry policy, and then the saga hears that the step failed.
    fn act(
        &self,
        tx: &mut PgConnection,
        request: Self::Request,
        context: &Context,
    ) -> impl Future<Output = Result<Self::Response, Failure>> + Send;

    /// Undoes the work. Only a command that names a compensation needs it.
    fn compensate(
        &self,
        _tx: &mut PgConnection,
        _request: Self::Request,
        _response: Self::Response,
        _context: &Context,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Err(unwritten()) }
    }
}

/// A step that is a call to the outside world. Start it with [`Bus::participate_outside`].
///
/// Both calls may be made more than once, so give the other side `context.correlation_id` as an
/// idempotency key. The compensation waits for an action that is in progress.
pub trait OutsideAction: Send + Sync + 'static {
    /// What the saga sends.
    type Request: Payload;
    /// What it gets back.
    type Response: Payload;

    /// The step that this is.
    const COMMAND: Command<Self::Request, Self::Response>;

    /// Makes the call, with a timeout. A [`Refusal`] says that nothing was done, by this attempt or any before it. Any other error is
    /// tried again by the retry policy, and then the saga hears that the step failed.
    fn act(
        &self,
        request: Self::Request,
        context: &Context,
    ) -> impl Future<Output = Result<Self::Response, Failure>> + Send;

    /// Undoes the call. With no `response`, nobody knows whether the action took effect, so undo by
    /// the idempotency key, and take "not found" as success.
    fn compensate(
        &self,
        _request: Self::Request,
        _response: Option<Self::Response>,
        _context: &Context,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Err(unwritten()) }
    }
}

/// An action's way to say no, such as "sold out". It is not tried again, and the saga compensates.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

impl Refusal {
    /// A refusal with this cause, which the saga is told.
    pub fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}

fn unwritten() -> Failure {
    Permanent::new("the command names a compensation, and the action has none").into()
}

impl Bus {
    /// Starts doing one step of other services' sagas, in this service's database.
    ///
    /// # Panics
    /// If that step runs on this bus already, or the topology has no queue for this bus.
    #[track_caller]
    pub fn participate<A: Action>(&self, action: A) {
        let perform: Perform =
            Box::new(|_, _, _| Box::pin(async { Err(Error::Unexpected.into()) }));
        self.serve(InTransaction {
            action,
            rules: Hosted(Participant { protocol: A::COMMAND.protocol, perform }),
        });
    }

    /// Starts doing one step of other services' sagas, by calling the outside world.
    ///
    /// # Panics
    /// If that step runs on this bus already, or the topology has no queue for this bus.
    #[track_caller]
    pub fn participate_outside(&self, action: impl OutsideAction) {
        self.run(calling(action));
    }
}

pub fn calling<A: OutsideAction>(action: A) -> Participant {
    let (action, protocol) = (Arc::new(action), A::COMMAND.protocol);
    let perform: Perform = Box::new(move |is_compensation, work, context| {
        let action = action.clone();
        Box::pin(async move {
            let (request, response) = work.read()?;
            match is_compensation {
                true => {
                    action.compensate(request, response, &context).await.map(|()| Done::Compensated)
                }
                false => work.conclude(protocol, action.act(request, &context).await),
            }
        })
    });
    Participant { protocol, perform }
}

impl Work {
    fn read<Request: Payload, Response: Payload>(
        &self,
    ) -> Result<(Request, Option<Response>), Error> {
        let response =
            self.response.as_ref().map(|(response,)| Response::deserialize(response)).transpose();
        Deserialize::deserialize(&self.request)
            .and_then(|request| Ok((request, response?)))
            .map_err(Error::Unreadable)
    }

    fn conclude(
        self,
        protocol: Protocol,
        result: Result<impl Payload, Failure>,
    ) -> Result<Done, Failure> {
        match result {
            Ok(response) => Ok(Done::Succeeded(Self {
                response: Some((serde_json::to_value(response)?,)),
                ..self
            })),
            Err(failure)
                if !protocol.is_retriable && chain(&failure).any(|error| error.is::<Refusal>()) =>
            {
                Ok(Done::Refused(printable(&failure.to_string())))
            }
            Err(failure) => Err(failure),
        }
    }
}

/// The same rules as for an outside call, with the call made at once, inside the message's transaction.
struct InTransaction<A> {
    action: A,
    rules: Hosted<Participant>,
}

struct Asked {
    message: RawMessage,
    /// The cause, if the work has used up its attempts.
    given_up: Option<String>,
}

impl<A: Action> InTransaction<A> {
    /// Decides the message, and takes out the call that it leads to.
    fn begin(
        &self,
        rows: &mut Rows<Uuid, Instance>,
        asked: &Asked,
        effects: &mut Effects<Never, RawMessage>,
    ) -> Result<Option<RawMessage>, Failure> {
        self.rules.decide(rows, &Input::Message(asked.message.clone()), effects)?;
        Ok(effects.changes.pop().and_then(|(_, change)| {
            if let Change::Call(call) = change { Some(call) } else { None }
        }))
    }

    async fn perform(
        &self,
        tx: &mut PgConnection,
        call: RawMessage,
        context: &Context,
    ) -> Result<Done, Failure> {
        let work: Work = call.data()?;
        match (self.rules.0.is_compensation(&call), work.read()?) {
            // An action that failed was rolled back.
            (true, (_, None)) => Ok(Done::Compensated),
            (true, (request, Some(response))) => self
                .action
                .compensate(tx, request, response, context)
                .await
                .map(|()| Done::Compensated),
            (false, (request, _)) => {
                let mut savepoint = tx.begin().await?;
                let done = work.conclude(
                    self.rules.0.protocol,
                    self.action.act(&mut savepoint, request, context).await,
                )?;
                if matches!(done, Done::Refused(_)) {
                    savepoint.rollback().await?
                } else {
                    savepoint.commit().await?
                }
                Ok(done)
            }
        }
    }
}

impl<A: Action> Service for InTransaction<A> {
    type Message = RawMessage;
    type Timer = Never;
    type Call = RawMessage;
    type Input = Asked;
    /// The saga's row, and how the work ended.
    type State = (Rows<Uuid, Instance>, Option<Input<Participant>>);
    type Reply = ();

    const IS_BATCHED: bool = false;

    fn name(&self) -> &'static str {
        self.rules.name()
    }

    fn message_types(&self) -> MessageTypes {
        self.rules.message_types()
    }

    fn call_types(&self) -> MessageTypes {
        MessageTypes::of::<Never>()
    }

    fn on_message(&self, message: RawMessage, _: &mut Context) -> Option<Asked> {
        Some(Asked { message, given_up: None })
    }

    fn on_failure(&self, failed: Failed<RawMessage, RawMessage>, cause: &str) -> Option<Asked> {
        let (Failed::Message(message) | Failed::Call(message)) = failed;
        Some(Asked { message, given_up: Some(cause.to_owned()) })
    }

    /// A trial decision tells whether there is work to do.
    async fn load(&self, batch: &mut Batch<'_>, inputs: &[&Asked]) -> Result<Self::State, Failure> {
        let rows = self.rules.load(batch, &[]).await?;
        let (&[asked], &[context]) = (inputs, batch.contexts()) else { return Ok((rows, None)) };
        let mut effects = Effects::under(context.clone(), Default::default());
        let ended = match (self.begin(&mut rows.clone(), asked, &mut effects)?, &asked.given_up) {
            (None, _) => None,
            (Some(call), Some(cause)) => Some(Input::CallFailed(call, cause.clone())),
            (Some(call), None) => {
                let performing = self.perform(batch.transaction().await?, call, &effects.context);
                Some(Input::Returned(
                    performing.with_context(context.trace.resume().unwrap_or_default()).await?,
                ))
            }
        };
        Ok((rows, ended))
    }

    fn decide(
        &self,
        (rows, ended): &mut Self::State,
        asked: &Asked,
        effects: &mut Effects<Never, RawMessage>,
    ) -> Result<(), Failure> {
        self.begin(rows, asked, effects)?;
        ended.as_ref().map_or(Ok(()), |ended| self.rules.decide(rows, ended, effects))
    }

    async fn save(&self, batch: &mut Batch<'_>, (rows, _): &Self::State) -> Result<(), Failure> {
        self.rules.save(batch, rows).await
    }
}
