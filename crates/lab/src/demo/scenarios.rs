use std::time::Duration;

use anyhow::Result;
use contracts::api::{History, Order, Status};
use contracts::{Reason, ServiceName, Style};
use uuid::Uuid;

use super::Scenario;
use super::stage::{Ending, IN_STOCK, PRICE, Stage};
use crate::eventually;

const GOOD_CARD: &str = "pm_card_visa";
const SLOW_CARD: &str = "pm_sandbox_slow";
const BOUGHT: Ending = Ending { reason: None, charges: 1, money_held: PRICE };
const REFUNDED: Ending = Ending { reason: Some(Reason::DeadlinePassed), charges: 1, money_held: 0 };

const fn never_charged(reason: Reason) -> Ending {
    Ending { reason: Some(reason), charges: 0, money_held: 0 }
}

pub async fn play(stage: &mut Stage<'_>, scenario: Scenario) -> Result<()> {
    let (quantity, card, deadline, narration, ending, moral) = match scenario {
        Scenario::HappyPath => (
            1,
            GOOD_CARD,
            None,
            "A customer buys a mug with a good card.",
            BOUGHT,
            "Each step was one local transaction, which also put the next message in an outbox.",
        ),
        Scenario::OutOfStock => (
            IN_STOCK + 1,
            GOOD_CARD,
            None,
            "A customer asks for one more mug than there is.",
            never_charged(Reason::OutOfStock),
            "A refusal is a decision, not an error. Both services confirm that they hold nothing.",
        ),
        Scenario::Declined => (
            1,
            "pm_card_visa_chargeDeclined",
            None,
            "The mug is reserved, but the card is declined.",
            never_charged(Reason::PaymentDeclined),
            "Nothing can roll back across services, so a compensation puts the mug back.",
        ),
        Scenario::LateCharge => (
            1,
            SLOW_CARD,
            Some(2),
            "The order has 2 s. The provider takes the money at once, and answers after 3 s.",
            REFUNDED,
            "The deadline decided first. Payment asked the provider what had happened, and refunded.",
        ),
        Scenario::LostResponse => (
            1,
            "pm_sandbox_lost_response",
            None,
            "The provider takes the money, then drops the connection without an answer.",
            BOUGHT,
            "No answer means unknown, not failed. Payment read the intent back, and charged only once.",
        ),
        Scenario::DoubleSubmit => return double_submit(stage).await,
        Scenario::UndoFirst => return undo_first(stage).await,
        Scenario::OrchestratorStopped => return orchestrator_stopped(stage).await,
        Scenario::Naive => return naive(stage).await,
    };
    let order = stage.place(quantity, card, stage.style, deadline).await?;
    stage.act(narration, &order, ending, moral).await
}

async fn double_submit(stage: &mut Stage<'_>) -> Result<()> {
    let (request, key) = (stage.order(1, GOOD_CARD, stage.style, None), Uuid::new_v4().to_string());
    let submit = || stage.client.place(&request, Some(&key), 0);
    let (first, second) = tokio::try_join!(submit(), submit())?;
    stage.expect("the second order", second.id, first.id);
    let narration = format!(
        "A double click sends one Idempotency-Key twice at once.\nThe answers name {} and {}.",
        first.id, second.id
    );
    stage
        .act(
            &narration,
            &first,
            BOUGHT,
            "The key is a unique column of the order, so there can be only one.",
        )
        .await
}

async fn undo_first(stage: &mut Stage<'_>) -> Result<()> {
    stage.pause(ServiceName::Inventory).await?;
    let order = stage.place(1, GOOD_CARD, Style::Choreography, None).await?;
    stage.client.cancel(order.id).await?;
    until_handled(stage, &order, "OrderCancelled", ServiceName::Payment).await?;
    stage.resume().await?;
    until_handled(stage, &order, "StockReserved", ServiceName::Payment).await?;

    let narration = "Inventory is paused, and the customer cancels. So payment hears the undo\n\
                     before StockReserved, the message that would make it charge.";
    let moral = "Payment answered the undo and left a tombstone, which refused the late charge.";
    stage.act(narration, &order, never_charged(Reason::CustomerRequest), moral).await
}

async fn orchestrator_stopped(stage: &mut Stage<'_>) -> Result<()> {
    stage.pause(ServiceName::Orchestrator).await?;
    let waiting = stage.place(1, GOOD_CARD, Style::Orchestration, None).await?;
    let passing = stage.place(1, GOOD_CARD, Style::Choreography, None).await?;
    let narration = "The orchestrator is paused. An orchestrated order is placed, and then a choreographed one.";
    stage.act(narration, &passing, BOUGHT, "Choreography has no coordinator to lose.").await?;

    let status = stage.client.order(waiting.id).await?.status;
    stage.expect("the orchestrated order, meanwhile,", status, Status::Pending);
    stage.resume().await?;
    let narration = "The orchestrated order is still pending. Now the orchestrator returns.";
    stage
        .act(
            narration,
            &waiting,
            BOUGHT,
            "Its message waited in a durable queue, so the order was late but not lost.",
        )
        .await
}

async fn naive(stage: &mut Stage<'_>) -> Result<()> {
    let order = stage.place(1, SLOW_CARD, Style::Naive, None).await?;
    let narration =
        "No saga: HTTP calls in a row, with a 2 s timeout. The provider answers after 3 s.";
    let moral = "The timeout was taken for a failure. The customer has paid for a cancelled order,\n\
                 and nothing will ever put that right. From now on, `sagashop audit` names this order.";
    stage.act(narration, &order, Ending { money_held: PRICE, ..REFUNDED }, moral).await?;

    let order = stage.place(1, SLOW_CARD, stage.style, Some(2)).await?;
    let moral = "The saga had stored the intent's id before it charged, so it could find the money and return it.";
    stage.act("The same card and the same 2 s, as a saga.", &order, REFUNDED, moral).await
}

async fn until_handled(
    stage: &Stage<'_>,
    order: &Order,
    message: &str,
    service: ServiceName,
) -> Result<()> {
    let is_handled = |history: History| {
        history.items.iter().any(|sent| {
            sent.r#type == message && sent.handled.iter().any(|handled| handled.by == service)
        })
    };
    eventually(Duration::from_secs(30), || async {
        Ok(is_handled(stage.client.history(order.id).await?).then_some(()))
    })
    .await
}
