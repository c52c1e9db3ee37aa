//! Drives orders through the public port, and counts those that are decided.

mod buyer;
mod everyday;
mod tally;
mod workload;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::buyer::Buyer;
pub use self::everyday::everyday;
use self::tally::Tally;
pub use self::tally::{Counts, Latency, Report};
pub use self::workload::{Mix, Workload, item, new_order};
use crate::Client;
use crate::audit::Told;

/// An open loop gives up on a request rather than hold more than this many.
const MAX_IN_FLIGHT: usize = 10_000;
/// Longer than a deadline and the repeats after it.
const TO_SETTLE: Duration = Duration::from_secs(180);

#[derive(Clone, Copy)]
pub enum Pace {
    /// This many clients, each placing its next order when the last is decided.
    Closed(usize),
    /// This many orders a second, however the shop is doing.
    Open(f64),
}

/// Load in progress.
pub struct Load {
    buyer: Arc<Buyer>,
    tasks: TaskTracker,
    stop: CancellationToken,
    started: Instant,
}

impl Load {
    /// Stocks the workload's products, and starts. It ends by itself after `orders`, if given.
    pub async fn start(
        client: &Client,
        workload: Workload,
        pace: Pace,
        orders: Option<u64>,
    ) -> Result<Self> {
        workload.stock(client).await?;
        let (tasks, stop) = (TaskTracker::new(), CancellationToken::new());
        let buyer = Arc::new(Buyer::new(client.clone(), workload, orders, stop.clone()));
        let load =
            Self { buyer: buyer.clone(), tasks: tasks.clone(), stop, started: Instant::now() };
        match pace {
            Pace::Closed(clients) => {
                (0..clients).for_each(|_| drop(tasks.spawn(closed_loop(buyer.clone()))))
            }
            Pace::Open(rate) => drop(tasks.spawn(open_loop(buyer, rate, tasks.clone()))),
        }
        tasks.close();
        Ok(load)
    }

    pub fn counts(&self) -> Counts {
        self.tally().counts
    }

    /// Shows a progress line until the load has ended by itself.
    pub async fn watch(&self, progress: &ProgressBar) {
        let mut last = Counts::default();
        while self.stop.run_until_cancelled(sleep(Duration::from_secs(1))).await.is_some() {
            let now = self.counts();
            let (seconds, rate) =
                (self.started.elapsed().as_secs(), now.decided() - last.decided());
            progress.set_message(format!(
                "{seconds} s: {rate} orders/s; {} decided, {} refused",
                now.decided(),
                now.refused
            ));
            last = now;
        }
    }

    /// Stops, waits for every order to settle, and audits.
    pub async fn finish(self) -> Result<Report> {
        self.stop.cancel();
        let (offered_for, in_time) = (self.started.elapsed(), self.counts().decided());
        self.tasks.wait().await;
        // What is still unsettled after this shows in the audit.
        let _ = self.buyer.client.all_settled(TO_SETTLE).await;
        let drain = self.started.elapsed() - offered_for;
        let told: Told = std::mem::take(&mut self.tally().told);
        let audit = crate::audit::audit(&self.buyer.client, &told).await?;
        Ok(self.tally().report(offered_for, in_time, drain, audit))
    }

    fn tally(&self) -> std::sync::MutexGuard<'_, Tally> {
        self.buyer.tally()
    }
}

async fn closed_loop(buyer: Arc<Buyer>) {
    while let Some(number) = buyer.next_number() {
        if !buyer.buy(number, Instant::now()).await {
            sleep(Duration::from_millis(250)).await;
        }
    }
}

/// Latency counts from each order's planned start, so a stall is charged to all whom it delays.
async fn open_loop(buyer: Arc<Buyer>, rate: f64, tasks: TaskTracker) {
    let started = Instant::now();
    while let Some(number) = buyer.next_number() {
        let planned = started + Duration::from_secs_f64(number as f64 / rate);
        if planned > Instant::now() {
            sleep_until(planned).await;
        }
        tokio::task::consume_budget().await;
        if tasks.len() > MAX_IN_FLIGHT {
            buyer.tally().counts.not_sent += 1;
        } else {
            let buyer = buyer.clone();
            tasks.spawn(async move { buyer.buy(number, planned).await });
        }
    }
}
