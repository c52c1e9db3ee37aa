//! More than one of everything.

use anyhow::Result;
use contracts::api::{Order, Status};
use contracts::{ServiceName, Style};
use devstack::{Postgres, RabbitMq, WalLevel};
use lab::load::{Load, Mix, Pace, Workload};

use crate::harness::{Site, TestShop, one, scratch, until};

fn workload() -> Workload {
    Workload { styles: Style::SAGAS.into(), mix: Mix::Standard, skus: 5, skew: 0.5, seed: 3 }
}

async fn until_more_are_confirmed(load: &Load) -> Result<()> {
    let before = load.counts().confirmed;
    until(|| async { Ok(load.counts().confirmed > before + 100) }).await
}

async fn assert_nothing_lost(load: Load) -> Result<()> {
    let report = load.finish().await?;
    assert!(
        report.holds() && report.audit.in_flight == 0 && report.counts.missed_deadline == 0,
        "{report}"
    );
    Ok(())
}

async fn replicated() -> Result<TestShop> {
    let mut site = Site::new().await?;
    site.plan.replicas = 2;
    site.start().await
}

#[tokio::test]
async fn replicas_compete_for_the_work_and_carry_on_when_one_of_each_is_killed() -> Result<()> {
    let shop = replicated().await?;
    let load = Load::start(&shop, workload(), Pace::Closed(32), None).await?;
    until_more_are_confirmed(&load).await?;
    for service in ServiceName::PARTICIPANTS {
        for url in &shop.stack.service_urls[&service] {
            assert!(
                crate::harness::metric_at(url, "sagabus_inputs_total{outcome=\"handled\"}").await?
                    > 0.,
                "{service}"
            );
        }
        shop.process(service).kill().await;
    }
    until_more_are_confirmed(&load).await?;
    assert_nothing_lost(load).await
}

#[tokio::test]
async fn a_wait_is_answered_whichever_replica_decides() -> Result<()> {
    let shop = replicated().await?;
    let order = shop
        .place(&one(&shop.product(1).await?, "pm_sandbox_slow", Style::Choreography), None, 0)
        .await?;
    let wait_at = |url| {
        let request = reqwest::Client::new().get(format!("{url}/api/orders/{}", order.id));
        shop.answer::<Order>(
            request.bearer_auth(&shop.stack.operator_token).header("prefer", "wait=25"),
        )
    };
    let answers = futures::future::try_join_all(
        shop.stack.service_urls[&ServiceName::Order].iter().map(wait_at),
    )
    .await?;
    assert_eq!(
        answers.iter().map(|answer| answer.status).collect::<Vec<_>>(),
        [Status::Confirmed; 2]
    );
    Ok(())
}

#[tokio::test]
async fn a_cluster_of_three_brokers_loses_a_node_and_no_order() -> Result<()> {
    let (mut site, dir) = (Site::new().await?, scratch()?);
    let nodes = RabbitMq::cluster(&site.servers.tools, dir.path(), 3).await?;
    site.wiring().amqp_url = nodes.iter().map(RabbitMq::url).collect::<Vec<_>>().join(",");
    let shop = site.start().await?;
    let load = Load::start(&shop, workload(), Pace::Closed(32), None).await?;
    until_more_are_confirmed(&load).await?;
    // Every service dialled this node first, so it also leads every queue.
    nodes[0].process.kill().await;
    until_more_are_confirmed(&load).await?;
    assert_nothing_lost(load).await
}

#[tokio::test]
async fn services_need_not_share_a_postgres_server() -> Result<()> {
    let (mut site, dir) = (Site::new().await?, scratch()?);
    let mut servers = Vec::new();
    for service in [ServiceName::Inventory, ServiceName::Payment] {
        let server = Postgres::start(
            &site.servers.tools,
            &dir.path().join(service.to_string()),
            WalLevel::Default,
        )
        .await?;
        site.wiring().database_urls.insert(service, server.database(service.into()).await?);
        servers.push(server);
    }
    let shop = site.start().await?;
    assert_eq!(
        shop.buy(&one(&shop.product(1).await?, "pm_card_visa", Style::Choreography)).await?.status,
        Status::Confirmed
    );
    shop.assert_sound().await
}
