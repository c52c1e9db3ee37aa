//! The commands that talk to a running stack, and `chaos`.

use anyhow::Result;
use contracts::{ServiceName, Style};
use lab::audit::{Told, audit};
use lab::demo::{self, Scenario};
use serde_json::Value;
use strum::IntoEnumIterator;

use crate::harness::{Ran, TestShop, command, one, sagashop, scratch, signal, until};

async fn run(shop: &TestShop, arguments: &str) -> Result<Ran> {
    sagashop(&shop.dir(), arguments).await
}

#[tokio::test]
async fn order_prints_its_steps_its_outcome_and_its_trace_link() -> Result<()> {
    let shop = TestShop::start().await?;
    let text = run(&shop, "order MUG:2 TEE").await?.succeeded();
    for part in ["$49.00", "inventory -> payment       StockReserved", "confirmed; settlement done"]
    {
        assert!(text.contains(part), "{part}: {text}");
    }
    assert!(
        shop.lacks_jaeger() || text.contains(&format!("{}/trace/", shop.stack.jaeger_url)),
        "{text}"
    );
    let declined =
        run(&shop, "order --card pm_card_visa_chargeDeclined --saga Parallel --json").await?.json();
    assert_eq!(declined["order"]["reason"], "payment_declined");
    assert!(run(&shop, "order NOPE").await?.failed().contains("unknown SKU NOPE"));
    assert!(!run(&shop, "order --card 4242424242424242").await?.failed().contains("4242"));
    assert!(run(&shop, "token").await?.succeeded().starts_with(&shop.stack.operator_token));
    assert!(run(&shop, "fault list").await?.failed().contains("sagashop up --lab"));
    assert!(
        sagashop(scratch()?.path(), "order")
            .await?
            .failed()
            .contains("start one with `sagashop up`")
    );
    Ok(())
}

#[tokio::test]
async fn every_demo_ends_as_it_says_and_only_the_naive_one_fails_the_audit() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    let reports = run(&shop, "demo --json").await?.json();
    assert_eq!(reports.as_array().unwrap().len(), Scenario::iter().count() - 1);
    assert!(run(&shop, "audit").await?.succeeded().contains("All six guarantees hold"));

    let naive = run(&shop, "demo naive --json").await?.json();
    let robbed = &naive["acts"][0]["order"];
    assert_eq!(robbed["saga"], "naive");
    let audit = run(&shop, "audit").await?;
    assert!(
        !audit.status.success()
            && audit.stdout.contains(&format!(
                "{}: is cancelled, and the provider still holds $12.00",
                robbed["id"].as_str().unwrap()
            ))
    );
    Ok(())
}

#[tokio::test]
async fn an_interrupted_demo_resumes_the_service_that_it_paused() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    // The scenario pauses inventory, and then waits for payment.
    run(&shop, "fault start paused-consumer payment").await?.succeeded();
    let mut demo = command(&shop.dir(), "demo undo-first").spawn()?;
    until(|| async { Ok(shop.faults().await?.len() == 2) }).await?;
    signal("INT", demo.id().unwrap()).await?;
    assert_eq!(demo.wait().await?.code(), Some(1));
    let targets = shop.faults().await?.into_iter().map(|fault| fault.target);
    assert_eq!(targets.collect::<Vec<_>>(), ["payment"]);
    Ok(())
}

#[tokio::test]
async fn compare_sets_the_styles_side_by_side() -> Result<()> {
    let shop = TestShop::start().await?;
    let comparison = demo::compare(&shop, Scenario::HappyPath, &Default::default()).await?;
    let counts = comparison
        .runs
        .iter()
        .map(|run| (run.acts[0].story.order.saga, run.acts[0].story.history.items.len()));
    assert_eq!(
        counts.collect::<Vec<_>>(),
        [(Style::Choreography, 5), (Style::Orchestration, 9), (Style::Parallel, 9)]
    );
    assert!(
        run(&shop, "demo compare declined")
            .await?
            .succeeded()
            .contains("orchestrator: ReleaseStock")
    );
    Ok(())
}

