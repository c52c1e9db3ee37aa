use serde::Serialize;
use uuid::Uuid;

use crate::effects::Effects;

/// The state of a participant's work for one saga. With it, an action and its compensation may come
/// in either order and any number of times.
///
/// [`Action`](crate::Action) and [`OutsideAction`](crate::OutsideAction) are built on it. Implement
/// it yourself for a participant with states or tables of its own.
pub trait Compensable: Sized {
    /// What it tells the saga.
    type Answer: Serialize;

    /// The state that a compensation leaves when it overtakes its action.
    const TOMBSTONE: Self;

    /// What this state says, now and to every repeat. None while there is nothing to say yet.
    fn answer(&self, saga: Uuid) -> Option<Self::Answer>;

    /// Whether the compensation has been asked for.
    fn is_compensating(&self) -> bool;

    /// Does the action if this is the first that is heard of the saga. A repeat gets the same
    /// answer again, and an action that comes after its compensation gets nothing.
    fn act<T, C>(
        state: Option<Self>,
        effects: &mut Effects<T, C>,
        action: impl FnOnce(&mut Effects<T, C>) -> Self,
    ) -> Self {
        match state {
            None => action(effects).answered(effects),
            Some(state) if state.is_compensating() => state,
            Some(state) => state.answered(effects),
        }
    }

    /// Compensates what was done, once. If nothing was, it leaves the tombstone.
    fn compensate<T, C>(
        state: Option<Self>,
        effects: &mut Effects<T, C>,
        compensation: impl FnOnce(Self, &mut Effects<T, C>) -> Self,
    ) -> Self {
        match state {
            None => Self::TOMBSTONE,
            Some(state) if state.is_compensating() => state,
            Some(state) => compensation(state, effects),
        }
        .answered(effects)
    }

    /// Publishes the state's answer. Use it for any other move to a new state.
    fn answered<T, C>(self, effects: &mut Effects<T, C>) -> Self {
        if let Some(answer) = self.answer(effects.context.correlation_id) {
            effects.publish(answer);
        }
        self
    }
}
