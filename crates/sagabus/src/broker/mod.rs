//! Everything that speaks AMQP.

pub mod consumer;
mod link;
mod publisher;
pub mod relay;
pub mod topology;

/// CloudEvents' content types for one event, and for a JSON array of them.
const SINGLE: &str = "application/cloudevents+json";
const PACK: &str = "application/cloudevents-batch+json";
