//! What every process shares: settings, telemetry, its database and bus, HTTP errors, health and shutdown.

mod database;
mod faults;
pub mod http;
mod operations;
mod password_file;
mod process;
mod server;
mod settings;
pub mod telemetry;
pub mod token;

pub use process::{Chassis, topology};
pub use server::terminated;
pub use settings::Settings;
