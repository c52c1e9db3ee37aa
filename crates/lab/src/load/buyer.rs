//! One customer's visit, made as a careful client would: repeat with the same key until sure.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use contracts::api::{NewOrder, Status};
use contracts::{OrderId, Reason};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Workload;
use super::tally::Tally;
use crate::Client;

const WAIT: &str = "wait=10";
const AGAIN_AFTER: Duration = Duration::from_millis(500);
/// How long a client keeps asking about one order.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Deserialize)]
pub struct Seen {
    pub id: OrderId,
    pub status: Status,
    pub reason: Option<Reason>,
}

enum Answer {
    Order(Seen),
    /// This request made no order.
    Refused,
    Unknown,
    /// An answer that the API does not allow for a sound request.
    Wrong,
}

pub struct Buyer {
    pub client: Client,
    workload: Workload,
    orders: Option<u64>,
    stop: CancellationToken,
    next: AtomicU64,
    tally: Mutex<Tally>,
}

impl Buyer {
    pub fn new(
        client: Client,
        workload: Workload,
        orders: Option<u64>,
        stop: CancellationToken,
    ) -> Self {
        Self { client, workload, orders, stop, next: AtomicU64::new(0), tally: Mutex::default() }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn next_number(&self) -> Option<u64> {
        let number = self.next.fetch_add(1, Relaxed);
        if self.orders.is_some_and(|orders| number >= orders) {
            self.stop.cancel();
        }
        (!self.stop.is_cancelled()).then_some(number)
    }

    /// Tells whether an order was made.
    pub async fn buy(&self, number: u64, planned: Instant) -> bool {
        let (visit, key) = (self.workload.visit(number), Uuid::new_v4().to_string());
        let placing = || self.place(&visit.order, &key, !visit.cancels, planned);
        let answers = match visit.submits_twice {
            true => Box::pin(futures::future::join(placing(), placing())).await,
            false => (placing().await, Answer::Refused),
        };
        let mut seen = match answers {
            (Answer::Order(first), Answer::Order(second)) if first.id != second.id => {
                self.tally().told.doubled_keys.push(key);
                first
            }
            (Answer::Order(seen), _) | (_, Answer::Order(seen)) => seen,
            (first, second) => {
                let mut tally = self.tally();
                match (first, second) {
                    (Answer::Wrong, _) | (_, Answer::Wrong) => tally.counts.errors += 1,
                    (Answer::Unknown, _) | (_, Answer::Unknown) => tally.counts.unknown += 1,
                    _ => tally.refuse(key, planned.elapsed()),
                }
                return false;
            }
        };

        let path = || format!("/api/orders/{}", seen.id);
        if visit.cancels
            && let Answer::Order(cancelled) =
                ask(self.client.guest(Method::POST, &(path() + "/cancel"))).await
        {
            seen = cancelled;
        }
        while seen.status == Status::Pending && planned.elapsed() < PATIENCE {
            match ask(self
                .client
                .guest(Method::GET, &format!("/api/orders/{}", seen.id))
                .header("prefer", WAIT))
            .await
            {
                Answer::Order(latest) => seen = latest,
                _ => sleep(AGAIN_AFTER).await,
            }
        }
        self.tally().record(seen, planned.elapsed());
        true
    }

    async fn place(&self, order: &NewOrder, key: &str, waits: bool, planned: Instant) -> Answer {
        let mut in_doubt = false;
        while planned.elapsed() < PATIENCE {
            let request = self
                .client
                .guest(Method::POST, "/api/orders")
                .header("idempotency-key", key)
                .json(order);
            match ask(if waits { request.header("prefer", WAIT) } else { request }).await {
                Answer::Unknown => in_doubt = true,
                // A refusal speaks for its own request only, not for the earlier one.
                Answer::Refused if in_doubt => {}
                answer => return answer,
            }
            sleep(AGAIN_AFTER).await;
        }
        Answer::Unknown
    }
}

async fn ask(request: RequestBuilder) -> Answer {
    let response = match request.send().await {
        Ok(response) => response,
        Err(error) if error.is_connect() => return Answer::Refused,
        Err(_) => return Answer::Unknown,
    };
    let status = response.status();
    // Read to the end in every case, so that the connection can be used again.
    match (status, response.bytes().await) {
        (StatusCode::OK | StatusCode::ACCEPTED, Ok(body)) => {
            serde_json::from_slice(&body).map_or(Answer::Wrong, Answer::Order)
        }
        (StatusCode::SERVICE_UNAVAILABLE, _) => Answer::Refused,
        (StatusCode::GATEWAY_TIMEOUT, _) | (_, Err(_)) => Answer::Unknown,
        _ => Answer::Wrong,
    }
}
