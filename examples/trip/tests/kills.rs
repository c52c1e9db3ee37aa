//! Trips on real servers, while both services are killed again and again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use devstack::{Servers, WalLevel, free_port};
use futures::future::try_join_all;
use lab::eventually;
use reqwest::{Client, RequestBuilder};
use serde_json::json;
use sqlx::{AssertSqlSafe, PgPool};
use tokio::process::Command;
use tokio::time::sleep;
use uuid::Uuid;

const TRIPS: u32 = 600;
const KILLS: usize = 30;
const BETWEEN_KILLS: Duration = Duration::from_millis(700);
/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(180);
/// Each city, and what is said of its trip. With nothing said, the deadline passes.
const KINDS: [(&str, Option<&str>); 6] = [
    ("Lisbon", Some("approve")),
    ("Lisbon", Some("reject")),
    ("Lisbon", None),
    ("Atlantis", Some("approve")),
    ("Cannes", Some("approve")),
    ("Venice", Some("approve")),
];

#[tokio::test]
async fn nothing_leaks_through_600_trips_and_30_kills() -> Result<()> {
    devstack::install_tls_provider();
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let servers = Servers::start(dir.path(), WalLevel::Default).await?;
    let database_url = servers.postgres.database("travel").await?;
    let amqp_url = servers.rabbitmq.virtual_host("travel").await?;
    let db = PgPool::connect(&database_url).await?;
    let address = || anyhow::Ok(format!("127.0.0.1:{}", free_port()?));
    let (hotel, services) = (address()?, [("trips", address()?), ("bookings", address()?)]);
    let spawn = |(name, address): &(&str, String)| {
        let settings = [
            ("DATABASE_URL", &database_url),
            ("AMQP_URL", &amqp_url),
            ("HOTEL", &hotel),
            ("LISTEN", address),
        ];
        let mut command = Command::new(env!("CARGO_BIN_EXE_trip"));
        command
            .arg(name)
            .envs(settings)
            .env("DEADLINE_SECONDS", "30")
            .env("RUST_LOG", "error")
            .kill_on_drop(true)
            .spawn()
    };
    let _hotel = spawn(&("hotel", String::new()))?;
    let mut children = [spawn(&services[0])?, spawn(&services[1])?];

    let (http, trips) = (&Client::new(), &services[0].1);
    let book = async |number: u32| {
        sleep(BETWEEN_KILLS * KILLS as u32 * number / TRIPS).await;
        let (city, verdict) = KINDS[number as usize % KINDS.len()];
        let url = format!("http://{trips}/trips/{}", Uuid::from_u128(u128::from(number) + 1));
        until_accepted(|| http.put(&url).json(&json!({"city": city}))).await?;
        match verdict {
            Some(verdict) => until_accepted(|| http.post(format!("{url}/{verdict}"))).await,
            None => Ok(()),
        }
    };
    let ids = async |rows: &str| {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT {rows}")));
        anyhow::Ok(BTreeSet::<Uuid>::from_iter(query.fetch_all(&db).await?))
    };
    let kill = async {
        // Once a message has gone round, so that the kills meet work and not a start-up.
        eventually(PATIENCE, || async { Ok(ids("trip FROM flight").await?.first().copied()) })
            .await?;
        for victim in (0..2).cycle().take(KILLS) {
            sleep(BETWEEN_KILLS).await;
            children[victim].kill().await?;
            children[victim] = spawn(&services[victim])?;
        }
        anyhow::Ok(())
    };
    tokio::try_join!(try_join_all((0..TRIPS).map(book)), kill)?;

    let ended = || {
        ids("id FROM sagabus.saga WHERE name = 'trip' AND status IN ('completed', 'compensated')")
    };
    eventually(PATIENCE, || async { Ok((ended().await?.len() == TRIPS as usize).then_some(())) })
        .await?;
    let completed =
        ids("id FROM sagabus.saga WHERE name = 'trip' AND status = 'completed'").await?;
    let rooms: BTreeMap<Uuid, u64> =
        http.get(format!("http://{hotel}/bookings")).send().await?.json().await?;
    assert_eq!(ids("trip FROM flight").await?, completed);
    assert_eq!(ids("trip FROM car").await?, completed);
    assert_eq!(BTreeSet::from_iter(rooms.into_keys()), completed);
    assert_eq!(ids("id FROM sagabus.failed_message").await?, BTreeSet::new());
    println!("{} trips completed", completed.len());
    assert!(
        !completed.is_empty() && completed.iter().all(|id| id.as_u128() % KINDS.len() as u128 == 1)
    );
    Ok(())
}

async fn until_accepted(request: impl Fn() -> RequestBuilder) -> Result<()> {
    eventually(PATIENCE, || async {
        Ok(Some(request().send().await?.error_for_status().map(drop)?))
    })
    .await
}
