//! What the services agree on: values, messages, who subscribes to what, and the HTTP bodies. No I/O.

pub mod api;
mod faults;
mod messages;
mod numbers;
mod stack_file;
mod subscriptions;
mod values;

pub use faults::{Fault, FaultRecord};
pub use messages::{Charge, Line, Message, MessageType, Product, Reason, StockLevel};
pub use numbers::{DeadlineSeconds, Money, Quantity, Units};
pub use stack_file::StackFile;
pub use subscriptions::{EXCHANGE, ServiceName, Style, Subscription, subscriptions};
pub use values::{OrderId, PaymentMethod, Sku};

/// The shop sells in one currency.
pub const CURRENCY: &str = "usd";
