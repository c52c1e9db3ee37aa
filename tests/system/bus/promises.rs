//! Timers, and calls to the outside world.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use chrono::{DateTime, Utc};
use sagabus::Selection;

use super::recorder::Note::{Escalate, Promise, Withdraw};
use super::rig::{Rig, new_saga};
use crate::harness::until;

#[tokio::test]
async fn a_stale_worker_cannot_finish_its_successor() -> Result<()> {
    let (rig, saga) = (Rig::new().await?, new_saga());
    let recorder = rig.start().await?;
    recorder.calls.shut();
    for number in [1, 2] {
        recorder.submit_in(&saga, Promise(number)).await?;
        recorder.calls.until_arrivals(number as usize).await?;
    }

    recorder.calls.let_one_through();
    until(|| async { Ok(recorder.commits.load(SeqCst) == 3) }).await?;
    assert_eq!((rig.count("recorded").await?, rig.count("sagabus.promise").await?), (0, 1));
    recorder.calls.open();
    rig.assert_records([2]).await
}

#[tokio::test]
async fn the_result_of_a_cancelled_promise_is_dropped() -> Result<()> {
    let (rig, saga) = (Rig::new().await?, new_saga());
    let recorder = rig.start().await?;
    recorder.calls.shut();
    recorder.submit_in(&saga, Promise(1)).await?;
    recorder.submit_in(&saga, Withdraw).await?;

    recorder.calls.open();
    until(|| async { Ok(recorder.commits.load(SeqCst) == 3) }).await?;
    rig.assert_records([]).await
}

#[tokio::test]
async fn a_lease_is_renewed_while_its_worker_lives_and_then_runs_out() -> Result<()> {
    let rig = Rig::new().await?;
    let first = rig.start().await?;
    first.calls.shut();
    first.submit(Promise(1)).await?;
    let due = || {
        sqlx::query_scalar::<_, DateTime<Utc>>("SELECT due FROM sagabus.promise").fetch_one(&rig.db)
    };
    let lease = due().await?;
    until(|| async { Ok(due().await? > lease) }).await?;
    let second = rig.start().await?;
    assert_eq!((first.calls.arrivals(), second.calls.arrivals()), (1, 0));

    first.bus.shutdown().await;
    rig.assert_records([1]).await
}

#[tokio::test]
async fn a_call_that_meets_an_outage_uses_no_attempts() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.max_attempts = 1;
    let recorder = rig.start().await?;
    recorder.calls_meet_an_outage.store(true, SeqCst);
    recorder.submit(Promise(1)).await?;
    recorder.calls.until_arrivals(4).await?;

    recorder.calls_meet_an_outage.store(false, SeqCst);
    rig.assert_records([1]).await?;
    assert_eq!(
        rig.count("sagabus.journal WHERE kind = 'retry'").await?,
        1,
        "one line for the outage"
    );
    Ok(())
}

#[tokio::test]
async fn a_promise_that_a_rule_parks_waits_for_an_operator_once() -> Result<()> {
    let (rig, saga) = (Rig::new().await?, new_saga());
    let recorder = rig.start().await?;
    recorder.submit_in(&saga, Escalate(1)).await?;
    recorder.submit_in(&saga, Escalate(2)).await?;
    assert_eq!(rig.count("sagabus.journal WHERE kind = 'parked'").await?, 1);
    assert_eq!(recorder.bus.backlog().await?.parked, 1);

    assert_eq!(recorder.bus.retry(Selection::Cause("needs a person")).await?, 1);
    rig.assert_records([1]).await
}
