//! Black-box tests, on real Postgres, RabbitMQ and Jaeger servers.

mod bus;
mod checkout;
mod harness;
mod provider;
mod website;
