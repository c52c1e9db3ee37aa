//! Turns deliveries into events, and acks a delivery when all of its events are dealt with.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Acker, Consumer};
use tokio::sync::{mpsc, watch};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::link::{Dialer, Link, bind, within};
use crate::config::Broker;
use crate::decode::{Incoming, Rejected, decode};
use crate::error::Failure;
use crate::event::Event;
use crate::health::CONSUMER;
use crate::stage::Stage;
use crate::store::database::Database;

/// Acks leave together. A quorum queue syncs its disk for them too, and would otherwise be busy
/// with the last message's ack when the next message comes.
const ACK_EVERY: Duration = Duration::from_millis(20);
const MEASURE_EVERY: Duration = Duration::from_secs(1);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// Each comes on a new connection that has just declared the queue, so the broker itself is alive.
const DEAD_AFTER_SILENCES: u32 = 2;

/// What the service wants of its queue.
#[derive(Clone, Default, PartialEq)]
pub struct Subscription {
    pub is_paused: bool,
    pub prefetch: u16,
    /// For a queue that the topology does not bind.
    pub patterns: Vec<String>,
}

/// The events of one delivery.
pub type Delivered = (Vec<Result<Event, Rejected>>, Ack);

/// A share in the ack of one delivery. One that is dropped leaves the delivery unacked.
pub struct Ack(Arc<AtomicUsize>);

impl Ack {
    pub fn share(&self) -> Self {
        self.0.fetch_add(1, Ordering::AcqRel);
        Self(self.0.clone())
    }

    pub fn done(self) {
        self.0.fetch_sub(1, Ordering::AcqRel);
    }
}

pub fn start(
    db: &Arc<Database>,
    broker: &Broker,
    transport: &Stage,
    subscription: watch::Receiver<Subscription>,
) -> mpsc::UnboundedReceiver<Delivered> {
    // The prefetch bounds it.
    let (events, delivered) = mpsc::unbounded_channel();
    let reader = Reader { db: db.clone(), events, stop: transport.stop.clone() };
    transport.spawn_graceful(reader.run(Dialer::new(db, broker, CONSUMER), subscription));
    delivered
}

struct Reader {
    db: Arc<Database>,
    events: mpsc::UnboundedSender<Delivered>,
    stop: CancellationToken,
}

impl Reader {
    async fn run(self, mut dialer: Dialer, mut subscription: watch::Receiver<Subscription>) {
        let mut silences = 0;
        while let Some(link) = self.stop.run_until_cancelled(dialer.connect()).await {
            if silences >= DEAD_AFTER_SILENCES && dialer.broker.replace_dead_queue {
                silences = 0;
                dialer.lost(self.delete_dead_queue(&link).await).await;
                continue;
            }
            let (wanted, mut unacked) = (subscription.borrow_and_update().clone(), VecDeque::new());
            let following = async {
                if wanted.is_paused {
                    self.db.health.down(CONSUMER, "paused".to_owned());
                    return self.measure(&link).await;
                }
                let subscribed =
                    timeout(ANSWER_TIMEOUT, self.subscribe(&link, &dialer.broker, &wanted)).await;
                silences = if subscribed.is_ok() { 0 } else { silences + 1 };
                let deliveries = subscribed.map_err(|_| "its queue does not answer")??;
                tokio::try_join!(
                    self.consume(deliveries, &dialer.broker, &mut unacked),
                    self.measure(&link)
                )
                .map(drop)
            };
            let ended = tokio::select! {
                ended = following => ended,
                Ok(()) = subscription.changed() => Ok(()),
                () = self.stop.cancelled() => Ok(()),
            };
            // Closing hands the unacked deliveries back to the queue.
            let closing = async {
                ack_finished(&mut unacked).await?;
                link.connection.close(200, "paused, changed or stopped".into()).await
            };
            match ended {
                Ok(()) => drop(timeout(MEASURE_EVERY, closing).await),
                Err(failure) => dialer.lost(failure).await,
            }
        }
    }

