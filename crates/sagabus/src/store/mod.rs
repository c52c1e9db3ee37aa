//! The bus's tables, and all of its SQL.

pub mod batch;
pub mod database;
pub mod failed;
pub mod journal;
pub mod outbox;
#[cfg(feature = "cdc")]
pub mod replication;
pub mod sagas;
pub mod schema;
pub mod session;
pub mod statement;
pub mod table;
pub mod tasks;
pub mod writes;
