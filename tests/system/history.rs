//! An order's history.

use anyhow::Result;
use contracts::api::{History, NoteKind};
use contracts::{ServiceName, Style};
use reqwest::Method;

use crate::harness::{TestShop, one};

fn told(history: &History) -> Vec<String> {
    let cause =
        |id| history.items.iter().find(|sent| Some(sent.id) == id).map_or("-", |sent| &sent.r#type);
    let handlers = |sent: &contracts::api::Sent| {
        sent.handled.iter().map(|handled| handled.by.to_string()).collect::<Vec<_>>().join(" ")
    };
    history
        .items
        .iter()
        .map(|sent| {
            format!(
                "{} > {} by {} to {}",
                cause(sent.causation_id),
                sent.r#type,
                sent.sent_by,
                handlers(sent)
            )
        })
        .collect()
}

#[tokio::test]
async fn a_history_tells_who_sent_and_handled_each_message_and_what_caused_it() -> Result<()> {
    let shop = TestShop::start().await?;
    let order =
        shop.buy(&one(&shop.product(1).await?, "pm_sandbox_flaky", Style::Orchestration)).await?;
    let history = shop.history(order.id).await?;
    let expected = [
        "- > OrderPlaced by order to orchestrator",
        "OrderPlaced > ReserveStock by orchestrator to inventory",
        "ReserveStock > StockReserved by inventory to orchestrator",
        "StockReserved > ChargePayment by orchestrator to payment",
        "ChargePayment > PaymentSucceeded by payment to orchestrator",
        "PaymentSucceeded > ConfirmOrder by orchestrator to order",
        "ConfirmOrder > OrderConfirmed by order to orchestrator",
        "OrderConfirmed > CommitStock by orchestrator to inventory",
        "CommitStock > StockCommitted by inventory to order",
    ];
    assert_eq!(told(&history), expected);
    assert_eq!(history.orchestrator.as_deref(), Some("confirmed"));
    let retries: Vec<_> = history
        .notes
        .iter()
        .filter(|note| note.kind == NoteKind::Retry)
        .map(|note| note.caption())
        .collect();
    assert!(
        matches!(&retries[..], [first, second] if first.contains("500") && second.contains("429")),
        "{retries:?}"
    );

    let mermaid = shop
        .guest(Method::GET, &format!("/api/orders/{}/history?format=mermaid", order.id))
        .send()
        .await?
        .text()
        .await?;
    assert!(
        mermaid.starts_with("sequenceDiagram\n")
            && mermaid.contains("orchestrator->>inventory: ReserveStock\n"),
        "{mermaid}"
    );

    shop.process(ServiceName::Payment).kill().await;
    let partial = shop.history(order.id).await?;
    assert_eq!(
        partial.missing.iter().map(|missing| missing.service).collect::<Vec<_>>(),
        [ServiceName::Payment]
    );
    assert_eq!(partial.items.len(), expected.len() - 1);
    Ok(())
}

#[tokio::test]
async fn a_history_shows_a_duplicate_that_was_dropped() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(2).await?;
    let order = shop.buy(&one(&sku, "pm_card_visa", Style::Choreography)).await?;
    let placed = &shop.history(order.id).await?.items[0];
    let mut data = placed.data.clone();
    data["charge"]["payment_method"] = "pm_card_visa".into();
    let copy = serde_json::json!({"specversion": "1.0", "id": placed.id, "source": "order", "type": "OrderPlaced", "correlationid": order.id, "data": data});
    shop.deliver(ServiceName::Inventory, copy.to_string().as_bytes()).await?;

    let is_the_copy = |note: &contracts::api::Note| {
        (note.kind, note.service, note.id)
            == (NoteKind::Duplicate, ServiceName::Inventory, placed.id)
    };
    crate::harness::until(|| async {
        Ok(shop.history(order.id).await?.notes.iter().any(is_the_copy))
    })
    .await?;
    assert_eq!(shop.stock(&sku).await?.available, 1);
    Ok(())
}
