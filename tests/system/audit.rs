//! The audit catches each kind of corruption, and nothing else.

use anyhow::Result;
use contracts::ServiceName::{Inventory, Order, Payment, Provider};
use contracts::api::Status;
use contracts::{OrderId, ServiceName, Style};
use lab::audit::Guarantee::{self, *};
use lab::audit::{Told, audit};
use lab::load::{Load, Mix, Pace, Workload, item, new_order};
use sqlx::{AssertSqlSafe, Executor};

use crate::harness::{TestShop, one, unique, until};

/// What the damage is done to, and the audit must name.
#[derive(Clone, Copy)]
enum Victim {
    Confirmed,
    Refunded,
    Sku,
    /// An order id that no order has.
    Stranger,
}

/// In the SQL, `@` stands for the victim.
#[rustfmt::skip]
const DAMAGE: &[(ServiceName, &str, &str, Victim, Guarantee)] = {
    use Victim::*;
    &[
        (Order, "orders", "UPDATE orders SET status = 'pending', settlement = 'pending', deadline = now() - interval '1h' WHERE id = '@'", Confirmed, EveryOrderEnds),
        (Order, "orders", "UPDATE orders SET settlement = 'pending', deadline = now() - interval '1h' WHERE id = '@'", Refunded, EveryOrderEnds),
        (Order, "orders", "UPDATE orders SET status = 'cancelled' WHERE id = '@'", Confirmed, CancelledHoldsNothing),
        (Order, "orders", "UPDATE orders SET status = 'confirmed' WHERE id = '@'", Refunded, ConfirmedIsPaidAndSold),
        (Order, "orders", "UPDATE orders SET total = total + 1 WHERE id = '@'", Confirmed, ConfirmedIsPaidAndSold),
        (Order, "orders", "DELETE FROM orders WHERE id = '@'", Confirmed, NothingWithoutAnOrder),
        (Order, "orders", "UPDATE orders SET idempotency_key = 'twice'", Refunded, OneKeyOneOrder),

        (Inventory, "reservation", "DELETE FROM reservation WHERE order_id = '@'", Confirmed, ConfirmedIsPaidAndSold),
        (Inventory, "reservation", "DELETE FROM reservation WHERE order_id = '@'", Refunded, CancelledHoldsNothing),
        (Inventory, "reservation", "UPDATE reservation SET state = jsonb_set(state, '{sold,0,quantity}', '2') WHERE order_id = '@'", Confirmed, ConfirmedIsPaidAndSold),
        (Inventory, "reservation", "UPDATE reservation SET state = jsonb_build_object('held', state -> 'released') WHERE order_id = '@'", Refunded, CancelledHoldsNothing),
        (Inventory, "reservation", "INSERT INTO reservation SELECT '@', state FROM reservation WHERE state ? 'sold'", Stranger, NothingWithoutAnOrder),
        (Inventory, "stock", "UPDATE stock SET available = available + 1 WHERE sku = '@'", Sku, StockIsConserved),
        (Inventory, "stock", "UPDATE stock SET available = available - 1, sold = sold + 1 WHERE sku = '@'", Sku, StockIsConserved),
        (Inventory, "stock", "UPDATE stock SET available = available - 1, reserved = 1 WHERE sku = '@'", Sku, StockIsConserved),
        (Inventory, "stock", "DELETE FROM stock WHERE sku = '@'", Sku, StockIsConserved),
        (Inventory, "receipt", "DELETE FROM receipt WHERE sku = '@'", Sku, StockIsConserved),

        (Payment, "sagabus.saga", "DELETE FROM sagabus.saga WHERE id = '@'", Confirmed, ConfirmedIsPaidAndSold),
        (Payment, "sagabus.saga", "UPDATE sagabus.saga SET state = '{\"paid\": {\"intent\": \"pi_1\"}}' WHERE id = '@'", Refunded, CancelledHoldsNothing),

        (Provider, "intent", "DELETE FROM intent WHERE state #>> '{metadata,order_id}' = '@'", Confirmed, ConfirmedIsPaidAndSold),
        (Provider, "intent", "UPDATE intent SET state = state || '{\"amount\": 999}' WHERE state #>> '{metadata,order_id}' = '@'", Confirmed, ConfirmedIsPaidAndSold),
        (Provider, "intent", "INSERT INTO intent SELECT uuidv7(), state FROM intent WHERE state #>> '{metadata,order_id}' = '@'", Confirmed, ConfirmedIsPaidAndSold),
        (Provider, "intent", "INSERT INTO intent SELECT uuidv7(), jsonb_set(state, '{metadata,order_id}', '\"@\"') FROM intent", Stranger, NothingWithoutAnOrder),
        // The provider failed the refund after it had reported success.
        (Provider, "refund", "UPDATE refund SET state = state || '{\"status\": \"failed\"}'", Refunded, CancelledHoldsNothing),
        (Provider, "refund", "INSERT INTO refund SELECT uuidv7(), state FROM refund", Refunded, CancelledHoldsNothing),
        (Provider, "refund", "INSERT INTO refund SELECT uuidv7(), refund.state || jsonb_build_object('intent', intent.id) FROM refund, intent
                              WHERE intent.state #>> '{metadata,order_id}' = '@'", Confirmed, ConfirmedIsPaidAndSold),
    ]
};

#[tokio::test]
async fn each_kind_of_corruption_is_caught_and_named() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(5).await?;
    let confirmed = shop.buy(&one(&sku, "pm_card_visa", Style::Choreography)).await?;
    let refunded = shop
        .buy(&new_order(
            vec![item(sku.clone(), 1)],
            "pm_sandbox_slow",
            Style::Choreography,
            Some(2),
        ))
        .await?;
    // The schema would refuse some of the damage.
    shop.database(Order)
        .await?
        .execute("ALTER TABLE orders DROP CONSTRAINT orders_idempotency_key_key")
        .await?;
    shop.database(Inventory)
        .await?
        .execute("ALTER TABLE stock DROP CONSTRAINT stock_is_conserved")
        .await?;

    for &(service, table, damage, victim, guarantee) in DAMAGE {
        let victim = match victim {
            Victim::Confirmed => confirmed.id.to_string(),
            Victim::Refunded => refunded.id.to_string(),
            Victim::Sku => sku.to_string(),
            Victim::Stranger => OrderId::generate().to_string(),
        };
        let mut database = shop.database(service).await?;
        let columns = if table == "refund" { "id, state" } else { "*" };
        database
            .execute(AssertSqlSafe(format!(
                "CREATE TEMP TABLE sound AS SELECT {columns} FROM {table}; {}",
                damage.replace('@', &victim)
            )))
            .await?;
        let report = audit(&shop, &Told::default()).await?;
        assert!(
            report
                .violations
                .iter()
                .any(|found| (found.guarantee, &found.subject) == (guarantee, &victim)),
            "{damage}\n{report}"
        );

        database
            .execute(AssertSqlSafe(format!(
                "DELETE FROM {table}; INSERT INTO {table} SELECT * FROM sound"
            )))
            .await?;
        shop.assert_sound().await?;
    }
    Ok(())
}

