//! Black-box tests, on real Postgres, RabbitMQ and Jaeger servers.

mod audit;
mod bus;
mod checkout;
mod commands;
mod failed_messages;
mod formats;
mod harness;
mod history;
mod outages;
mod provider;
mod replicas;
mod requests;
mod telemetry;
mod traces;
mod up;
mod website;
