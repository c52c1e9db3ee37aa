//! Turns OpenTelemetry's spans into Jaeger's.

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{self as otlp, ResourceSpans};

use super::model::{Batch, Log, Reference, Relation, Service, Span, Tag, TagType, Time};

pub fn batch(source: ResourceSpans) -> Batch {
    let mut tags = tags(source.resource.unwrap_or_default().attributes);
    let name = tags.extract_if(.., |tag| tag.key == "service.name").next();
    let name = name.map_or_else(|| "unknown_service".into(), |tag| tag.text);
    let spans = source.scope_spans.into_iter().flat_map(|scope| scope.spans).map(span).collect();
    Batch { spans, service: Some(Service { name, tags }) }
}

fn span(source: otlp::Span) -> Span {
    let kind = kind(source.kind());
    let mut tags = tags(source.attributes);
    tags.extend(kind.map(|kind| text("span.kind", kind)));
    if let Some(status) = source.status.filter(|status| status.code() == StatusCode::Error) {
        tags.push(tag("error".into(), Value::BoolValue(true)));
        tags.push(text("otel.status_code", "ERROR"));
        tags.push(text("otel.status_description", status.message));
    }

    let reference = |trace_id, span_id, relation: Relation| Reference {
        trace_id,
        span_id,
        relation: relation.into(),
    };
    let parent = Some(source.parent_span_id).filter(|id| !id.is_empty());
    let parent = parent.map(|id| reference(source.trace_id.clone(), id, Relation::ChildOf));
    let links = source
        .links
        .into_iter()
        .map(|link| reference(link.trace_id, link.span_id, Relation::FollowsFrom));

    Span {
        references: parent.into_iter().chain(links).collect(),
        trace_id: source.trace_id,
        span_id: source.span_id,
        name: source.name,
        start: Some(time(source.start_time_unix_nano)),
        duration: Some(time(source.end_time_unix_nano.saturating_sub(source.start_time_unix_nano))),
        tags,
        logs: source.events.into_iter().map(log).collect(),
    }
}

fn kind(kind: SpanKind) -> Option<&'static str> {
    match kind {
        SpanKind::Unspecified => None,
        SpanKind::Internal => Some("internal"),
        SpanKind::Server => Some("server"),
        SpanKind::Client => Some("client"),
        SpanKind::Producer => Some("producer"),
        SpanKind::Consumer => Some("consumer"),
    }
}

fn log(event: Event) -> Log {
    let mut fields = vec![text("event", event.name)];
    fields.extend(tags(event.attributes));
    Log { time: Some(time(event.time_unix_nano)), fields }
}

fn time(nanos: u64) -> Time {
    Time { seconds: nanos / 1_000_000_000, nanos: nanos % 1_000_000_000 }
}

fn tags(attributes: Vec<KeyValue>) -> Vec<Tag> {
    attributes
        .into_iter()
        .filter_map(|attribute| Some(tag(attribute.key, attribute.value?.value?)))
        .collect()
}

fn tag(key: String, value: Value) -> Tag {
    let blank = Tag { key, ..Tag::default() };
    match value {
        Value::BoolValue(flag) => Tag { holds: TagType::Flag.into(), flag, ..blank },
        Value::IntValue(integer) => Tag { holds: TagType::Integer.into(), integer, ..blank },
        Value::DoubleValue(float) => Tag { holds: TagType::Float.into(), float, ..blank },
        other => Tag { text: display(other), ..blank },
    }
}

fn text(key: &str, text: impl Into<String>) -> Tag {
    Tag { key: key.into(), text: text.into(), ..Tag::default() }
}

/// Jaeger has no lists, so they become text.
fn display(value: Value) -> String {
    match value {
        Value::StringValue(text) => text,
        Value::BoolValue(flag) => flag.to_string(),
        Value::IntValue(integer) => integer.to_string(),
        Value::DoubleValue(float) => float.to_string(),
        Value::ArrayValue(list) => {
            let items: Vec<_> = list
                .values
                .into_iter()
                .filter_map(|AnyValue { value }| value)
                .map(display)
                .collect();
            format!("[{}]", items.join(", "))
        }
        other => format!("{other:?}"),
    }
}
