//! Load, decide, save.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use sagabus::SubmitError::{Failed, Unavailable};

use super::outsider::Outsider;
use super::recorder::Note::{Forward, Fragile, Hang, Panic, Record};
use super::rig::{Rig, new_saga};

#[tokio::test]
async fn an_input_that_fails_or_panics_leaves_its_batch_unharmed() -> Result<()> {
    let rig = Rig::new().await?;
    let recorder = rig.start().await?;
    let notes = [Record(1), Fragile(2), Forward(3), Panic, Record(4)];
    let replies = join_all(notes.map(|note| recorder.submit(note))).await;
    assert_eq!(recorder.largest_batch.load(SeqCst), 5);

    assert!(
        matches!(replies[..], [Ok(()), Err(Failed(_)), Ok(()), Err(Failed(_)), Ok(())]),
        "{replies:?}"
    );
    assert_eq!(rig.count("sagabus.history WHERE kind = 'sent'").await?, 1);
    rig.assert_records([1, 3, 4]).await
}

#[tokio::test]
async fn a_panic_after_the_commit_does_not_stop_the_worker() -> Result<()> {
    let rig = Rig::new().await?;
    let recorder = rig.start().await?;
    recorder.submit(Record(-1)).await?;
    recorder.submit(Record(1)).await?;
    rig.assert_records([-1, 1]).await
}

#[tokio::test]
async fn an_input_that_hangs_is_dead_lettered_and_its_transactions_are_ended() -> Result<()> {
    let mut rig = Rig::new().await?;
    (rig.config.patience, rig.config.retry.max_attempts) = (Duration::from_secs(1), 1);
    rig.start().await?;
    Outsider::connect(&rig).await?.send_note(Hang).await?;
    rig.until_count("sagabus.failed_message", 1).await?;
    rig.until_count(
        "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'",
        0,
    )
    .await
}

#[tokio::test]
async fn a_lost_answer_to_commit_neither_loses_nor_repeats_a_message() -> Result<()> {
    let rig = Rig::new().await?;
    rig.start().await?;
    let lost = rig.postgres.lose_next_commit();
    Outsider::connect(&rig).await?.send_note(Forward(1)).await?;
    lost.await?;

    rig.assert_records([1]).await?;
    assert_eq!(
        rig.count("sagabus.history WHERE type = 'Forward' AND kind = 'duplicate'").await?,
        1
    );
    assert_eq!(rig.count("sagabus.history WHERE kind = 'sent'").await?, 1);
    Ok(())
}

#[tokio::test]
async fn shutdown_finishes_what_was_taken_and_sends_what_it_published() -> Result<()> {
    let rig = Rig::new().await?;
    let recorder = rig.start().await?;
    let outsider = Outsider::connect(&rig).await?;
    outsider.subscribe("outside", "#", &[]).await?;
    recorder.loads.shut();

    let saga = new_saga();
    let shut_down = async {
        recorder.loads.until_arrivals(1).await?;
        // In this order: one more is queued, the shutdown begins, and only then can the work go on.
        let open = async { recorder.loads.open() };
        let (queued, (), ()) = tokio::join!(biased; recorder.submit_in(&saga, Forward(2)), recorder.bus.shutdown(), open);
        anyhow::Ok(queued?)
    };
    tokio::try_join!(async { Ok(recorder.submit_in(&saga, Forward(1)).await?) }, shut_down)?;

    assert_eq!(rig.count("sagabus.outbox").await?, 0);
    assert!(outsider.poll("outside").await?.is_some() && outsider.poll("outside").await?.is_some());
    assert!(matches!(recorder.submit(Record(3)).await, Err(Unavailable)));
    Ok(())
}
