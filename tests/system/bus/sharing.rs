//! Several services on one database, several handlers on one bus, and several versions of one service.

use anyhow::Result;
use chrono::Utc;
use sagabus::{Bus, Context, Failure, Handler, Topology};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::recorder::Note::{self, Forward, Record};
use super::recorder::record;
use super::rig::{EXCHANGE, QUEUE, Rig, new_saga, publish, topology, until_ready};

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
enum OnlyRecord {
    Record(i32),
}

/// Records each number with its own added.
struct Adder(i32);

impl Handler for Adder {
    type Message = OnlyRecord;

    async fn handle(
        &self,
        tx: &mut PgConnection,
        OnlyRecord::Record(number): OnlyRecord,
        _: &Context,
    ) -> Result<(), Failure> {
        Ok(record(tx, &[self.0 + number]).await?)
    }
}

async fn start(rig: &Rig, adders: &[i32]) -> Result<Bus> {
    let bus = rig.bus()?;
    adders.iter().for_each(|added| bus.consume(Adder(*added)));
    until_ready(&bus).await?;
    Ok(bus)
}

#[tokio::test]
async fn two_services_on_one_database_each_get_every_message_and_only_their_own_timers()
-> Result<()> {
    let mut rig = Rig::new().await?;
    rig.broker().topology = topology().subscribe("other", "*");
    let first = start(&rig, &[0]).await?;
    rig.config.name = "other".into();
    start(&rig, &[1000]).await?;

    publish(&first, &new_saga(), (0..100).map(Record)).await?;
    for number in 100..120 {
        first
            .schedule(
                &mut *rig.db.acquire().await?,
                "key",
                Utc::now(),
                &Record(number),
                &new_saga(),
            )
            .await?;
    }
    rig.assert_records((0..120).chain(1000..1100)).await
}

#[tokio::test]
async fn two_handlers_on_one_bus_both_get_a_message_by_bindings_of_their_own() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.broker().topology = Topology::new(EXCHANGE).queue(QUEUE);
    let bus = start(&rig, &[0, 1000]).await?;
    publish(&bus, &new_saga().labelled("any"), (0..100).map(Record).chain([Note::Withdraw]))
        .await?;
    rig.assert_records((0..100).chain(1000..1100)).await?;
    rig.until_count("sagabus.outbox WHERE body LIKE '%Withdraw%'", 1).await
}

#[tokio::test]
#[should_panic = "the topology has no queue named \"recoder\""]
async fn a_service_that_the_topology_lacks_is_refused() {
    let mut rig = Rig::new().await.unwrap();
    rig.config.name = "recoder".into();
    rig.bus().unwrap().consume(Adder(0));
}

#[tokio::test]
async fn a_new_type_of_message_waits_for_a_replica_that_knows_it() -> Result<()> {
    let rig = Rig::new().await?;
    let old = start(&rig, &[0]).await?;
    publish(&old, &new_saga(), (0..10).map(Forward)).await?;
    rig.until_count("sagabus.failed_message", 10).await?;

    rig.start().await?;
    rig.assert_records(0..10).await?;
    rig.until_count("sagabus.task", 0).await
}
