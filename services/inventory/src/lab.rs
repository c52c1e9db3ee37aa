//! Lab mode only: the door that the naive checkout knocks on, and the held row lock.

use std::time::Duration;

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use chassis::Chassis;
use chassis::http::{Answer, Body, Problem};
use contracts::{Fault, Message, Sku};
use sagabus::{Batch, Context, Effects, Failure, Never, Requests, Service, column};
use sqlx::PgPool;
use tokio::time::sleep;

use crate::Inventory;
use crate::rules::{self, Input};

pub fn start(chassis: &Chassis, inventory: Inventory) -> Router {
    tokio::spawn(hold_locks(chassis.clone()));
    Router::new()
        .route("/lab/commands", post(obey))
        .with_state(chassis.bus.serve(Direct(inventory)))
}

async fn obey(
    State(requests): State<Requests<Direct>>,
    Body(message): Body<Message>,
) -> Answer<Option<Message>> {
    let (order_id, command) = rules::from_message(message)
        .ok_or_else(|| Problem::invalid("type", "is not a command for inventory"))?;
    Ok(Json(
        requests.submit("Obey", Input::Order(order_id, command), Context::new(order_id.0)).await?,
    ))
}

/// Runs the same rule as for a message, and answers the caller in place of publishing.
struct Direct(Inventory);

impl Service for Direct {
    type Message = Never;
    type Timer = Never;
    type Call = Never;
    type Input = Input;
    type State = rules::State;
    type Reply = Option<Message>;

    fn name(&self) -> &'static str {
        "naive"
    }

    fn on_message(&self, message: Never, _: &mut Context) -> Option<Input> {
        match message {}
    }

    async fn load(
        &self,
        batch: &mut Batch<'_>,
        inputs: &[&Input],
    ) -> Result<rules::State, Failure> {
        self.0.load(batch, inputs).await
    }

    fn decide(
        &self,
        state: &mut rules::State,
        input: &Input,
        effects: &mut Effects,
    ) -> Result<Option<Message>, Failure> {
        let mut unsent = Effects::at(effects.now);
        unsent.context = effects.context.clone();
        rules::decide(state, input, &mut unsent).map(|_| unsent.published().pop())
    }

    async fn save(&self, batch: &mut Batch<'_>, state: &rules::State) -> Result<(), Failure> {
        self.0.save(batch, state).await
    }

    fn committed(&self, state: &rules::State) {
        self.0.committed(state);
    }
}

async fn hold_locks(mut chassis: Chassis) {
    loop {
        let faults = chassis.faults.borrow_and_update().clone();
        let locked = faults
            .into_iter()
            .filter_map(|fault| if let Fault::RowLock { sku } = fault { Some(sku) } else { None });
        let locked: Vec<_> = locked.collect();
        tokio::select! {
            _ = hold(chassis.bus.pool(), &locked), if !locked.is_empty() => sleep(Duration::from_millis(250)).await,
            _ = chassis.faults.changed() => {}
        }
    }
}

/// Stays busy inside its transaction, as a careless report or migration would.
async fn hold(pool: &PgPool, skus: &[Sku]) -> sqlx::Result<()> {
    let mut tx = pool.begin().await?;
    loop {
        sqlx::query("SELECT FROM stock WHERE sku = ANY($1) FOR UPDATE")
            .bind(column(skus, Sku::as_str))
            .execute(&mut *tx)
            .await?;
        sleep(Duration::from_secs(1)).await;
    }
}
