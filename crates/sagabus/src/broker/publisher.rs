//! Sends events, and finds out which of them a queue has taken.

use std::collections::{BTreeMap, HashSet};

use futures::TryStreamExt;
use futures::future::try_join_all;
use futures::stream::FuturesOrdered;
use lapin::options::BasicPublishOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel};

use super::{PACK, SINGLE};
use crate::event::Event;
use crate::{Failure, MAX_EVENT_BYTES, Topology, column};

const MAX_PACK: usize = 200;

/// One AMQP message: events of one route, for one exchange.
struct Parcel<'a> {
    exchange: &'a str,
    events: &'a [&'a Event],
    /// Whether the broker is to return it if no queue takes it.
    mandatory: bool,
}

/// What the broker did with a parcel.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Taken,
    /// No queue is bound to its route.
    Returned,
    /// A queue is bound, and is full or down.
    Refused,
}

/// Returns the events that are safe with the broker.
pub async fn publish<'a>(
    channel: &Channel,
    topology: &Topology,
    events: &[&'a Event],
) -> Result<Vec<&'a Event>, Failure> {
    if !topology.is_packed() {
        return send_singly(channel, topology, events).await;
    }

    // Each pack's first event also goes out alone. If it comes back, nobody outside is listening
    // to that route, and the rest need not follow.
    let packs = pack(events);
    let mut parcels = column(&packs, |pack| Parcel {
        exchange: topology.subscribed_exchange(),
        events: pack,
        mandatory: true,
    });
    parcels.extend(column(&packs, |pack| Parcel {
        mandatory: pack.len() > 1,
        ..Parcel::single(topology, &pack[0])
    }));
    let fates = send(channel, &parcels).await?;
    let (inside, outside) = fates.split_at(packs.len());

    let (mut safe, mut rest) = (Vec::new(), Vec::new());
    for (pack, fates) in packs.iter().zip(inside.iter().zip(outside)) {
        match fates {
            (Fate::Taken, Fate::Returned) => safe.extend(pack),
            (Fate::Taken, first) => {
                safe.extend((*first == Fate::Taken).then_some(pack[0]));
                rest.extend(&pack[1..]);
            }
            _ => {}
        }
    }
    safe.extend(send_singly(channel, topology, &rest).await?);
    Ok(safe)
}

async fn send_singly<'a>(
    channel: &Channel,
    topology: &Topology,
    events: &[&'a Event],
) -> Result<Vec<&'a Event>, Failure> {
    let fates = send(channel, &column(events, |event| Parcel::single(topology, event))).await?;
    let taken = events.iter().zip(fates).filter(|(_, fate)| *fate == Fate::Taken);
    Ok(taken.map(|(event, _)| *event).collect())
}

fn pack<'a>(events: &[&'a Event]) -> Vec<Vec<&'a Event>> {
    let mut full = Vec::new();
    let mut open: BTreeMap<_, (usize, Vec<&Event>)> = BTreeMap::new();
    for &event in events {
        let (bytes, pack) = open.entry((&event.name, &event.context.label)).or_default();
        if pack.len() == MAX_PACK || *bytes + event.body.len() > MAX_EVENT_BYTES {
            full.push(std::mem::take(pack));
            *bytes = 0;
        }
        *bytes += event.body.len();
        pack.push(event);
    }
    full.extend(open.into_values().map(|(_, pack)| pack));
    full
}

async fn send(channel: &Channel, parcels: &[Parcel<'_>]) -> Result<Vec<Fate>, Failure> {
    let sent = FuturesOrdered::from_iter(column(parcels, |parcel| parcel.publish(channel)));
    let confirms: Vec<_> = sent.try_collect().await?;
    let confirms = try_join_all(confirms).await?;
    let acked = column(&confirms, |confirm| confirm.is_ack());

    // A returned message is acked too, and lapin may attach it to another message's confirm.
    let mut returns: Vec<_> =
        confirms.into_iter().filter_map(|confirm| confirm.take_message()).collect();
    returns.extend(channel.wait_for_confirms().await?);
    let returned: HashSet<_> = returns
        .iter()
        .filter_map(|message| {
            Some((
                message.exchange.as_str(),
                message.properties.message_id().as_ref()?.as_str().parse().ok()?,
            ))
        })
        .collect();
    let fate = |(parcel, acked): (&Parcel, bool)| match acked {
        true if returned.contains(&(parcel.exchange, parcel.events[0].id)) => Fate::Returned,
        true => Fate::Taken,
        false => Fate::Refused,
    };
    Ok(parcels.iter().zip(acked).map(fate).collect())
}

impl<'a> Parcel<'a> {
    fn single(topology: &'a Topology, event: &'a &'a Event) -> Self {
        Self { exchange: topology.exchange(), events: std::slice::from_ref(event), mandatory: true }
    }

    async fn publish(&self, channel: &Channel) -> lapin::Result<lapin::PublisherConfirm> {
        let first = self.events[0];
        let persistent = BasicProperties::default().with_delivery_mode(2);
        let properties = persistent
            .with_message_id(first.id.to_string().into())
            .with_type(first.name.as_str().into());
        let (properties, body) = match self.events {
            [event] => (describe(event, properties), event.body.clone()),
            events => {
                let bodies = column(events, |event| event.body.as_str());
                (properties.with_content_type(PACK.into()), format!("[{}]", bodies.join(",")))
            }
        };
        let options = BasicPublishOptions { mandatory: self.mandatory, ..Default::default() };
        channel
            .basic_publish(
                self.exchange.into(),
                first.route().into(),
                options,
                body.as_bytes(),
                properties,
            )
            .await
    }
}

/// Repeats the envelope's context where AMQP clients and their instrumentation look for it.
fn describe(event: &Event, properties: BasicProperties) -> BasicProperties {
    let mut headers = FieldTable::default();
    if let Some(parent) = &event.context.trace.parent {
        headers.insert("traceparent".into(), AMQPValue::LongString(parent.as_str().into()));
    }
    let correlation_id = event.context.correlation_id.to_string();
    properties
        .with_content_type(SINGLE.into())
        .with_correlation_id(correlation_id.into())
        .with_headers(headers)
}
