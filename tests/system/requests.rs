//! What the API accepts, and how it refuses the rest.

use anyhow::Result;
use contracts::api::{Order, Page, ProblemDocument};
use contracts::{ServiceName, Style};
use futures::future::try_join_all;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use crate::harness::{TestShop, one, unique};

const CARD_NUMBER: &str = "4242424242424242";

async fn problem(request: RequestBuilder) -> Result<ProblemDocument> {
    let response = request.send().await?;
    let status = response.status().as_u16();
    assert_eq!(response.headers()["content-type"], "application/problem+json", "{status}");
    let problem: ProblemDocument = response.json().await?;
    assert_eq!(problem.status, status);
    Ok(problem)
}

fn order_with(changes: Value) -> String {
    let mut order =
        json!({"items": [{"sku": "MUG", "quantity": 1}], "payment_method": "pm_card_visa"});
    order.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    order.to_string()
}

fn quantity(quantity: Value) -> String {
    order_with(json!({"items": [{"sku": "MUG", "quantity": quantity}]}))
}

#[tokio::test]
async fn a_bad_order_gets_a_problem_that_names_the_cause_and_stores_nothing() -> Result<()> {
    let shop = TestShop::start().await?;
    shop.put_product(&"PIN".parse().unwrap(), "Pin", 49, false).await?;
    shop.put_product(&"YACHT".parse().unwrap(), "Yacht", 99_999_999, false).await?;
    let line = |sku, quantity| json!({"sku": sku, "quantity": quantity});
    let cases = [
        (String::new(), 400, "not valid JSON"),
        ("{\"items\": [".to_owned(), 400, "not valid JSON"),
        (order_with(json!({})) + "x", 400, "not valid JSON"),
        ("[".repeat(10_000), 400, "not valid JSON"),
        (json!({"items": [line("MUG", 1)]}).to_string(), 422, "payment_method: is missing"),
        (order_with(json!({"price": 1})), 422, "unknown field `price`"),
        (
            order_with(json!({"items": [{"sku": "MUG", "quantity": 1, "unit_price": 1}]})),
            422,
            "items[0].unit_price",
        ),
        (order_with(json!({"items": []})), 422, "1 to 100 lines"),
        (order_with(json!({"items": vec![line("MUG", 1); 101]})), 422, "1 to 100 lines"),
        (order_with(json!({"items": [line("NOPE", 1)]})), 422, "unknown SKU NOPE"),
        (order_with(json!({"items": [line("a\0b", 1)]})), 422, "items[0].sku"),
        (
            order_with(json!({"items": [line("MUG", 6000), line("MUG", 6000)]})),
            422,
            "adds up to more than 10000",
        ),
        (order_with(json!({"items": [line("PIN", 1)]})), 422, "total: is 49 cents"),
        (order_with(json!({"items": [line("YACHT", 2)]})), 422, "total: is 199999998 cents"),
        (quantity(json!(0)), 422, "items[0].quantity: must be a whole number from 1 to 10000"),
        (quantity(json!(-1)), 422, "items[0].quantity"),
        (quantity(json!(1.5)), 422, "items[0].quantity"),
        (quantity(json!(u64::MAX)), 422, "items[0].quantity"),
        (quantity(json!("2")), 422, "without quotes"),
        (
            order_with(json!({"deadline_seconds": 0})),
            422,
            "deadline_seconds: must be a whole number from 1 to 3600",
        ),
        (order_with(json!({"deadline_seconds": 3601})), 422, "deadline_seconds"),
        (order_with(json!({"saga": "two-phase"})), 422, "saga: unknown variant"),
        (order_with(json!({"saga": "naive"})), 422, "lab mode"),
        (order_with(json!({"payment_method": CARD_NUMBER})), 422, "raw card number"),
        (
            order_with(json!({"payment_method": "4242 4242-4242 4242 12/34"})),
            422,
            "raw card number",
        ),
        (order_with(json!({"payment_method": 4_242_424_242_424_242_u64})), 422, "raw card number"),
        (
            order_with(json!({"payment_method": format!("pm_card_{CARD_NUMBER}")})),
            422,
            "raw card number",
        ),
        (
            order_with(json!({"payment_method": format!("visa{CARD_NUMBER}")})),
            422,
            "raw card number",
        ),
        (order_with(json!({"payment_method": CARD_NUMBER.repeat(2)})), 422, "raw card number"),
        (order_with(json!({"payment_method": " "})), 422, "payment_method"),
        (order_with(json!({})) + &" ".repeat(70_000), 413, "the limit is 65536 bytes"),
    ];
    for (body, status, cause) in cases {
        let problem = problem(shop.guest(Method::POST, "/api/orders").body(body)).await?;
        assert!(
            problem.status == status && problem.detail.contains(cause),
            "wanted {status} with {cause:?}: {problem:?}"
        );
        assert!(!problem.detail.contains("4242"), "{problem:?}");
    }
    let long_key =
        shop.guest(Method::POST, "/api/orders").header("idempotency-key", "k".repeat(256));
    assert_eq!(
        problem(long_key.body(order_with(json!({})))).await?.field.as_deref(),
        Some("Idempotency-Key")
    );

    let stored = "SELECT (SELECT count(*) FROM orders) + (SELECT count(*) FROM sagabus.task)
                       + (SELECT count(*) FROM sagabus.history WHERE type = 'OrderPlaced')";
    assert_eq!(
        sqlx::query_scalar::<_, i64>(stored)
            .fetch_one(&mut shop.database(ServiceName::Order).await?)
            .await?,
        0
    );
    Ok(())
}

