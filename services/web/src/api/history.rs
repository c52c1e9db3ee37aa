//! An order's history, composed from each service's journal.

use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use chassis::http::{Path, Problem, Query};
use contracts::api::{Handled, History, Missing, Note, NoteKind, Order, Sent};
use contracts::{OrderId, ServiceName};
use futures::future::join_all;
use sagabus::admin::SagaDetail;
use sagabus::{Entry, EntryKind};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::parameters::OfOrder;
use crate::diagram::{Storyboard, mermaid, svg};
use crate::{Shared, Site};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Options {
    #[param(inline)]
    format: Option<Format>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Json,
    Mermaid,
    Svg,
}

/// Read every message of an order
#[utoipa::path(
    get, path = "/api/orders/{id}/history", operation_id = "read_history", tag = "orders",
    params(OfOrder, Options),
    responses(
        (status = 200, description = "As data, or as a sequence diagram",
            content((History = "application/json"), (String = "text/plain"), (String = "image/svg+xml"))),
        (status = 404, description = "No such order"),
    ),
)]
pub async fn show(
    site: Shared,
    Path(id): Path<OrderId>,
    Query(options): Query<Options>,
) -> Result<Response, Problem> {
    let history = compose(&site, id).await?;
    Ok(match options.format {
        Some(Format::Mermaid) => mermaid::sequence_diagram(&history).into_response(),
        Some(Format::Svg) => {
            let file = svg::file(&Storyboard::of(&history));
            ([(CONTENT_TYPE, "image/svg+xml")], file).into_response()
        }
        Some(Format::Json) | None => Json(history).into_response(),
    })
}

pub async fn compose(site: &Site, order_id: OrderId) -> Result<History, Problem> {
    let (journal, saga) =
        (format!("/sagabus/api/sagas/{order_id}"), format!("/internal/sagas/{order_id}"));
    let journals = site
        .participants()
        .map(async |service| (service.service, service.get::<SagaDetail>(&journal).await));
    let (journals, orchestrator) = tokio::join!(join_all(journals), site.orchestrator.get(&saga));

    let (mut entries, mut missing) = (Vec::new(), Vec::new());
    for (service, journal) in journals {
        match journal {
            Ok(saga) => entries.extend(saga.history.into_iter().map(|entry| (service, entry))),
            Err(problem) => missing
                .push(Missing { service, cause: problem.detail.split(';').take(1).collect() }),
        }
    }
    if entries.is_empty() {
        // Either there is no such order, or its journal has expired.
        site.order.get::<Order>(&format!("/api/orders/{order_id}")).await?;
    }
    entries.sort_by_key(|(_, entry)| entry.at);
    let items = entries.iter().filter(|(_, entry)| entry.kind == EntryKind::Sent);
    Ok(History {
        order_id,
        items: items.map(|(sender, entry)| sent(*sender, entry, &entries)).collect(),
        next: None,
        notes: entries.iter().filter_map(|(service, entry)| note(*service, entry)).collect(),
        orchestrator: orchestrator.unwrap_or_default(),
        missing,
    })
}

fn sent(sender: ServiceName, entry: &Entry, entries: &[(ServiceName, Entry)]) -> Sent {
    let handled = entries.iter().filter(|(_, other)| {
        other.kind == EntryKind::Handled && other.message_id == entry.message_id
    });
    let data = entry
        .detail
        .as_deref()
        .and_then(|data| serde_json::from_str(data).ok())
        .unwrap_or_default();
    Sent {
        id: entry.message_id,
        r#type: entry.r#type.clone(),
        causation_id: entry.causation_id,
        sent_by: sender,
        sent_at: entry.at,
        handled: handled.map(|(by, other)| Handled { by: *by, at: other.at }).collect(),
        data,
    }
}

fn note(service: ServiceName, entry: &Entry) -> Option<Note> {
    let kind = match entry.kind {
        EntryKind::Sent | EntryKind::Handled => return None,
        EntryKind::Call => NoteKind::ProviderCall,
        EntryKind::Timer => NoteKind::Timer,
        EntryKind::Duplicate => NoteKind::Duplicate,
        EntryKind::Retry => NoteKind::Retry,
        EntryKind::DeadLettered => NoteKind::Parked,
    };
    Some(Note {
        kind,
        service,
        at: entry.at,
        id: entry.message_id,
        r#type: entry.r#type.clone(),
        error: entry.detail.clone(),
    })
}