#[tokio::test]
async fn load_counts_decided_orders_in_either_loop_and_audits_them() -> Result<()> {
    let shop = TestShop::start().await?;
    let closed =
        run(&shop, "load --clients 8 --orders 100 --skus 5 --saga parallel,choreography --json")
            .await?
            .json();
    assert_eq!((&closed["decided"], &closed["audit"]["orders"]), (&100.into(), &100.into()));
    let open = run(&shop, "load --rate 100 --orders 50 --skus 5 --skew 100 --mix happy --json")
        .await?
        .json();
    assert_eq!((&open["confirmed"], &open["audit"]["orders"]), (&50.into(), &150.into()));

    let mut forever = command(&shop.dir(), "load --forever --rate 50").spawn()?;
    let outcomes = async |outcome| {
        shop.metric(
            ServiceName::Order,
            &format!("sagashop_orders_total{{outcome=\"{outcome}\",saga=\"orchestration\"}}"),
        )
        .await
    };
    until(|| async { Ok(outcomes("confirmed").await? > 3.) }).await?;
    forever.kill().await?;
    shop.assert_sound().await
}

#[tokio::test]
async fn a_fault_lasts_through_a_restart_until_it_is_stopped_and_is_logged() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    run(&shop, "fault start paused-consumer payment").await?.succeeded();
    run(&shop, "fault start row-lock TEE").await?.succeeded();
    shop.process(ServiceName::Payment).kill().await;
    shop.process(ServiceName::Payment).start();
    until(|| async {
        Ok(shop
            .status()
            .await?
            .iter()
            .any(|status| status.problems.values().any(|cause| cause == "paused")))
    })
    .await?;
    let order = shop
        .place(&one(&"TEE".parse().unwrap(), "pm_card_visa", Style::Choreography), None, 0)
        .await?;
    until(|| async {
        Ok(shop
            .metric(ServiceName::Inventory, "sagabus_setbacks_total{reason=\"lock_timeout\"}")
            .await?
            > 0.)
    })
    .await?;

    let told = Told { orders: vec![(order.id, order.status)], ..Told::default() };
    assert_eq!(audit(&shop, &told).await?.told_in_flight, 1);

    run(&shop, "fault stop row-lock").await?.succeeded();
    assert_eq!(run(&shop, "fault list --json").await?.json()[0]["kind"], "paused-consumer");
    run(&shop, "fault stop").await?.succeeded();
    assert_eq!(shop.settled(&order).await?.reason, None);
    let log: Vec<Value> = run(&shop, "fault log")
        .await?
        .succeeded()
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    assert_eq!(log.iter().map(|line| &line["target"]).collect::<Vec<_>>(), ["payment", "TEE"]);
    assert!(
        log.iter()
            .all(|line| ["start", "end", "symptom"].iter().all(|field| line[field].is_string()))
    );
    Ok(())
}

#[tokio::test]
async fn chaos_finds_no_violation_in_the_sagas() -> Result<()> {
    let dir = scratch()?;
    let report =
        sagashop(dir.path(), "chaos --seed 1 --duration 15s --rate 15 --json").await?.json();
    let incidents = report["incidents"].as_array().unwrap().len();
    assert!(incidents > 0 && report["audit"]["confirmed"].as_u64() > Some(50), "{report:#}");
    assert_eq!(
        std::fs::read_to_string(dir.path().join("chaos-faults.jsonl"))?.lines().count(),
        incidents
    );
    Ok(())
}

#[tokio::test]
async fn chaos_finds_violations_in_the_naive_checkout() -> Result<()> {
    let ran =
        sagashop(scratch()?.path(), "chaos --seed 1 --duration 5s --rate 30 --saga naive").await?;
    assert!(
        !ran.status.success() && ran.stdout.contains("is cancelled, and the provider still holds"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
    Ok(())
}