#[tokio::test]
async fn a_mistyped_parameter_or_sku_is_named_and_an_empty_cursor_is_ignored() -> Result<()> {
    let shop = TestShop::start().await?;
    shop.get::<Page<Order>>("/api/orders?after=&limit=100000").await?;
    let refused = problem(shop.operator(Method::GET, "/api/orders?limit=many")).await?;
    assert_eq!((refused.status, refused.field.as_deref()), (422, Some("limit")));

    let receipt = shop.operator(Method::POST, "/api/stock/mug/receipts");
    let refused = problem(receipt.json(&json!({"quantity": 5}))).await?;
    assert!(refused.status == 404 && refused.detail.contains("letter case"), "{refused:?}");
    assert_eq!(problem(shop.guest(Method::GET, "/api/stock/mug")).await?.status, 404);
    Ok(())
}

#[tokio::test]
async fn one_key_means_one_request_however_it_is_written() -> Result<()> {
    let shop = TestShop::start().await?;
    let key = unique();
    let place = |key: String, body: Vec<u8>| {
        shop.guest(Method::POST, "/api/orders").header("idempotency-key", key).body(body)
    };
    let plain = r#"{"items":[{"sku":"MUG","quantity":3},{"sku":"TEE","quantity":1}],"payment_method":"pm_card_visa"}"#;
    let response = place(key.clone(), plain.into()).send().await?;
    let (status, location) =
        (response.status(), response.headers()["location"].to_str()?.to_owned());
    let first: Order = response.json().await?;
    assert_eq!(
        (status, location, first.total.get()),
        (StatusCode::ACCEPTED, format!("/api/orders/{}", first.id), 3 * 1200 + 2500)
    );

    let reworded = "\u{feff}{\r\n \"payment_method\": \" pm_card_visa \", \"saga\": \"choreography\", \"deadline_seconds\": 60,\r\n \"items\": [
        {\"quantity\": 1, \"sku\": \"TEE\"}, {\"sku\": \"MUG \", \"quantity\": 1.0}, {\"sku\": \"MUG\", \"quantity\": 2}]}\r\n";
    let utf16 = reworded.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (key, body) in
        [(key.clone(), reworded.into()), (format!("\"{key}\""), plain.into()), (key.clone(), utf16)]
    {
        assert_eq!(shop.answer::<Order>(place(key, body)).await?.id, first.id);
    }
    let other = problem(place(key, plain.replace('3', "4").into())).await?;
    assert_eq!((other.status, other.field.as_deref()), (422, Some("Idempotency-Key")));
    assert_eq!(shop.get::<Page<Order>>("/api/orders").await?.items.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_receipt_with_one_key_is_counted_once() -> Result<()> {
    let shop = TestShop::start().await?;
    let (sku, key) = (shop.product(1).await?, unique());
    try_join_all((0..20).map(|_| shop.receive(&sku, 10, &key))).await?;
    assert!(shop.receive(&sku, 11, &key).await.unwrap_err().to_string().starts_with("422"));
    assert_eq!(shop.stock(&sku).await?.available, 11);
    Ok(())
}

#[tokio::test]
async fn operator_routes_and_the_services_own_ports_need_the_token() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    let id = uuid::Uuid::new_v4();
    let (retry, discard) =
        (format!("/api/failed-messages/{id}/retry"), format!("/api/failed-messages/{id}/discard"));
    let reads = [
        "/api/orders",
        "/api/stock",
        "/api/reservations",
        "/api/payments",
        "/api/status",
        "/api/failed-messages",
        "/internal/status",
    ];
    let writes = ["/api/stock/MUG/receipts", "/api/lab/faults", &retry, &discard]
        .map(|path| (Method::POST, path));
    for (method, path) in reads
        .map(|path| (Method::GET, path))
        .into_iter()
        .chain(writes)
        .chain([(Method::PUT, "/api/products/MUG")])
    {
        assert_eq!(problem(shop.guest(method.clone(), path)).await?.status, 401, "{path}");
        assert_eq!(
            problem(shop.guest(method, path).bearer_auth("guess")).await?.status,
            401,
            "{path}"
        );
    }
    let direct = format!("{}/api/orders", shop.stack.service_urls[&ServiceName::Order][0]);
    assert_eq!(problem(reqwest::Client::new().get(direct)).await?.status, 401);
    for path in [
        format!("/api/orders/{id}"),
        format!("/api/orders/{id}/history"),
        "/api/orders/1".into(),
        "/api/stock/NOPE".into(),
        "/api/nope".into(),
    ] {
        assert_eq!(problem(shop.guest(Method::GET, &path)).await?.status, 404, "{path}");
    }
    for (service, route) in ServiceName::iter()
        .flat_map(|service| ["healthz", "readyz", "metrics"].map(|route| (service, route)))
    {
        let response =
            reqwest::get(format!("{}/{route}", shop.stack.service_urls[&service][0])).await?;
        assert_eq!(response.status(), StatusCode::OK, "{service} {route}");
    }
    Ok(())
}

#[tokio::test]
async fn a_guest_path_with_dots_leads_to_no_operator_route() -> Result<()> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let shop = TestShop::start().await?;
    // Sent by hand, because an HTTP client would resolve the dots itself.
    for path in [
        "/api/orders/.",
        "/api/orders/%2e",
        "/api/products/..\\orders",
        "/api/orders/x\\..\\..\\orders",
    ] {
        let mut connection =
            tokio::net::TcpStream::connect(shop.stack.url.trim_start_matches("http://")).await?;
        connection
            .write_all(
                format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
                    .as_bytes(),
            )
            .await?;
        let mut answer = String::new();
        connection.read_to_string(&mut answer).await?;
        assert!(answer.starts_with("HTTP/1.1 404"), "{path}: {answer}");
    }
    Ok(())
}

#[tokio::test]
async fn the_list_of_orders_is_paged_and_filtered() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(3).await?;
    let mut placed = Vec::new();
    for _ in 0..5 {
        placed.push(shop.buy(&one(&sku, "pm_card_visa", Style::Choreography)).await?.id);
    }
    let ids = async |query: &str| {
        let page: Page<Order> = shop.get(&format!("/api/orders?{query}")).await?;
        anyhow::Ok((page.items.iter().map(|order| order.id).collect::<Vec<_>>(), page.next))
    };
    assert_eq!(
        ids("limit=3").await?,
        (vec![placed[4], placed[3], placed[2]], Some(placed[2].to_string()))
    );
    assert_eq!(
        ids(&format!("limit=2&after={}", placed[2])).await?,
        (vec![placed[1], placed[0]], None)
    );
    assert_eq!(ids("status=cancelled&settlement=done").await?.0, [placed[4], placed[3]]);
    assert_eq!(ids("settlement=pending").await?.0, []);
    assert!(
        problem(shop.operator(Method::GET, "/api/orders?status=lost"))
            .await?
            .detail
            .contains("status")
    );
    Ok(())
}
