//! Telemetry goes wherever the standard variables say, and costs nothing when it cannot.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use contracts::api::Status;
use contracts::{ServiceName, Style};
use serde_json::Value;

use crate::harness::{Site, TestShop, one, until};

/// What a collector was sent, by path. Protobuf keeps its strings as they are, so they can be searched.
type Received = Arc<Mutex<BTreeMap<String, String>>>;

/// Takes OTLP over HTTP or gRPC, from those who know its key.
async fn collector() -> Result<(String, Received)> {
    let received = Received::default();
    let store = received.clone();
    let take = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
        if headers.get("x-api-key").is_some_and(|key| key == "secret") {
            store
                .lock()
                .unwrap()
                .entry(uri.path().to_owned())
                .or_default()
                .push_str(&String::from_utf8_lossy(&body));
        }
        ([("content-type", headers["content-type"].clone())], [("grpc-status", "0")])
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(take)).into_future());
    Ok((url, received))
}

async fn exporting_to(url: &str) -> Result<Site> {
    let mut site = Site::new().await?;
    site.wiring().otlp_url = None;
    Ok(site
        .set("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        .set("OTEL_EXPORTER_OTLP_HEADERS", "x-api-key=secret")
        .set("OTEL_METRIC_EXPORT_INTERVAL", 500))
}

async fn all_three_signals_arrive(
    protocol: &str,
    [traces, metrics, logs]: [&str; 3],
) -> Result<()> {
    let (url, received) = collector().await?;
    let shop =
        exporting_to(&url).await?.set("OTEL_EXPORTER_OTLP_PROTOCOL", protocol).start().await?;
    shop.buy(&one(&shop.product(1).await?, "pm_card_visa", Style::Choreography)).await?;
    for (path, content) in [
        (traces, "process StockCommitted"),
        (traces, "db.system.name"),
        (metrics, "sagashop.order.settle"),
        (logs, "listening"),
    ] {
        until(|| async {
            Ok(received.lock().unwrap().get(path).is_some_and(|sent| sent.contains(content)))
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn traces_metrics_and_logs_go_to_any_collector_over_http() -> Result<()> {
    all_three_signals_arrive("http/protobuf", ["/v1/traces", "/v1/metrics", "/v1/logs"]).await
}

#[tokio::test]
async fn traces_metrics_and_logs_go_to_any_collector_over_grpc() -> Result<()> {
    let paths =
        [("trace", "Trace"), ("metrics", "Metrics"), ("logs", "Logs")].map(|(package, service)| {
            format!("/opentelemetry.proto.collector.{package}.v1.{service}Service/Export")
        });
    all_three_signals_arrive("grpc", paths.each_ref().map(String::as_str)).await
}

#[tokio::test]
async fn the_standard_sampler_setting_is_obeyed() -> Result<()> {
    let shop =
        Site::new().await?.set("OTEL_TRACES_SAMPLER", "parentbased_always_off").start().await?;
    assert_eq!(
        shop.buy(&one(&shop.product(1).await?, "pm_card_visa", Style::Choreography))
            .await?
            .trace_id,
        None
    );
    Ok(())
}

#[tokio::test]
async fn a_dead_collector_costs_no_order_and_its_dropped_spans_are_counted() -> Result<()> {
    let shop = exporting_to(&format!("http://127.0.0.1:{}", devstack::free_port()?))
        .await?
        .start()
        .await?;
    assert_eq!(
        shop.buy(&one(&shop.product(1).await?, "pm_card_visa", Style::Choreography)).await?.status,
        Status::Confirmed
    );
    until(|| async {
        Ok(shop.metric(ServiceName::Order, "sagashop_spans_dropped_total").await? >= 7.)
    })
    .await?;
    shop.shop.ready().await?;
    assert_eq!(shop.log(ServiceName::Order)?.matches("trace collector").count(), 1);
    Ok(())
}

#[tokio::test]
async fn metrics_count_outcomes_and_no_label_holds_an_id() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(1).await?;
    let mut orders = Vec::new();
    for card in ["pm_card_visa_chargeDeclined", "pm_card_visa", "pm_card_visa"] {
        orders.push(shop.buy(&one(&sku, card, Style::Parallel)).await?.id.to_string());
    }
    for outcome in ["payment_declined", "confirmed", "out_of_stock"] {
        assert_eq!(
            shop.metric(
                ServiceName::Order,
                &format!("sagashop_orders_total{{outcome=\"{outcome}\",saga=\"parallel\"}}")
            )
            .await?,
            1.
        );
    }
    assert_eq!(
        shop.metric(ServiceName::Order, "sagashop_order_settle_seconds_count{saga=\"parallel\"}")
            .await?,
        3.
    );

    let mut scraped = String::new();
    for url in shop.stack.service_urls.values().flatten() {
        scraped += &reqwest::get(format!("{url}/metrics")).await?.text().await?;
    }
    let names = [
        "sagashop_order_decide_seconds",
        "sagashop_orders_unsettled_age_seconds",
        "sagashop_provider_call_seconds",
        "sagabus_outbox_age_seconds",
        "sagabus_batch_size",
        "sagabus_parked",
        "sagabus_queue_depth",
        "db_client_connection_count",
    ];
    assert!(names.iter().all(|name| scraped.contains(&format!("# TYPE {name} "))), "{scraped}");
    assert!(
        orders.iter().chain([&sku.to_string(), &"/pi_".to_owned()]).all(|id| !scraped.contains(id))
    );
    Ok(())
}

#[tokio::test]
async fn logs_are_json_are_silent_about_sound_orders_and_name_the_order_and_trace_of_a_failure()
-> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(2).await?;
    let lines = || {
        shop.log(ServiceName::Payment)?
            .lines()
            .map(|line| Ok(serde_json::from_str(line)?))
            .collect::<Result<Vec<Value>>>()
    };
    let before = lines()?.len();
    shop.buy(&one(&sku, "pm_card_visa", Style::Choreography)).await?;
    assert_eq!(lines()?.len(), before);

    let order = shop
        .buy(&lab::load::new_order(
            vec![lab::load::item(sku, 1)],
            "pm_sandbox_refund_fails",
            Style::Choreography,
            Some(2),
        ))
        .await?;
    let names_it = |line: &Value| {
        line["correlation_id"] == order.id.to_string()
            && line["trace_id"].as_str() == order.trace_id.as_deref()
    };
    until(|| async { Ok(lines()?.iter().any(names_it)) }).await
}
