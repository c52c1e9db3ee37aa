//! The bus's tables, and all of its SQL.

pub mod failed;
pub mod inbox;
pub mod journal;
pub mod outbox;
pub mod promises;
#[cfg(feature = "cdc")]
pub mod replication;
pub mod schema;
pub mod session;
pub mod statement;
pub mod writes;
