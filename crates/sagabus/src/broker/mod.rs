//! From the outbox to RabbitMQ, and from RabbitMQ to the runtime.

#[cfg(feature = "cdc")]
pub mod cdc;
pub mod consumer;
mod link;
mod publisher;
pub mod relay;
pub mod sweep;
