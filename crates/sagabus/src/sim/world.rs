//! One moment of a simulation. Everything in it is a number, so that millions can be compared.

use std::collections::HashMap;
use std::hash::Hash;

/// The position of a value in a [`Catalogue`].
pub type Id = u32;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct World {
    /// The state of the outside, and then that of each node.
    pub states: Vec<Id>,
    /// Sorted.
    pub pending: Vec<Pending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pending {
    pub stage: Stage,
    pub item: Id,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    Queued,
    /// The result of a call, on its way back.
    Answer,
    Call,
    Timer,
    DeadLetter,
    /// A call that a frozen worker may still make, long after it was replaced.
    StaleCall,
    /// What a customer or another outsider may do, or never.
    Offered,
}

/// Something that can happen next. [`Simulator::describe`](super::Simulator::describe) puts it into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub(super) pending: Pending,
    pub(super) action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Decide it. With `keep`, a copy stays. `late` is a clock that is past every deadline.
    Decide {
        keep: bool,
        late: bool,
    },
    Lose,
    /// Make the call, which ends in the way that has this number.
    Call(u16),
    Retry,
}

impl World {
    #[inline]
    pub fn add(&mut self, stage: Stage, item: Id, allow_copies: bool) {
        let pending = Pending { stage, item };
        match self.pending.binary_search(&pending) {
            Ok(_) if !allow_copies => {}
            Ok(position) | Err(position) => self.pending.insert(position, pending),
        }
    }

    #[inline]
    pub fn remove(&mut self, pending: Pending) {
        if let Ok(position) = self.pending.binary_search(&pending) {
            self.pending.remove(position);
        }
    }
}

/// Numbers each distinct value.
pub struct Catalogue<K, V> {
    ids: HashMap<K, Id>,
    values: Vec<V>,
}

impl<K: Eq + Hash, V> Catalogue<K, V> {
    pub fn new() -> Self {
        Self { ids: HashMap::new(), values: Vec::new() }
    }

    pub fn id_of(&mut self, key: K, value: V) -> Id {
        *self.ids.entry(key).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as Id - 1
        })
    }

    pub fn get(&self, id: Id) -> &V {
        &self.values[id as usize]
    }
}
