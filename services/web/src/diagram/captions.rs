//! What each step means, for someone who is new to sagas.

use contracts::api::{Note, NoteKind};
use contracts::{MessageType, ServiceName};

pub const ON_ITS_WAY: &str = "Nobody has handled this message yet. It waits in an outbox or a queue; \
     if the broker has lost it, the order's deadline and repeats make up for it.";
pub const REPEAT: &str = "Until it is settled, the order repeats its outcome, and everyone answers again. \
                          A repeat changes nothing, and makes up for any message that was lost.";

#[rustfmt::skip]
pub fn of_message(message: MessageType, to: ServiceName) -> &'static str {
    use MessageType::*;
    use ServiceName::*;

    match (message, to) {
        (OrderPlaced, Inventory) => "Inventory hears of the new order, and tries to reserve all of its lines.",
        (OrderPlaced, Payment) => "Payment learns what to charge. It charges only once the stock is reserved.",
        (OrderPlaced, _) => "The orchestrator hears of the new order, and starts its saga.",
        (ReserveStock, _) => "The orchestrator tells inventory to reserve all of the lines, or none.",
        (StockReserved, Payment) => "The stock is held, so payment may charge the card.",
        (StockReserved, _) => "Inventory reports that the stock is held.",
        (StockRefused, _) => "There is not enough stock. Nothing is held, and the order cannot go on.",
        (ChargePayment, _) => "The orchestrator tells payment to charge the card.",
        (PaymentSucceeded, Order) => "The card is charged. The order confirms itself, unless it is cancelled already.",
        (PaymentSucceeded, _) => "Payment reports that the card is charged.",
        (PaymentDeclined, _) => "The card is declined. The order cannot go on, and what was done must be undone.",
        (ConfirmOrder, _) => "Stock and money are in hand, so the orchestrator asks the order to confirm.",
        (CancelOrder, _) => "A step was refused, so the orchestrator asks the order to cancel.",
        (OrderConfirmed, Inventory) => "The order is confirmed, for good. Inventory turns the reservation into a sale.",
        (OrderConfirmed, _) => "The order is confirmed, for good. Only now may the stock be sold.",
        (CommitStock, _) => "The orchestrator tells inventory to turn the reservation into a sale.",
        (StockCommitted, _) => "The stock is sold. The order is settled.",
        (OrderCancelled, Inventory) => "The order is cancelled. Nothing rolls back across services, so inventory compensates: it puts back what it holds.",
        (OrderCancelled, Payment) => "The order is cancelled. Payment compensates: it voids or refunds whatever it took.",
        (OrderCancelled, _) => "The order is cancelled, so the orchestrator starts both compensations.",
        (ReleaseStock, _) => "Inventory is told to put back what it holds, and to refuse a reservation that comes late.",
        (ReversePayment, _) => "Payment is told to void or refund what it took, and to refuse a charge that comes late.",
        (StockReleased, _) => "Inventory confirms that the order holds no stock, and never will.",
        (PaymentReversed, _) => "Payment confirms that the order holds no money, and never will.",
        (ReversalFailed, _) => "The provider refused the refund. The order now waits for an operator.",
        (ProductsChanged | StockChanged, _) => "The catalogue is brought up to date.",
    }
}

#[rustfmt::skip]
pub fn of_note(note: &Note) -> String {
    use NoteKind::*;

    let caption = match (note.kind, note.r#type.as_str()) {
        (ProviderCall, "OpenIntent") => "Payment opens an intent at the provider, and stores its id. No money moves yet.",
        (ProviderCall, "ConfirmIntent") => "Payment confirms the stored intent, which can be charged only once.",
        (ProviderCall, "ReverseIntent") => "Payment asks the provider to cancel the intent, or to refund it if the money has moved.",
        (ProviderCall, _) => "Payment calls the provider.",
        (Timer, "Deadline") => "The deadline comes. An order that is still pending is cancelled.",
        (Timer, _) => "The order is not settled yet, so it says its outcome again.",
        (Duplicate, _) => "The same message came twice. The inbox knew its id, and dropped it.",
        (Retry, _) => "This attempt failed, and will be made again after a pause.",
        (Parked, _) => "This cannot be finished without an operator, and waits among the failed messages.",
    };
    note.error.as_ref().map_or(caption.to_owned(), |error| format!("{caption} Cause: {error}"))
}
