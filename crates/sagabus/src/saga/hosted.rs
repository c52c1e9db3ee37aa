//! A machine as a service, whose table is the bus's own.

use sqlx::PgConnection;
use uuid::Uuid;

use super::machine::{Input, Machine};
use crate::bus::Bus;
use crate::context::Context;
use crate::effects::Effects;
use crate::error::{Failure, describe};
use crate::event::{from_baggage, to_baggage};
use crate::message::MessageTypes;
use crate::rows::{Rows, column};
use crate::service::{Failed, Service};
use crate::store::batch::Batch;
use crate::store::sagas::{self, Instance, SagaFilter};

impl Bus {
    /// Starts running a [`Saga`](crate::Saga), or any other [`Machine`].
    ///
    /// # Panics
    /// If something of the same name runs on this bus, or the topology has no queue for this bus.
    #[track_caller]
    pub fn run(&self, machine: impl Machine) {
        self.serve(Hosted(machine));
    }

    /// The state of one key of a machine that this service runs.
    pub async fn state<M: Machine>(
        &self,
        machine: &M,
        key: Uuid,
    ) -> Result<Option<M::State>, Failure> {
        let filter = SagaFilter {
            id: Some(key),
            name: Some(machine.name().into()),
            ..SagaFilter::default()
        };
        self.sagas(&filter)
            .await?
            .pop()
            .map(|saga| read(machine, saga.version, &saga.state))
            .transpose()
    }
}

pub struct Hosted<M>(pub M);

/// It is tried again by the retry policy, since another deploy may be able to read it.
#[derive(Debug, thiserror::Error)]
#[error("a stored state of {0} cannot be read")]
struct UnreadableState(&'static str, #[source] Failure);

pub fn read<M: Machine>(machine: &M, version: i32, state: &str) -> Result<M::State, Failure> {
    let (stored, current) = (u16::try_from(version)?, machine.version());
    let read = || -> Result<_, Failure> {
        if stored == current {
            return Ok(serde_json::from_str(state)?);
        } else if stored > current {
            return Err(format!("it is of version {stored}, and this is version {current}").into());
        }
        let upgrade = |state, version| machine.upgrade(version, state);
        Ok(serde_json::from_value(
            (stored..current).try_fold(serde_json::from_str(state)?, upgrade)?,
        )?)
    };
    read().map_err(|failure| UnreadableState(machine.name(), failure).into())
}

impl<M: Machine> Service for Hosted<M> {
    type Message = M::Message;
    type Timer = M::Timer;
    type Call = M::Call;
    type Input = Input<M>;
    type State = Rows<Uuid, Instance>;
    type Reply = ();

    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn message_types(&self) -> MessageTypes {
        self.0.message_types()
    }

    fn call_types(&self) -> MessageTypes {
        self.0.call_types()
    }

    fn on_message(&self, message: M::Message, context: &mut Context) -> Option<Input<M>> {
        context.correlation_id = self.0.key(&message, context)?;
        Some(Input::Message(message))
    }

    fn on_timer(&self, timer: M::Timer) -> Option<Input<M>> {
        Some(Input::Timer(timer))
    }

    async fn call(&self, call: M::Call, context: &Context) -> Result<Input<M>, Failure> {
        self.0.call(call, context).await.map(Input::Returned)
    }

    fn on_failure(&self, failed: Failed<M::Message, M::Call>, cause: &str) -> Option<Input<M>> {
        if let Failed::Call(call) = failed {
            Some(Input::CallFailed(call, cause.to_owned()))
        } else {
            None
        }
    }

    async fn load(&self, batch: &mut Batch<'_>, _: &[&Input<M>]) -> Result<Self::State, Failure> {
        let keys = column(batch.contexts(), |context| context.correlation_id);
        Ok(sagas::table(self.name()).load(batch, keys).await?)
    }

    fn decide(
        &self,
        rows: &mut Self::State,
        input: &Input<M>,
        effects: &mut Effects<M::Timer, M::Call>,
    ) -> Result<(), Failure> {
        let (machine, key) = (&self.0, effects.context.correlation_id);
        let stored = rows.get(&key);
        let mut state = stored.map(|row| read(machine, row.version, &row.state)).transpose()?;
        // A message from outside, such as an approval, does not have the saga's headers.
        effects
            .context
            .headers
            .extend(stored.into_iter().flat_map(|row| from_baggage(&row.headers)));
        machine.decide(&mut state, input, effects)?;
        if let Some(state) = state {
            let (version, finished, status) = (
                machine.version().into(),
                machine.is_finished(&state),
                machine.status(&state).into(),
            );
            let (headers, state) =
                (to_baggage(&effects.context.headers), serde_json::to_string(&state)?);
            rows.put(key, Instance { version, finished, status, headers, state });
        }
        Ok(())
    }

    async fn save(&self, batch: &mut Batch<'_>, rows: &Self::State) -> Result<(), Failure> {
        sagas::table(self.name()).save(batch, rows);
        Ok(())
    }

    async fn check_stored(
        &self,
        db: &mut PgConnection,
        service: &str,
    ) -> sqlx::Result<Option<String>> {
        let sample = sagas::sample(db, service, self.name()).await?;
        // A later version is a newer replica's, which will handle it.
        let mut ours = sample.iter().filter(|row| row.version <= self.0.version().into());
        Ok(ours.find_map(|row| read(&self.0, row.version, &row.state).err()).as_ref().map(describe))
    }
}
