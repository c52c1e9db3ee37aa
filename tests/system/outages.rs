//! Parts that are down, late or gone.

use anyhow::Result;
use contracts::api::{Order, Page, ProblemDocument, Status};
use contracts::{Reason, ServiceName, Style};
use devstack::{Mode, Proxy};
use futures::future::{join_all, try_join_all};
use lab::load::{item, new_order};
use reqwest::{Method, StatusCode};
use serde_json::Value;

use crate::harness::{Site, TestShop, one, until};

async fn until_readiness_says(shop: &TestShop, cause: &str) -> Result<()> {
    until(|| async {
        Ok(shop
            .guest(Method::GET, "/readyz")
            .send()
            .await?
            .json::<ProblemDocument>()
            .await?
            .detail
            .contains(cause))
    })
    .await
}

async fn site_behind_a_broker_proxy() -> Result<(Site, Proxy)> {
    let mut site = Site::new().await?;
    let proxy = Proxy::start(site.servers.rabbitmq.port).await?;
    site.wiring().amqp_url = proxy.reroute(&site.wiring().amqp_url);
    Ok((site, proxy))
}

async fn site_behind_a_database_proxy() -> Result<(Site, Proxy)> {
    let mut site = Site::new().await?;
    let proxy = Proxy::start(site.servers.postgres.port).await?;
    site.wiring().database_urls.values_mut().for_each(|url| *url = proxy.reroute(url));
    Ok((site, proxy))
}

async fn assert_all_confirmed(shop: &TestShop, orders: &[Order]) -> Result<()> {
    for order in orders {
        assert_eq!(shop.settled(order).await?.status, Status::Confirmed);
    }
    assert!(shop.get::<Page<Value>>("/api/failed-messages").await?.items.is_empty());
    shop.assert_sound().await
}

#[tokio::test]
async fn orders_are_accepted_while_rabbitmq_is_down_and_complete_when_it_returns() -> Result<()> {
    let (site, broker) = site_behind_a_broker_proxy().await?;
    let shop = site.start().await?;
    let sku = shop.product(3).await?;
    broker.set(Mode::Refuse);
    until_readiness_says(&shop, "order rabbitmq").await?;

    let orders = try_join_all(
        Style::SAGAS
            .map(async |style| shop.place(&one(&sku, "pm_card_visa", style), None, 1).await),
    )
    .await?;
    assert!(orders.iter().all(|order| order.status == Status::Pending));
    // What was accepted is on disk, not just in memory.
    shop.process(ServiceName::Order).kill().await;
    shop.process(ServiceName::Order).start();
    broker.set(Mode::Open);
    assert_all_confirmed(&shop, &orders).await
}

#[tokio::test]
async fn services_may_start_in_any_order_and_before_their_servers() -> Result<()> {
    let (mut site, database) = site_behind_a_database_proxy().await?;
    let broker = Proxy::start(site.servers.rabbitmq.port).await?;
    site.wiring().amqp_url = broker.reroute(&site.wiring().amqp_url);
    database.set(Mode::Refuse);
    broker.set(Mode::Refuse);
    let shop = site.spawn()?;
    let latecomers = [
        ServiceName::Provider,
        ServiceName::Payment,
        ServiceName::Orchestrator,
        ServiceName::Inventory,
    ];
    join_all(latecomers.map(|service| shop.process(service).kill())).await;
    until(|| async { Ok(shop.log(ServiceName::Order)?.contains("waiting for postgres")) }).await?;
    database.set(Mode::Open);
    broker.set(Mode::Open);
    shop.shop.wait_for(ServiceName::Order, "/readyz").await?;
    shop.shop.wait_for(ServiceName::Web, "/healthz").await?;

    // The others have never run, so only order can have made their queues.
    let mug = "MUG".parse().unwrap();
    let orders = try_join_all(
        Style::SAGAS
            .map(async |style| shop.place(&one(&mug, "pm_card_visa", style), None, 0).await),
    )
    .await?;
    for service in latecomers.into_iter().rev() {
        shop.process(service).start();
        shop.shop.wait_for(service, "/healthz").await?;
    }
    assert_all_confirmed(&shop, &orders).await
}

