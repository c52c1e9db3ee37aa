//! Teams that run their own migrations, and keep their broker to themselves.

use anyhow::Result;
use futures::future::try_join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::recorder::Note::{Call, Forward};
use super::recorder::Recorder;
use super::rig::{QUEUE, Rig, topology, until_down, until_ready};

async fn administer(rig: &Rig, method: Method, path: String, body: Value) -> Result<()> {
    rig.servers.rabbitmq.api(method, &path).json(&body).send().await?.error_for_status()?;
    Ok(())
}

async fn import_topology(rig: &Rig) -> Result<()> {
    administer(rig, Method::POST, "definitions".into(), topology().packed().definitions(&rig.name))
        .await
}

/// Its account may publish and consume, and declare nothing.
async fn restricted_rig() -> Result<Rig> {
    let mut rig = Rig::new().await?;
    let (name, port) = (rig.name.clone(), rig.rabbitmq.port);
    administer(&rig, Method::PUT, format!("users/{name}"), json!({"password": name, "tags": ""}))
        .await?;
    let rights = json!({"configure": "^$", "write": r"^notes(\.packed)?$", "read": "^recorder$"});
    administer(&rig, Method::PUT, format!("permissions/{name}/{name}"), rights).await?;
    let broker = rig.broker();
    broker.urls = vec![format!("amqp://{name}:{name}@127.0.0.1:{port}/{name}")];
    broker.topology = topology().packed();
    Ok(rig)
}

#[tokio::test]
async fn a_restricted_account_runs_on_the_exported_topology() -> Result<()> {
    let mut rig = restricted_rig().await?;
    import_topology(&rig).await?;
    let declaring = rig.bus()?;
    until_down(&declaring, "rabbitmq publisher", "ACCESS_REFUSED").await?;
    declaring.shutdown().await;

    rig.broker().declare = false;
    rig.start().await?.submit(Forward(1)).await?;
    rig.assert_records([1]).await?;

    // The broker refuses a declaration that differs from what was imported.
    rig.broker().declare = true;
    rig.broker().urls = vec![rig.amqp_url.clone()];
    until_ready(&rig.bus()?).await
}

#[tokio::test]
async fn a_consumer_that_loses_its_queue_shows_the_gap_and_restarts() -> Result<()> {
    let mut rig = restricted_rig().await?;
    rig.broker().declare = false;
    import_topology(&rig).await?;
    let recorder = Recorder::serve(rig.bus()?);
    until_ready(&recorder.bus).await?;
    rig.servers.rabbitmq.delete_queue(&rig.name, QUEUE).await?;
    until_down(&recorder.bus, "rabbitmq consumer", "NOT_FOUND").await?;
    recorder.submit(Forward(1)).await?;

    import_topology(&rig).await?;
    rig.assert_records([1]).await?;
    until_ready(&recorder.bus).await
}

#[tokio::test]
async fn the_exported_sql_is_all_that_the_bus_needs() -> Result<()> {
    let rig = Rig::new().await?;
    rig.execute("DROP SCHEMA sagabus CASCADE").await?;
    for (_, sql) in sagabus::migrations() {
        rig.execute(sql).await?;
    }
    let recorder = rig.start().await?;
    recorder.submit(Forward(1)).await?;
    recorder.submit(Call(2)).await?;
    rig.assert_records([1, 2]).await
}

#[tokio::test]
async fn replicas_migrate_at_once_and_touch_only_their_own_schema() -> Result<()> {
    let rig = Rig::new().await?;
    rig.execute("DROP SCHEMA sagabus CASCADE; DROP TABLE recorded").await?;
    try_join_all((0..4).map(|_| sagabus::migrate(&rig.db))).await?;
    assert_eq!(rig.count("sagabus.migrations").await?, sagabus::migrations().count() as i64);
    assert_eq!(
        rig.count("pg_tables WHERE tableowner = current_user AND schemaname <> 'sagabus'").await?,
        0
    );
    Ok(())
}
