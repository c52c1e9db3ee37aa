use opentelemetry::context::FutureExt;
use sqlx::PgConnection;

use crate::{Bus, Context, Effects, Failure, Payload, Service};

/// A plain async handler: one message, one transaction.
///
/// The inbox row, the handler's writes and whatever it publishes or schedules commit together.
pub trait Handler: Send + Sync + 'static {
    /// What it hears, from the broker and from [`Bus::schedule`].
    type Message: Payload + Clone;

    /// Handles one message. Pass `context` on to [`Bus::publish`] to continue its saga and trace.
    fn handle(
        &self,
        tx: &mut PgConnection,
        message: Self::Message,
        context: &Context,
    ) -> impl Future<Output = Result<(), Failure>> + Send;
}

/// A handler as a service that loads nothing, and does its work in `save`.
pub(crate) struct Plain<H> {
    pub handler: H,
    pub bus: Bus,
}

impl<H: Handler> Service for Plain<H> {
    type Message = H::Message;
    type Promise = H::Message;
    type Input = H::Message;
    type State = Vec<(H::Message, Context)>;
    type Reply = ();

    fn hear(message: H::Message) -> Option<H::Message> {
        Some(message)
    }

    async fn keep(&self, message: H::Message) -> Result<H::Message, Failure> {
        Ok(message)
    }

    async fn load(&self, _: &mut PgConnection, _: &[&H::Message]) -> Result<Self::State, Failure> {
        Ok(Vec::new())
    }

    fn decide(
        accepted: &mut Self::State,
        message: &H::Message,
        effects: &mut Effects<H::Message, H::Message>,
    ) -> Result<(), Failure> {
        accepted.push((message.clone(), effects.context.clone()));
        Ok(())
    }

    async fn save(&self, tx: &mut PgConnection, accepted: &Self::State) -> Result<(), Failure> {
        for (message, context) in accepted {
            let span = context.trace.resume().unwrap_or_default();
            self.handler.handle(tx, message.clone(), context).with_context(span).await?;
        }
        Ok(())
    }

    fn committed(&self, _: &Self::State) {
        self.bus.wake();
    }
}