#[tokio::test]
async fn without_postgres_an_order_gets_a_503_and_none_is_made() -> Result<()> {
    let (site, database) = site_behind_a_database_proxy().await?;
    let shop = site.start().await?;
    let request = one(&shop.product(1).await?, "pm_card_visa", Style::Choreography);
    database.set(Mode::Refuse);
    until_readiness_says(&shop, "order postgres").await?;
    let refusal = shop.guest(Method::POST, "/api/orders").json(&request).send().await?;
    assert_eq!(refusal.status(), StatusCode::SERVICE_UNAVAILABLE);
    assert!(refusal.headers().contains_key("retry-after"));

    database.set(Mode::Open);
    shop.shop.ready().await?;
    assert!(shop.get::<Page<Order>>("/api/orders").await?.items.is_empty());
    assert_all_confirmed(&shop, &[shop.place(&request, None, 0).await?]).await
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_makes_one_order() -> Result<()> {
    let mut site = Site::new().await?;
    let database = Proxy::start(site.servers.postgres.port).await?;
    site.wiring()
        .database_urls
        .entry(ServiceName::Order)
        .and_modify(|url| *url = database.reroute(url));
    let shop = site.start().await?;
    let request = one(&shop.product(2).await?, "pm_card_visa", Style::Choreography);
    until(|| async {
        Ok(shop
            .guest(Method::GET, "/api/products?q=mug")
            .send()
            .await?
            .text()
            .await?
            .contains("MUG"))
    })
    .await?;

    let lost = database.lose_next_commit();
    let order: Order = shop.answer(shop.guest(Method::POST, "/api/orders").json(&request)).await?;
    lost.await?;
    assert_eq!(shop.get::<Page<Order>>("/api/orders").await?.items.len(), 1);
    assert_all_confirmed(&shop, &[order]).await
}

#[tokio::test]
async fn choreography_goes_on_without_the_orchestrator_and_orchestration_resumes_from_its_state()
-> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(3).await?;
    let slow = try_join_all(
        [Style::Orchestration, Style::Parallel]
            .map(async |style| shop.place(&one(&sku, "pm_sandbox_slow", style), None, 0).await),
    )
    .await?;
    for order in &slow {
        until(|| async {
            Ok(shop.history(order.id).await?.orchestrator.as_deref() == Some("awaiting_payment"))
        })
        .await?;
    }
    shop.process(ServiceName::Orchestrator).kill().await;

    assert_eq!(
        shop.buy(&one(&sku, "pm_card_visa", Style::Choreography)).await?.status,
        Status::Confirmed
    );
    until(|| async {
        Ok(shop
            .history(slow[0].id)
            .await?
            .items
            .iter()
            .any(|sent| sent.r#type == "PaymentSucceeded"))
    })
    .await?;
    assert_eq!(shop.order(slow[0].id).await?.status, Status::Pending);
    shop.process(ServiceName::Orchestrator).start();
    assert_all_confirmed(&shop, &slow).await
}

#[tokio::test]
async fn an_order_whose_messages_are_lost_settles_by_repeating_itself() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(1).await?;
    shop.process(ServiceName::Inventory).kill().await;
    let order = shop
        .place(
            &new_order(vec![item(sku, 1)], "pm_card_visa", Style::Choreography, Some(1)),
            None,
            10,
        )
        .await?;
    assert_eq!(order.reason, Some(Reason::DeadlinePassed));
    until(|| async {
        Ok(shop.history(order.id).await?.items.iter().any(|sent| sent.r#type == "PaymentReversed"))
    })
    .await?;
    shop.site.servers.rabbitmq.delete_queue(&shop.site.tenant, "inventory").await?;
    shop.process(ServiceName::Inventory).start();

    shop.settled(&order).await?;
    let history = shop.history(order.id).await?;
    assert!(
        history.items.iter().filter(|sent| sent.r#type == "OrderCancelled").count() > 1,
        "{history:#?}"
    );
    shop.assert_sound().await
}

#[tokio::test]
async fn an_outcome_is_not_repeated_while_the_broker_is_away() -> Result<()> {
    let (site, broker) = site_behind_a_broker_proxy().await?;
    let shop = site.start().await?;
    let sku = shop.product(1).await?;
    broker.set(Mode::Refuse);
    until_readiness_says(&shop, "order rabbitmq publisher").await?;
    let order = shop
        .place(
            &new_order(vec![item(sku, 1)], "pm_card_visa", Style::Choreography, Some(1)),
            None,
            0,
        )
        .await?;
    until(|| async {
        Ok(shop.history(order.id).await?.notes.iter().any(|note| note.r#type == "RepeatOutcome"))
    })
    .await?;

    let sent: Vec<_> =
        shop.history(order.id).await?.items.into_iter().map(|sent| sent.r#type).collect();
    assert_eq!(sent, ["OrderPlaced", "OrderCancelled"]);
    broker.set(Mode::Open);
    shop.assert_sound().await
}

#[tokio::test]
async fn queues_that_a_broker_crash_left_dead_are_replaced() -> Result<()> {
    let (mut site, dir) = (Site::new().await?, crate::harness::scratch()?);
    let broker = devstack::RabbitMq::start(&site.servers.tools, dir.path()).await?;
    site.wiring().amqp_url = broker.url();
    let shop = site.start().await?;
    let sku = shop.product(2).await?;
    broker.orphan_queues().await?;
    shop.place(
        &new_order(vec![item(sku.clone(), 1)], "pm_card_visa", Style::Choreography, Some(1)),
        None,
        0,
    )
    .await?;

    until_readiness_says(&shop, "its queue does not answer").await?;
    shop.shop.ready().await?;
    assert!(shop.log(ServiceName::Inventory)?.contains("replacing a queue"));
    assert_all_confirmed(
        &shop,
        &[shop.place(&one(&sku, "pm_card_visa", Style::Parallel), None, 0).await?],
    )
    .await
}

#[tokio::test]
async fn overload_gets_quick_refusals_and_every_accepted_order_completes() -> Result<()> {
    let (site, broker) = site_behind_a_broker_proxy().await?;
    let shop = site.set("SAGASHOP_MAX_UNSETTLED", 20).start().await?;
    let sku = shop.product(100).await?;
    broker.set(Mode::Refuse);
    let (request, mut accepted) = (one(&sku, "pm_card_visa", Style::Orchestration), Vec::new());
    let refusal = loop {
        match shop.place(&request, Some(&accepted.len().to_string()), 0).await {
            Ok(order) if accepted.len() < 50 => accepted.push(order),
            outcome => break outcome.unwrap_err().to_string(),
        }
    };
    assert!(refusal.starts_with("503") && refusal.contains("overloaded"), "{refusal}");
    assert_eq!(shop.get::<Page<Order>>("/api/orders").await?.items.len(), accepted.len());
    assert_eq!(shop.place(&request, Some("0"), 0).await?.id, accepted[0].id, "a repeat gets in");

    broker.set(Mode::Open);
    assert_all_confirmed(&shop, &accepted).await?;
    until(|| async { Ok(shop.place(&request, None, 0).await.is_ok()) }).await
}
