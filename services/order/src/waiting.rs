//! Holds `Prefer: wait` requests until their orders are decided.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use contracts::OrderId;
use contracts::api::Status;
use sqlx::PgPool;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use crate::rules::Order;
use crate::store;

const POLL: Duration = Duration::from_millis(50);

struct Waiter {
    since: Instant,
    answer: oneshot::Sender<Order>,
}

#[derive(Default)]
pub struct Waiters {
    by_order: Mutex<HashMap<OrderId, Vec<Waiter>>>,
    arrived: Notify,
}

impl Waiters {
    /// The order once it is decided. None if `patience` runs out first, or there is nothing to wait for.
    pub async fn until_decided(&self, order: &Order, patience: Duration) -> Option<Order> {
        if order.status != Status::Pending || patience.is_zero() {
            return None;
        }
        let (answer, decided) = oneshot::channel();
        self.lock().entry(order.id).or_default().push(Waiter { since: Instant::now(), answer });
        self.arrived.notify_one();
        timeout(patience, decided).await.ok()?.ok()
    }

    pub fn tell(&self, order: &Order) {
        if order.status != Status::Pending {
            for waiter in self.lock().remove(&order.id).unwrap_or_default() {
                let _ = waiter.answer.send(order.clone());
            }
        }
    }

    /// Finds, in one query for everyone, the decisions that another replica made.
    pub async fn poll(self: Arc<Self>, pool: PgPool) {
        loop {
            if self.lock().is_empty() {
                self.arrived.notified().await;
            }
            sleep(POLL).await;
            let overdue = self.overdue();
            if !overdue.is_empty() {
                let decided =
                    timeout(Duration::from_secs(2), store::decided_among(&pool, &overdue));
                decided.await.into_iter().flatten().flatten().for_each(|order| self.tell(&order));
                // The more there are, the longer they take anyway.
                sleep(POLL * (overdue.len() / 500) as u32).await;
            }
        }
    }

    fn overdue(&self) -> Vec<OrderId> {
        let mut by_order = self.lock();
        by_order.retain(|_, waiters| {
            waiters.retain(|waiter| !waiter.answer.is_closed());
            !waiters.is_empty()
        });
        by_order
            .iter()
            .filter(|(_, waiters)| waiters[0].since.elapsed() >= POLL)
            .map(|(id, _)| *id)
            .collect()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<OrderId, Vec<Waiter>>> {
        self.by_order.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
