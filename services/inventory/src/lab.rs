//! Lab mode only: the door that the naive checkout knocks on, and the held row lock.

use std::time::{Duration, SystemTime};

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use chassis::Chassis;
use chassis::http::{Answer, Body, Problem};
use contracts::{Fault, Message, Sku};
use sagabus::column;
use sqlx::PgPool;
use tokio::time::sleep;

use crate::rules::{self, Effects};
use crate::store;

pub fn start(chassis: &Chassis) -> Router {
    tokio::spawn(hold_locks(chassis.clone()));
    Router::new().route("/lab/commands", post(obey)).with_state(chassis.bus.pool().clone())
}

/// Runs the same rule as for a message, and answers the caller in place of publishing.
async fn obey(State(pool): State<PgPool>, Body(command): Body<Message>) -> Answer<Option<Message>> {
    let input = rules::hear(command)
        .ok_or_else(|| Problem::invalid("type", "is not a command for inventory"))?;
    let mut effects = Effects::at(SystemTime::now().into());
    let mut tx = pool.begin().await?;
    let mut state = store::load(&mut tx, &[&input]).await?;
    rules::decide(&mut state, &input, &mut effects)
        .map_err(|failure| Problem::invalid("type", failure.to_string()))?;
    store::save(&mut tx, &state).await?;
    tx.commit().await?;
    Ok(Json(effects.messages.pop()))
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
