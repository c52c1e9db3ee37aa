//! Timers that fail, and timers that recur.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use sagabus::{Error, Selection};

use super::recorder::Note::{Fragile, Remind};
use super::rig::Rig;
use crate::harness::until;

#[tokio::test]
async fn a_timer_that_fails_is_listed_and_still_fires_once_it_can() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.retry.max_attempts = 1;
    let recorder = rig.start().await?;
    recorder.submit(Remind(1)).await?;
    rig.until_count("sagabus.failed_message", 1).await?;
    assert!(matches!(
        recorder.bus.discard(Selection::Cause("not mended yet")).await,
        Err(Error::Owed)
    ));

    recorder.is_mended.store(true, SeqCst);
    rig.assert_records([1]).await?;
    rig.until_count("sagabus.task", 0).await
}

#[tokio::test]
async fn a_schedule_outlives_a_failure_and_is_shared_by_replicas() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.retry.max_attempts = 1;
    let (replicas, mut db) = ([rig.start().await?, rig.start().await?], rig.db.acquire().await?);
    for replica in &replicas {
        replica
            .bus
            .schedule_recurring(&mut db, "tick", Duration::from_millis(100), &Fragile(1))
            .await?;
    }
    rig.until_count("sagabus.failed_message", 1).await?;

    replicas.iter().for_each(|replica| replica.is_mended.store(true, SeqCst));
    until(|| async { Ok(rig.count("recorded").await? >= 3) }).await?;
    assert_eq!(
        (rig.count("sagabus.task").await?, rig.count("sagabus.failed_message").await?),
        (1, 0)
    );
    replicas[0].bus.cancel_recurring(&mut db, "tick").await?;
    rig.until_count("sagabus.task", 0).await
}
