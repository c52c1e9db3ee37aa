#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

// Each group uses only those above it.

// Plain data, with no I/O.
mod clock;
mod config;
mod context;
mod decode;
mod effects;
mod error;
mod event;
mod health;
mod message;
mod metrics;
mod redact;
mod retry;
mod rows;
mod spans;
mod stage;
mod topology;

// Postgres.
mod store;

// RabbitMQ, and what users implement.
mod broker;
mod handler;
mod service;

// The write path.
mod runtime;

// What users hold.
mod bus;
mod inspect;

// State machines, declared sagas and their participants.
mod saga;

#[cfg(feature = "admin")]
pub mod admin;
pub mod sim;

pub use bus::Bus;
pub use config::{Broker, CallLimit, Config, Source};
pub use context::{Context, Trace};
pub use decode::Incoming;
pub use effects::{Change, Effects};
pub use error::{Error, Failure, Outage, Permanent, SubmitError};
pub use event::MAX_EVENT_BYTES;
pub use handler::Handler;
pub use health::Health;
pub use message::{MessageTypes, Never, Payload, RawMessage};
pub use metrics::Backlog;
pub use retry::RetryPolicy;
pub use rows::{Rows, column};
pub use runtime::requests::Requests;
pub use saga::action::{Action, OutsideAction, Refusal};
pub use saga::command::Command;
pub use saga::compensable::Compensable;
pub use saga::definition::{Outcome, Saga};
pub use saga::machine::{Input, Machine};
pub use saga::progress::{Progress, Status, StepStatus};
pub use saga::step::Step;
pub use service::{Failed, Service};
pub use store::batch::Batch;
pub use store::failed::{FailureGroup, Selection};
pub use store::journal::{Entry, EntryKind};
pub use store::sagas::{SagaFilter, SagaRecord};
pub use store::schema::{migrate, migrations};
pub use store::table::{Columns, Key, Table};
pub use store::tasks::{Task, TaskKind};
pub use topology::Topology;
