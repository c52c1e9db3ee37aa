//! Calls to the outside world.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use futures::future::try_join_all;
use sagabus::{CallLimit, Error, Selection};

use super::recorder::GIVEN_UP;
use super::recorder::Note::{Call, Escalate, Remind, Withdraw};
use super::rig::{Rig, new_saga};
use crate::harness::until;

#[tokio::test]
async fn a_call_waits_for_the_one_that_it_replaces() -> Result<()> {
    let (rig, saga) = (Rig::new().await?, new_saga());
    let recorder = rig.start().await?;
    recorder.calls.shut();
    for number in [1, 2] {
        recorder.submit_in(&saga, Call(number)).await?;
    }
    // A timer that was set later has fired, so the scheduler has had its chance.
    recorder.is_mended.store(true, SeqCst);
    recorder.submit(Remind(0)).await?;
    rig.assert_records([0]).await?;
    assert_eq!(recorder.calls.arrivals(), 1);

    recorder.calls.let_one_through();
    recorder.calls.until_arrivals(2).await?;
    rig.assert_records([0, 1]).await?;
    recorder.calls.open();
    rig.assert_records([0, 1, 2]).await
}

#[tokio::test]
async fn the_result_of_a_call_that_was_cancelled_too_late_is_decided() -> Result<()> {
    let (rig, saga) = (Rig::new().await?, new_saga());
    let recorder = rig.start().await?;
    recorder.calls.shut();
    recorder.submit_in(&saga, Call(1)).await?;
    recorder.submit_in(&saga, Withdraw).await?;

    recorder.calls.open();
    rig.assert_records([1]).await?;
    rig.until_count("sagabus.task", 0).await
}

#[tokio::test]
async fn a_lease_is_renewed_while_its_worker_lives_and_then_runs_out() -> Result<()> {
    let rig = Rig::new().await?;
    let first = rig.start().await?;
    first.calls.shut();
    first.submit(Call(1)).await?;
    let (lease, second) = (lease_ends(&rig).await?, rig.start().await?);
    // Without renewal it would by now have run out, and been claimed by one of the two.
    while Utc::now() < lease + TimeDelta::seconds(1) {
        assert!(lease_ends(&rig).await? > Utc::now() + TimeDelta::milliseconds(100));
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!((first.calls.arrivals(), second.calls.arrivals()), (1, 0));

    first.bus.shutdown().await;
    rig.assert_records([1]).await
}

async fn lease_ends(rig: &Rig) -> Result<DateTime<Utc>> {
    Ok(sqlx::query_scalar("SELECT due FROM sagabus.task").fetch_one(&rig.db).await?)
}

#[tokio::test]
async fn calls_past_the_limit_wait_hold_up_no_timer_and_can_be_cancelled() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config = rig.config.clone().with_call_limit("Fetch", CallLimit::concurrency(3));
    let (recorder, last) = (rig.start().await?, new_saga());
    recorder.calls.shut();
    try_join_all((1..=200).map(|number| recorder.submit(Call(number)))).await?;
    recorder.submit_in(&last, Call(201)).await?;
    recorder.submit_in(&last, Withdraw).await?;
    recorder.is_mended.store(true, SeqCst);
    recorder.submit(Remind(0)).await?;
    rig.assert_records([0]).await?;
    assert_eq!(recorder.calls.arrivals(), 3);

    recorder.calls.open();
    rig.until_count("sagabus.task", 0).await?;
    rig.assert_records(0..=200).await
}

#[tokio::test]
async fn a_service_hears_of_a_call_that_has_failed_for_good() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.retry.max_attempts = 2;
    let recorder = rig.start().await?;
    recorder.submit(Call(-1)).await?;
    rig.assert_records([GIVEN_UP]).await?;
    assert_eq!((recorder.calls.arrivals(), rig.count("sagabus.task").await?), (2, 0));
    Ok(())
}

#[tokio::test]
async fn a_call_that_meets_an_outage_uses_no_attempts() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.retry.max_attempts = 1;
    let recorder = rig.start().await?;
    recorder.calls_meet_an_outage.store(true, SeqCst);
    recorder.submit(Call(1)).await?;
    recorder.calls.until_arrivals(4).await?;

    recorder.calls_meet_an_outage.store(false, SeqCst);
    rig.assert_records([1]).await?;
    assert_eq!(
        rig.count("sagabus.history WHERE kind = 'retry'").await?,
        1,
        "one line for the outage"
    );
    Ok(())
}

#[tokio::test]
async fn the_last_dead_letter_of_a_batch_waits_for_an_operator_who_cannot_discard_it() -> Result<()>
{
    let (rig, saga) = (Rig::new().await?, new_saga());
    let recorder = rig.start().await?;
    try_join_all([1, 2].map(|number| recorder.submit_in(&saga, Escalate(number)))).await?;
    assert_eq!(recorder.largest_batch.load(SeqCst), 2);
    until(|| async { Ok(recorder.bus.backlog().await?.parked == 1) }).await?;

    let selection = Selection::Cause("needs a person");
    assert!(matches!(recorder.bus.discard(selection).await, Err(Error::Owed)));
    assert_eq!(recorder.bus.retry(selection).await?, 1);
    rig.assert_records([2]).await
}
