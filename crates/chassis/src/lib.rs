//! What every process shares: settings, telemetry, its database and bus, HTTP errors, health and shutdown.

mod database;
mod faults;
pub mod http;
mod operations;
mod process;
mod settings;
mod state_table;
pub mod telemetry;
pub mod token;

pub use operations::{redact, status};
pub use process::{Chassis, terminated, topology};
pub use settings::Settings;
pub use state_table::StateTable;
