//! Spans, by the OpenTelemetry conventions. Without a sampled parent none is made.

use std::time::{Duration, SystemTime};

use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{KeyValue, global};
use uuid::Uuid;

use crate::context::{Context, Trace};
use crate::event::route;

/// Ends when it is dropped.
#[derive(Default)]
pub(crate) struct Span(Option<opentelemetry::Context>);

impl Span {
    fn start(
        parent: Option<&opentelemetry::Context>,
        kind: SpanKind,
        ago: Duration,
        describe: impl FnOnce() -> (String, Vec<KeyValue>),
    ) -> Self {
        Self(parent.map(|parent| {
            let (name, attributes) = describe();
            let tracer = global::tracer("sagabus");
            let builder = tracer.span_builder(name).with_kind(kind).with_attributes(attributes);
            let builder = builder.with_start_time(SystemTime::now() - ago);
            opentelemetry::Context::new().with_span(builder.start_with_context(&tracer, parent))
        }))
    }

    /// From the outbox until it is handed to the broker.
    pub fn send(name: &str, exchange: &str, context: &Context) -> Self {
        Self::messaging(SpanKind::Producer, "send", name, exchange, context)
    }

    /// From the delivery until the commit.
    pub fn process(name: &str, queue: &str, context: &Context) -> Self {
        Self::messaging(SpanKind::Consumer, "process", name, queue, context)
    }

    fn messaging(
        kind: SpanKind,
        operation: &'static str,
        name: &str,
        destination: &str,
        context: &Context,
    ) -> Self {
        Self::start(context.trace.resume().as_ref(), kind, Duration::ZERO, || {
            let attributes = vec![
                KeyValue::new("messaging.system", "rabbitmq"),
                KeyValue::new("messaging.operation.type", operation),
                KeyValue::new("messaging.operation.name", operation),
                KeyValue::new("messaging.destination.name", destination.to_owned()),
                KeyValue::new("messaging.destination.template", name.to_owned()),
                KeyValue::new("messaging.rabbitmq.destination.routing_key", route(name, context)),
                conversation(context),
            ];
            (format!("{operation} {name}"), attributes)
        })
    }

    /// A request, a timer or a call.
    pub fn internal(name: &str, context: &Context) -> Self {
        let parent = context.trace.resume();
        Self::start(parent.as_ref(), SpanKind::Internal, Duration::ZERO, || {
            (name.to_owned(), vec![conversation(context)])
        })
    }

    /// One input's view of the transaction that its batch shared, and that has just ended.
    pub fn transaction(&self, database: &str, inputs: usize, took: Duration) -> Self {
        Self::start(self.0.as_ref(), SpanKind::Client, took, || {
            let attributes = vec![
                KeyValue::new("db.system.name", "postgresql"),
                KeyValue::new("db.namespace", database.to_owned()),
                KeyValue::new("db.operation.name", "transaction"),
                KeyValue::new("sagabus.batch.size", inputs as i64),
            ];
            (format!("transaction {database}"), attributes)
        })
    }

    pub fn of_message(self, id: Uuid) -> Self {
        self.set("messaging.message.id", id);
        self
    }

    pub fn set(&self, key: &'static str, value: impl ToString) {
        if let Some(span) = &self.0 {
            span.span().set_attribute(KeyValue::new(key, value.to_string()));
        }
    }

    pub fn fail(&self, error: &str) {
        if let Some(span) = &self.0 {
            // The conventions' value for an error that has no fixed name.
            span.span().set_attribute(KeyValue::new("error.type", "_OTHER"));
            span.span().set_status(Status::error(error.to_owned()));
        }
    }

    /// The context for this span's children.
    pub fn trace(&self) -> Trace {
        self.0.as_ref().map(Trace::of).unwrap_or_default()
    }

    pub fn scope(&self) -> opentelemetry::Context {
        self.0.clone().unwrap_or_default()
    }
}

fn conversation(context: &Context) -> KeyValue {
    KeyValue::new("messaging.message.conversation_id", context.correlation_id.to_string())
}
