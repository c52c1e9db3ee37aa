//! Keeps a page current with server-sent events.
//!
//! Each event is the HTML of one element, which replaces the element of the same id. Feeds poll the
//! services, so an order that nobody watches costs nothing, and any replica of web can serve any feed.

use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use maud::Markup;

use crate::Site;

pub struct Look {
    /// Each is one element with an id. Only those that have changed are sent.
    pub parts: Vec<Markup>,
    /// None once nothing more can change.
    pub again_in: Option<Duration>,
}

pub fn feed<F>(site: &Site, look: impl FnMut() -> F + Send + 'static) -> Response
where
    F: Future<Output = Look> + Send,
{
    let start = (look, Vec::new(), Some(Duration::ZERO));
    let changes = stream::unfold(start, |(mut look, shown, pause)| async move {
        tokio::time::sleep(pause?).await;
        let Look { parts, again_in } = look().await;
        let parts: Vec<_> = parts.into_iter().map(Markup::into_string).collect();
        let changed = parts.iter().filter(|part| !shown.contains(*part));
        let mut events: Vec<_> =
            changed.map(|part| Event::default().data(part.replace('\r', ""))).collect();
        events.extend(again_in.is_none().then(|| Event::default().event("end").data("end")));
        Some((stream::iter(events), (look, parts, again_in)))
    });
    let events = changes.flatten().take_until(site.chassis.stopping.clone().cancelled_owned());
    Sse::new(events.map(anyhow::Ok)).keep_alive(KeepAlive::default()).into_response()
}
