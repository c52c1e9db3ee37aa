//! An in-memory world that runs real `decide` functions, with a virtual clock and no servers.
//!
//! A [`Simulator`] can be driven by a script, by a [seed](Simulator::run_randomly), or through every
//! order of events by a [`Check`]. For a declared saga, [`check`] does all of that in one call.
//!
//! A decision and its effects commit together or not at all, as they do in Postgres. Messages can be
//! delayed, reordered, duplicated and lost; a call can take effect and lose its answer; a service can
//! crash before it has published.

mod moves;
mod node;
mod outside;
mod saga;
mod script;
mod search;
mod simulator;
mod transitions;
mod view;
mod world;

pub use self::outside::Outside;
pub use self::saga::{StandIns, check};
pub use self::search::{Check, Counterexample, Report};
pub use self::simulator::Simulator;
pub use self::view::View;
pub use self::world::Move;
