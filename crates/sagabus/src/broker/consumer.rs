//! Turns deliveries into jobs, and acks a delivery when all of its events are dealt with.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use chrono::Utc;
use futures::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{Acker, Consumer};
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::PACK;
use super::link::{Dialer, Link, within};
use crate::event::Event;
use crate::health::CONSUMER;
use crate::work::job::{Job, Origin};
use crate::work::setback;
use crate::{Bus, Failure, Service};

/// A slow handler takes few deliveries ahead: it would keep them from its replicas, and hold them
/// past the broker's timeout for an ack.
const PREFETCH_PER_INPUT: usize = 32;
const MAX_PREFETCH: usize = 256;
/// Acks leave together on this beat. A quorum queue syncs its disk for them too, and would otherwise
/// be busy with the last message's ack when the next message comes.
const ACK_EVERY_MS: u32 = 20;
const MEASURE_EVERY: Duration = Duration::from_secs(1);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// Each comes on a new connection that has just declared the queue, so the broker itself is alive.
const DEAD_AFTER_SILENCES: u32 = 2;

/// One event's share in the ack of its delivery.
#[derive(Clone)]
pub struct Receipt(Arc<(Acker, AtomicUsize)>);

impl Receipt {
    pub fn sign(self, bus: &Bus) {
        if self.0.1.fetch_sub(1, Ordering::AcqRel) == 1 {
            let beat = ACK_EVERY_MS - Utc::now().timestamp_subsec_millis() % ACK_EVERY_MS;
            bus.0.work.spawn_graceful(async move {
                sleep(Duration::from_millis(beat.into())).await;
                // If the ack is lost the delivery comes again, and the inbox drops it.
                let _ = self.0.0.ack(BasicAckOptions::default()).await;
            });
        }
    }
}

pub fn start<S: Service>(bus: &Bus, jobs: mpsc::Sender<Job<S>>, inputs_at_once: usize) {
    let prefetch = inputs_at_once.saturating_mul(PREFETCH_PER_INPUT).min(MAX_PREFETCH) as u16;
    if let Some(broker) = bus.broker_with_queue() {
        bus.0.transport.spawn(run(bus.clone(), Dialer::new(bus, broker, CONSUMER), jobs, prefetch));
    }
}

async fn run<S: Service>(bus: Bus, mut dialer: Dialer, jobs: mpsc::Sender<Job<S>>, prefetch: u16) {
    let mut paused = bus.0.paused.subscribe();
    let mut silences = 0;
    loop {
        let link = dialer.connect().await;
        if silences >= DEAD_AFTER_SILENCES && dialer.broker.replace_dead_queue {
            silences = 0;
            dialer.lost(delete_dead_queue(&bus, &link).await).await;
            continue;
        }
        let is_paused = *paused.borrow_and_update();
        if is_paused {
            bus.health().down(CONSUMER, "paused".to_owned());
        }
        let following = async {
            if is_paused {
                return measure(&bus, &link).await;
            }
            let subscribed = timeout(ANSWER_TIMEOUT, subscribe(&bus, &link, prefetch)).await;
            silences = if subscribed.is_ok() { 0 } else { silences + 1 };
            let deliveries = subscribed.map_err(|_| "its queue does not answer")??;
            tokio::try_join!(consume(&bus, deliveries, &jobs), measure(&bus, &link)).map(drop)
        };
        let ended = tokio::select! {
            ended = following => ended,
            _ = paused.changed() => Ok(()),
        };
        match ended {
            // Closing hands the unacked deliveries back to the queue.
            Ok(()) => drop(
                timeout(MEASURE_EVERY, link.connection.close(200, "paused or resumed".into()))
                    .await,
            ),
            Err(failure) => dialer.lost(failure).await,
        }
    }
}

async fn subscribe(bus: &Bus, link: &Link, prefetch: u16) -> lapin::Result<Consumer> {
    link.channel.basic_qos(prefetch, BasicQosOptions::default()).await?;
    let (queue, options) = (bus.name().into(), BasicConsumeOptions::default());
    link.channel.basic_consume(queue, "".into(), options, FieldTable::default()).await
}

/// The next connection declares it again.
async fn delete_dead_queue(bus: &Bus, link: &Link) -> Failure {
    tracing::error!(
        queue = bus.name(),
        "replacing a queue that does not answer; its messages are lost"
    );
    let deleting = link.channel.queue_delete(bus.name().into(), Default::default());
    within(3 * ANSWER_TIMEOUT, deleting).await.err().unwrap_or("its queue is being replaced".into())
}

async fn consume<S: Service>(
    bus: &Bus,
    mut deliveries: Consumer,
    jobs: &mpsc::Sender<Job<S>>,
) -> Result<(), Failure> {
    bus.health().up(CONSUMER);
    while let Some(delivery) = deliveries.next().await {
        let delivery = delivery?;
        let bodies = unpack(&delivery);
        let receipt = Receipt(Arc::new((delivery.acker.clone(), AtomicUsize::new(bodies.len()))));
        for body in bodies {
            let event = Event::parse(body).map_err(Failure::from);
            match event.and_then(|event| Ok((event.input::<S>()?, event))) {
                Ok((input, event)) => {
                    let job =
                        Job::for_message(bus, input, event, Origin::Delivery(receipt.clone()));
                    // Refused only at shutdown, when the delivery is best left unacked.
                    drop(jobs.send(job).await);
                }
                Err(failure) => {
                    setback::store_incoming(bus, body, failure).await;
                    receipt.clone().sign(bus);
                }
            }
        }
    }
    Err("the broker cancelled the consumer".into())
}

/// The events in a delivery. What is not a sound pack is one body, to be parked if need be.
fn unpack(delivery: &Delivery) -> Vec<&[u8]> {
    let is_pack =
        delivery.properties.content_type().as_ref().is_some_and(|kind| kind.as_str() == PACK);
    match is_pack.then(|| serde_json::from_slice::<Vec<&RawValue>>(&delivery.data)) {
        Some(Ok(events)) if !events.is_empty() => {
            events.into_iter().map(|event| event.get().as_bytes()).collect()
        }
        _ => vec![&delivery.data],
    }
}

/// Follows the queue's depth, which also shows when the queue or the channel is gone.
async fn measure(bus: &Bus, link: &Link) -> Result<(), Failure> {
    loop {
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        let asking = link.channel.queue_declare(bus.name().into(), passive, FieldTable::default());
        let queue = within(ANSWER_TIMEOUT, asking).await?;
        bus.0.metrics.queue_depth.store(queue.message_count(), Ordering::Relaxed);
        bus.0.metrics.consumers.store(queue.consumer_count(), Ordering::Relaxed);
        sleep(MEASURE_EVERY).await;
    }
}
