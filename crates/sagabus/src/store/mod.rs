//! The bus's tables, and all of its SQL.

pub mod failed;
pub mod inbox;
pub mod journal;
pub mod outbox;
pub mod promises;
pub mod schema;
pub mod writes;
