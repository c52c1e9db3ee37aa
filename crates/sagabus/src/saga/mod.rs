//! State machines that the bus stores; and on those, declared sagas and their participants.

pub mod action;
pub mod command;
pub mod compensable;
mod coordinator;
pub mod definition;
pub mod hosted;
pub mod machine;
pub mod participant;
pub mod progress;
pub mod step;
#[cfg(test)]
mod tests;
