//! Load, audit, demos and chaos. All are clients of the HTTP APIs, and share no rule with the services.

pub mod audit;
#[cfg(feature = "chaos")]
pub mod chaos;
mod client;
pub mod demo;
pub mod ledger;
pub mod load;
pub mod story;

pub use client::{Client, eventually};