#[tokio::test]
async fn what_clients_were_told_is_checked_too() -> Result<()> {
    let shop = TestShop::start().await?;
    let (key, lost) = (unique(), OrderId::generate());
    let order = shop
        .place(&one(&shop.product(1).await?, "pm_card_visa", Style::Choreography), Some(&key), 20)
        .await?;
    let told = Told {
        orders: vec![(order.id, Status::Cancelled), (lost, Status::Pending)],
        refused_keys: vec![key],
        doubled_keys: vec!["k".into()],
    };
    let found: Vec<_> = audit(&shop, &told)
        .await?
        .violations
        .into_iter()
        .map(|found| (found.guarantee, found.subject))
        .collect();
    let expected = [
        (EveryOrderEnds, order.id.to_string()),
        (EveryOrderEnds, lost.to_string()),
        (OneKeyOneOrder, order.id.to_string()),
        (OneKeyOneOrder, "k".into()),
    ];
    assert_eq!(found, expected);
    Ok(())
}

#[tokio::test]
async fn live_load_raises_no_false_alarm() -> Result<()> {
    let shop = TestShop::start().await?;
    let workload =
        Workload { styles: Style::SAGAS.into(), mix: Mix::Rough, skus: 10, skew: 0.5, seed: 7 };
    let load = Load::start(&shop, workload, Pace::Closed(32), None).await?;
    until(|| async { Ok(load.counts().decided() > 50) }).await?;
    let mut in_flight = 0;
    for _ in 0..10 {
        let report = audit(&shop, &Told::default()).await?;
        assert!(report.holds(), "{report}");
        in_flight += report.in_flight;
    }
    let report = load.finish().await?;
    assert!(in_flight > 0 && report.holds() && report.audit.in_flight == 0, "{report}");
    Ok(())
}
