//! Postgres, RabbitMQ and Jaeger as child processes, for `sagashop up` and for tests.
//!
//! [`Tools`] installs the servers, [`Process`] keeps each one running, and [`Proxy`] breaks the network
//! between a server and its clients. [`Shop`] runs our own services on them. Everything listens on loopback, and nothing outlives this process.

mod background;
mod files;
mod http;
mod jaeger;
mod ports;
mod postgres;
mod process;
mod proxy;
mod rabbitmq;
mod servers;
mod shop;
mod tools;

pub use http::install_tls_provider;
pub use jaeger::Jaeger;
pub use nix::sys::signal::Signal;
pub use ports::free_port;
pub use postgres::{Postgres, WalLevel};
pub use process::{Launch, Process};
pub use proxy::{Mode, Proxy};
pub use rabbitmq::RabbitMq;
pub use servers::{Servers, Wiring};
pub use shop::{Plan, Shop};
pub use tools::Tools;
