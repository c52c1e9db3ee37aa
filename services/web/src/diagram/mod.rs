//! An order's history as a sequence diagram.

mod captions;
pub mod mermaid;
mod standing;
mod storyboard;
pub mod svg;

use contracts::ServiceName::{self, Inventory, Orchestrator, Order, Payment, Provider};
use contracts::api::History;

pub use self::standing::{Badge, Standing, Tone};
pub use self::storyboard::{Frame, Kind, Storyboard};

/// The services that take part, from left to right.
fn lanes(history: &History) -> Vec<ServiceName> {
    let is_orchestrated = history.orchestrator.is_some()
        || history.items.iter().any(|sent| sent.sent_by == Orchestrator);
    let orchestrator = is_orchestrated.then_some(Orchestrator);
    [Order].into_iter().chain(orchestrator).chain([Inventory, Payment, Provider]).collect()
}
