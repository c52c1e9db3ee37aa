use std::collections::BTreeMap;

use opentelemetry::global;
use opentelemetry::propagation::{Extractor, Injector};
use opentelemetry::trace::{TraceContextExt, TraceId};
use uuid::Uuid;

/// What an input passes on to everything that it causes.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// Ties together the messages, timers, calls and history of one saga.
    pub correlation_id: Uuid,
    /// The message that is being handled, if any.
    pub causation_id: Option<Uuid>,
    /// The last part of the routing key, `<type>.<label>`. When empty, the key is just `<type>`.
    pub label: String,
    /// The span under which the work is traced.
    pub trace: Trace,
    /// Your own values, such as a tenant. They travel with every message, timer and call that follows.
    pub headers: BTreeMap<String, String>,
    /// Which try this is, from 1. It is 0 outside the handling of an input.
    pub attempt: u32,
}

impl Context {
    /// Starts or joins a saga, under the current OpenTelemetry span.
    pub fn new(correlation_id: Uuid) -> Self {
        let trace = opentelemetry::Context::map_current(Trace::of);
        Self { correlation_id, trace, ..Self::default() }
    }

    /// Sets the label.
    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Adds a header.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }
}

/// A W3C trace context, read and written by the global propagator. Empty when not sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Trace {
    /// The `traceparent` header.
    pub parent: Option<String>,
    /// The `tracestate` header.
    pub state: Option<String>,
}

impl Trace {
    /// The context of this span, if it is sampled.
    pub fn of(span: &opentelemetry::Context) -> Self {
        let mut trace = Self::default();
        if span.span().span_context().is_sampled() {
            global::get_text_map_propagator(|format| format.inject_context(span, &mut trace));
        }
        trace
    }

    /// The span to continue from, if there is one and it is sampled.
    pub fn resume(&self) -> Option<opentelemetry::Context> {
        self.parent.as_ref()?;
        let root = opentelemetry::Context::new();
        let span =
            global::get_text_map_propagator(|format| format.extract_with_context(&root, self));
        let sampled = span.span().span_context().is_sampled();
        sampled.then_some(span)
    }

    /// The trace's id.
    pub fn id(&self) -> Option<TraceId> {
        self.resume().map(|span| span.span().span_context().trace_id())
    }
}

impl Injector for Trace {
    fn set(&mut self, header: &str, value: String) {
        match header {
            "traceparent" => self.parent = Some(value),
            "tracestate" if !value.is_empty() => self.state = Some(value),
            _ => {}
        }
    }
}

impl Extractor for Trace {
    fn get(&self, header: &str) -> Option<&str> {
        match header {
            "traceparent" => self.parent.as_deref(),
            "tracestate" => self.state.as_deref(),
            _ => None,
        }
    }

    fn keys(&self) -> Vec<&str> {
        vec!["traceparent", "tracestate"]
    }
}
