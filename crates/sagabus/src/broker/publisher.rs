//! Sends events, and finds out which of them a queue has taken.

use std::collections::{BTreeMap, HashSet};

use futures::TryStreamExt;
use futures::stream::FuturesOrdered;
use lapin::options::BasicPublishOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, PublisherConfirm};
use uuid::Uuid;

use crate::event::{self, Event, MAX_EVENT_BYTES};
use crate::rows::column;
use crate::topology::Topology;

/// CloudEvents' content types for one event, and for a JSON array of them.
const SINGLE: &str = "application/cloudevents+json";
const PACK: &str = "application/cloudevents-batch+json";
const MAX_PACK: usize = 200;

/// One AMQP message that awaits its confirm.
pub struct Published {
    events: Vec<Uuid>,
    confirm: PublisherConfirm,
}

/// The events that no queue took.
#[derive(Default)]
pub struct Untaken {
    /// No queue is bound to their route.
    pub returned: HashSet<Uuid>,
    /// A queue is bound, and is full or down.
    pub refused: HashSet<Uuid>,
}

/// Sends events to the topology's own queues.
pub async fn publish(
    channel: &Channel,
    topology: &Topology,
    events: &[&Event],
) -> lapin::Result<Vec<Published>> {
    let messages = if topology.is_packed() { pack(events) } else { singly(events) };
    send(channel, topology.subscribed_exchange(), messages).await
}

/// Sends events of a packed topology to whoever else listens, and returns those that were refused.
pub async fn publish_outside(
    channel: &Channel,
    topology: &Topology,
    events: &[&Event],
) -> lapin::Result<HashSet<Uuid>> {
    let send_singly = async |events: Vec<&Event>| {
        confirms(channel, send(channel, topology.exchange(), singly(&events)).await?).await
    };
    let routes = by_route(events);
    // If a route's first event comes back, nobody is listening, and the rest need not follow.
    let first = send_singly(column(&routes, |events| events[0])).await?;
    let heard = routes.iter().filter(|events| !first.returned.contains(&events[0].id));
    let rest = send_singly(heard.flat_map(|events| events[1..].iter().copied()).collect()).await?;
    Ok(&first.refused | &rest.refused)
}

/// Waits for the confirms of all that is in flight on the channel, which must be these.
pub async fn confirms(channel: &Channel, published: Vec<Published>) -> lapin::Result<Untaken> {
    let (mut untaken, mut returns, mut acked) = (Untaken::default(), Vec::new(), Vec::new());
    for Published { events, confirm } in published {
        let confirm = confirm.await?;
        if confirm.is_ack() {
            acked.push(events)
        } else {
            untaken.refused.extend(events)
        }
        returns.extend(confirm.take_message());
    }
    // A returned message is acked too, and lapin may attach it to another message's confirm.
    returns.extend(channel.wait_for_confirms().await?);
    let ids = returns
        .iter()
        .filter_map(|message| message.properties.message_id().as_ref()?.as_str().parse().ok());
    let returned: HashSet<Uuid> = ids.collect();
    untaken
        .returned
        .extend(acked.into_iter().filter(|events| returned.contains(&events[0])).flatten());
    Ok(untaken)
}

fn singly<'a>(events: &[&'a Event]) -> Vec<Vec<&'a Event>> {
    column(events, |event| vec![*event])
}

fn by_route<'a>(events: &[&'a Event]) -> Vec<Vec<&'a Event>> {
    let mut routes = BTreeMap::<_, Vec<_>>::new();
    events.iter().for_each(|event| {
        routes.entry((&event.name, &event.context.label)).or_default().push(*event)
    });
    routes.into_values().collect()
}

fn pack<'a>(events: &[&'a Event]) -> Vec<Vec<&'a Event>> {
    let split = |route: Vec<&'a Event>| {
        let largest = route.iter().map(|event| event.body.len()).max().unwrap_or(1);
        route
            .chunks((MAX_EVENT_BYTES / largest).clamp(1, MAX_PACK))
            .map(Vec::from)
            .collect::<Vec<_>>()
    };
    by_route(events).into_iter().flat_map(split).collect()
}

async fn send(
    channel: &Channel,
    exchange: &str,
    messages: Vec<Vec<&Event>>,
) -> lapin::Result<Vec<Published>> {
    FuturesOrdered::from_iter(column(&messages, |events| send_one(channel, exchange, events)))
        .try_collect()
        .await
}

async fn send_one(
    channel: &Channel,
    exchange: &str,
    events: &[&Event],
) -> lapin::Result<Published> {
    let first = events[0];
    let persistent = BasicProperties::default().with_delivery_mode(2);
    let properties = persistent
        .with_message_id(first.id.to_string().into())
        .with_type(first.name.as_str().into());
    let pack;
    let (properties, body) = match events {
        [event] => (describe(event, properties), &event.body),
        _ => {
            pack = event::join(events.iter().copied());
            (properties.with_content_type(PACK.into()), &pack)
        }
    };
    let options = BasicPublishOptions { mandatory: true, ..Default::default() };
    let confirm = channel.basic_publish(
        exchange.into(),
        first.route().into(),
        options,
        body.as_bytes(),
        properties,
    );
    Ok(Published { confirm: confirm.await?, events: column(events, |event| event.id) })
}

/// Repeats the envelope's context where AMQP clients and their instrumentation look for it.
fn describe(event: &Event, properties: BasicProperties) -> BasicProperties {
    let properties = properties.with_content_type(SINGLE.into());
    let properties =
        properties.with_correlation_id(event.context.correlation_id.to_string().into());
    let Some(parent) = &event.context.trace.parent else { return properties };
    let mut headers = FieldTable::default();
    headers.insert("traceparent".into(), AMQPValue::LongString(parent.as_str().into()));
    properties.with_headers(headers)
}
