use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::node::Erased;
use crate::rows::Rows;
use crate::store::sagas::Instance;

/// The state of every service, and of the outside, at one moment.
pub struct View<'a, W> {
    pub(super) outside: &'a Erased,
    /// Each node's service, its own name, and its state.
    pub(super) states: Vec<(&'a str, &'a str, &'a Erased)>,
    pub(super) types: PhantomData<W>,
}

impl<'a, W: 'static> View<'a, W> {
    /// The state of the outside world.
    pub fn outside(&self) -> &'a W {
        self.outside.get()
    }

    /// The state of a [`Service`](crate::Service).
    ///
    /// # Panics
    /// If no service of this name has such a state.
    pub fn service<State: 'static>(&self, service: &str) -> &'a State {
        let mut states = self.states.iter().filter(|(name, ..)| *name == service);
        states
            .find_map(|(.., state)| state.value.downcast_ref())
            .unwrap_or_else(|| panic!("{service} has no such state"))
    }

    /// The state of one key of the [`Machine`](crate::Machine) or [`Saga`](crate::Saga) with this name.
    ///
    /// # Panics
    /// If there is no such machine, or its state is not a `State`.
    pub fn machine<State: DeserializeOwned>(&self, name: &str, key: Uuid) -> Option<State> {
        let (.., rows) = self
            .states
            .iter()
            .find(|(_, own, _)| *own == name)
            .unwrap_or_else(|| panic!("no machine is named {name}"));
        let row = rows.get::<Rows<Uuid, Instance>>().get(&key)?;
        Some(serde_json::from_str(&row.state).expect("the machine's own type of state"))
    }
}
