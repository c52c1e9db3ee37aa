use std::sync::{Arc, PoisonError, RwLock};

use futures::future::BoxFuture;
use opentelemetry::context::FutureExt;
use sqlx::PgConnection;

use crate::context::Context;
use crate::effects::Effects;
use crate::error::Failure;
use crate::message::{MessageTypes, Never, Payload, RawMessage};
use crate::service::Service;
use crate::store::batch::Batch;

/// A plain async handler: one message, one transaction.
///
/// The inbox row, the handler's writes and whatever it publishes or schedules commit together.
/// Handlers of one bus that take the same type share that transaction.
pub trait Handler: Send + Sync + 'static {
    /// What it takes, from the broker and from [`Bus::schedule`](crate::Bus::schedule).
    type Message: Payload + Clone;

    /// Handles one message. Pass `context` on to [`Bus::publish`](crate::Bus::publish) to continue its saga and trace.
    fn handle(
        &self,
        tx: &mut PgConnection,
        message: Self::Message,
        context: &Context,
    ) -> impl Future<Output = Result<(), Failure>> + Send;
}

type Handle = dyn for<'a> Fn(
        &'a mut PgConnection,
        &'a RawMessage,
        &'a Context,
    ) -> BoxFuture<'a, Result<(), Failure>>
    + Send
    + Sync;
type Registered = (MessageTypes, Arc<Handle>);

/// All the handlers of a bus, as one service that loads nothing and does its work in `save`.
#[derive(Clone, Default)]
pub(crate) struct Handlers(Arc<RwLock<Vec<Registered>>>);

impl Handlers {
    /// Tells whether it is the first.
    pub fn add<H: Handler>(&self, handler: H) -> bool {
        let handler = Arc::new(handler);
        let handle: Arc<Handle> = Arc::new(move |tx, message, context| {
            let handler = handler.clone();
            Box::pin(async move { handler.handle(tx, message.read()?, context).await })
        });
        let mut handlers = self.0.write().unwrap_or_else(PoisonError::into_inner);
        handlers.push((MessageTypes::of::<H::Message>(), handle));
        handlers.len() == 1
    }

    fn each<T>(&self, pick: impl Fn(&Registered) -> Option<T>) -> Vec<T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).iter().filter_map(pick).collect()
    }
}

impl Service for Handlers {
    type Message = RawMessage;
    type Timer = RawMessage;
    type Call = Never;
    type Input = RawMessage;
    type State = Vec<(RawMessage, Context)>;
    type Reply = ();

    const IS_BATCHED: bool = false;

    fn message_types(&self) -> MessageTypes {
        MessageTypes::union(self.each(|(types, _)| Some(types.clone())))
    }

    fn timer_types(&self) -> MessageTypes {
        self.message_types()
    }

    fn on_message(&self, message: RawMessage, _: &mut Context) -> Option<RawMessage> {
        Some(message)
    }

    fn on_timer(&self, timer: RawMessage) -> Option<RawMessage> {
        Some(timer)
    }

    async fn load(&self, _: &mut Batch<'_>, _: &[&RawMessage]) -> Result<Self::State, Failure> {
        Ok(Vec::new())
    }

    fn decide(
        &self,
        accepted: &mut Self::State,
        message: &RawMessage,
        effects: &mut Effects<RawMessage>,
    ) -> Result<(), Failure> {
        accepted.push((message.clone(), effects.context.clone()));
        Ok(())
    }

    async fn save(&self, batch: &mut Batch<'_>, accepted: &Self::State) -> Result<(), Failure> {
        for (message, context) in accepted {
            for handle in
                self.each(|(types, handle)| types.contains(&message.r#type).then(|| handle.clone()))
            {
                let span = context.trace.resume().unwrap_or_default();
                handle(batch.transaction().await?, message, context).with_context(span).await?;
            }
        }
        Ok(())
    }
}