    async fn subscribe(
        &self,
        link: &Link,
        broker: &Broker,
        wanted: &Subscription,
    ) -> lapin::Result<Consumer> {
        let queue = self.db.service();
        if broker.declare && broker.topology.queues()[queue].is_empty() {
            bind(&link.channel, &broker.topology, queue, &wanted.patterns).await?;
        }
        link.channel.basic_qos(wanted.prefetch, Default::default()).await?;
        link.channel
            .basic_consume(queue.into(), "".into(), Default::default(), FieldTable::default())
            .await
    }

    /// The next connection declares it again.
    async fn delete_dead_queue(&self, link: &Link) -> Failure {
        let queue = self.db.service();
        tracing::error!(queue, "replacing a queue that does not answer; its messages are lost");
        let deleting = link.channel.queue_delete(queue.into(), Default::default());
        within(3 * ANSWER_TIMEOUT, deleting)
            .await
            .err()
            .unwrap_or("its queue is being replaced".into())
    }

    async fn consume(
        &self,
        mut deliveries: Consumer,
        broker: &Broker,
        unacked: &mut Unacked,
    ) -> Result<(), Failure> {
        self.db.health.up(CONSUMER);
        let mut acking = interval(ACK_EVERY);
        acking.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            tokio::select! {
                _ = acking.tick(), if !unacked.is_empty() => ack_finished(unacked).await?,
                delivery = deliveries.next() => {
                    let delivery = delivery.ok_or("the broker cancelled the consumer")??;
                    let (events, shares) = (decode(&incoming(&delivery), broker.decoder.as_ref()), Arc::new(AtomicUsize::new(1)));
                    if unacked.is_empty() {
                        acking.reset();
                    }
                    unacked.push_back((delivery.acker, shares.clone()));
                    // Refused only at shutdown, when the delivery is best left unacked.
                    let _ = self.events.send((events, Ack(shares)));
                }
            }
        }
    }

    /// Follows the queue's depth, which also shows when the queue or the channel is gone.
    async fn measure(&self, link: &Link) -> Result<(), Failure> {
        loop {
            let passive = QueueDeclareOptions { passive: true, ..Default::default() };
            let asking = link.channel.queue_declare(
                self.db.service().into(),
                passive,
                FieldTable::default(),
            );
            let queue = within(ANSWER_TIMEOUT, asking).await?;
            self.db.metrics.queue_depth.store(queue.message_count(), Ordering::Relaxed);
            self.db.metrics.consumers.store(queue.consumer_count(), Ordering::Relaxed);
            sleep(MEASURE_EVERY).await;
        }
    }
}

/// In order of delivery, each with its count of shares that are not done.
type Unacked = VecDeque<(Acker, Arc<AtomicUsize>)>;

/// One ack covers the finished deliveries at the front. Those behind a slow one get their own.
async fn ack_finished(unacked: &mut Unacked) -> lapin::Result<()> {
    let is_finished = |(_, shares): &(Acker, Arc<AtomicUsize>)| shares.load(Ordering::Acquire) == 0;
    let leading = unacked.iter().take_while(|delivery| is_finished(delivery)).count();
    let mut acks =
        Vec::from_iter(unacked.drain(..leading).next_back().map(|(acker, _)| (acker, true)));
    let (finished, slow): (Unacked, Unacked) = unacked.drain(..).partition(is_finished);
    *unacked = slow;
    acks.extend(finished.into_iter().map(|(acker, _)| (acker, false)));
    for (acker, multiple) in acks {
        acker.ack(BasicAckOptions { multiple }).await?;
    }
    Ok(())
}

fn incoming<'a>(delivery: &'a Delivery) -> Incoming<'a> {
    let (properties, text) = (&delivery.properties, |value: &'a Option<ShortString>| {
        value.as_ref().map(ShortString::as_str)
    });
    let headers =
        properties.headers().iter().flat_map(FieldTable::inner).filter_map(|(name, value)| {
            match value {
                AMQPValue::LongString(text) => {
                    Some((name.as_str(), str::from_utf8(text.as_bytes()).ok()?))
                }
                _ => None,
            }
        });
    Incoming {
        body: &delivery.data,
        routing_key: delivery.routing_key.as_str(),
        content_type: text(properties.content_type()),
        r#type: text(properties.kind()),
        message_id: text(properties.message_id()),
        correlation_id: text(properties.correlation_id()),
        headers: headers.collect(),
    }
}
