#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod blame;
mod broker;
mod bus;
#[cfg(feature = "cdc")]
mod cdc;
mod config;
mod context;
mod effects;
mod error;
mod event;
mod handler;
mod health;
mod metrics;
mod rows;
mod service;
mod spans;
mod stage;
mod store;
mod transaction;
mod work;

pub use broker::topology::Topology;
pub use bus::Bus;
pub use config::{Broker, Config, Source};
pub use context::{Context, Trace};
pub use effects::{Change, Effects};
pub use error::{Error, Failure, Outage, SubmitError};
pub use event::{MAX_EVENT_BYTES, Never, Payload};
pub use handler::Handler;
pub use health::Health;
pub use metrics::Backlog;
pub use rows::{Rows, column};
pub use service::Service;
pub use store::failed::{FailedMessage, FailureGroup, Selection};
pub use store::journal::{Entry, EntryKind};
pub use store::schema::{migrate, migrations};
pub use work::Requests;
