//! Sends events, and finds out which of them a queue has taken.

use std::collections::{BTreeMap, HashSet};

use futures::future::try_join_all;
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
}

/// Returns the events that are safe with the broker.
pub async fn publish<'a>(
    channel: &Channel,
    topology: &Topology,
    events: &[&'a Event],
) -> Result<Vec<&'a Event>, Failure> {
    let single =
        |event| Parcel { exchange: topology.exchange(), events: std::slice::from_ref(event) };
    if !topology.is_packed() {
        let taken = send(channel, &column(events, single)).await?;
        return Ok(events
            .iter()
            .zip(taken)
            .filter_map(|(event, taken)| taken.then_some(*event))
            .collect());
    }

    // Each pack's first event also goes out alone. If it comes back, nobody outside is listening
    // to that route, and the rest need not follow.
    let packs = pack(events);
    let mut parcels =
        column(&packs, |pack| Parcel { exchange: topology.subscribed_exchange(), events: pack });
    parcels.extend(packs.iter().map(|pack| single(&pack[0])));
    let taken = send(channel, &parcels).await?;
    let (stored, overheard) = taken.split_at(packs.len());

    let (mut safe, mut rest) = (Vec::new(), Vec::new());
    for (index, pack) in packs.iter().enumerate().filter(|(index, _)| stored[*index]) {
        safe.extend(pack);
        rest.extend(pack[1..].iter().filter(|_| overheard[index]).map(single));
    }
    send(channel, &rest).await?;
    Ok(safe)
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

/// Tells for each parcel whether the broker confirmed it and some queue took it.
async fn send(channel: &Channel, parcels: &[Parcel<'_>]) -> Result<Vec<bool>, Failure> {
    let sent = futures::stream::FuturesOrdered::from_iter(column(parcels, |parcel| {
        parcel.publish(channel)
    }));
    let confirms: Vec<_> = futures::TryStreamExt::try_collect(sent).await?;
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
    let taken = |(parcel, acked): (&Parcel, bool)| {
        acked && !returned.contains(&(parcel.exchange, parcel.events[0].id))
    };
    Ok(parcels.iter().zip(acked).map(taken).collect())
}

impl Parcel<'_> {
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
        let mandatory = BasicPublishOptions { mandatory: true, ..Default::default() };
        channel
            .basic_publish(
                self.exchange.into(),
                first.route().into(),
                mandatory,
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
