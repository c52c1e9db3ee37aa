//! A simulator, and how its world is put together.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use super::node::{Erased, Rules};
use super::outside::Outside;
use super::transitions::{Decided, Ending};
use super::view::View;
use super::world::{Catalogue, Id, Stage, World};
use crate::context::Context;
use crate::error::describe;
use crate::message::RawMessage;
use crate::rows::Rows;
use crate::saga::action::{OutsideAction, calling};
use crate::saga::hosted::Hosted;
use crate::saga::machine::Machine;
use crate::service::Service;
use crate::topology::Topology;

/// Services, the messages, timers and calls between them, and an outside world whose state is a `W`.
pub struct Simulator<W = ()> {
    pub(super) nodes: Vec<Node>,
    pub(super) world: World,
    pub(super) now: DateTime<Utc>,
    pub(super) items: Catalogue<String, Item>,
    pub(super) options: Options,
    pub(super) run: Run,
    pub(super) topology: Option<Topology>,
    pub(super) outside: Outside<W>,
    pub(super) states: Catalogue<(usize, String), Erased>,
    pub(super) slots: Catalogue<(usize, Uuid, &'static str), ()>,
    pub(super) decisions: HashMap<(Id, Id, DateTime<Utc>), Decided>,
    pub(super) calls: HashMap<(Id, Id), Rc<[Ending]>>,
}

pub struct Node {
    pub service: String,
    pub rules: Box<dyn Rules>,
    /// Whether its calls end before anything else happens.
    pub is_atomic: bool,
}

#[derive(Default)]
pub struct Options {
    pub trusts_inbox: bool,
    pub has_late_messages: bool,
    pub has_stale_calls: bool,
    /// In a search, time is only "in time" or "late", and a message stands for all its copies.
    pub is_search: bool,
}

/// What only a single run has.
#[derive(Default)]
pub struct Run {
    pub log: Vec<String>,
    pub published: Vec<RawMessage>,
    pub due: BTreeMap<Id, DateTime<Utc>>,
    pub script: BTreeMap<String, String>,
    /// What can be scripted, where that is known beforehand.
    pub scriptable: BTreeMap<&'static str, &'static [&'static str]>,
    /// The services that are down, with what each had committed and not yet published.
    pub crashed: BTreeMap<String, Vec<Id>>,
    /// The services that will crash straight after their next commit.
    pub doomed: Vec<String>,
}

/// A message, timer, call or answer, for one node.
pub struct Item {
    pub node: usize,
    pub name: String,
    pub context: Context,
    /// For a call, its [`RawMessage`].
    pub input: Erased,
    /// The key of a timer or a call.
    pub slot: Option<Id>,
    /// For an answer, its call.
    pub call: Option<Id>,
}

impl Simulator {
    /// A world with nothing outside it.
    pub fn new() -> Self {
        Self::with_outside(Outside::new(()))
    }
}

impl Default for Simulator {
    fn default() -> Self {
        Self::new()
    }
}

impl<W: Clone + Debug + Send + Sync + 'static> Simulator<W> {
    /// A world whose calls act on this outside.
    pub fn with_outside(outside: Outside<W>) -> Self {
        let (mut states, first) =
            (Catalogue::new(), Erased::new(outside.with(|state| state.clone())));
        let world = World {
            states: vec![states.id_of((0, first.text.clone()), first)],
            pending: Vec::new(),
        };
        let (nodes, now, options, run, topology, decisions, calls) = Default::default();
        let (items, slots) = (Catalogue::new(), Catalogue::new());
        Self {
            nodes,
            world,
            now,
            items,
            options,
            run,
            topology,
            outside,
            states,
            slots,
            decisions,
            calls,
        }
    }

    /// Adds a load, decide, save service, with all of its rows in `state`. Two states or inputs are
    /// the same if they print the same.
    pub fn add_service<S: Service<State: Clone + Debug, Input: Debug>>(
        &mut self,
        service: &str,
        rules: S,
        state: S::State,
    ) -> &mut Self {
        self.nodes.push(Node {
            service: service.to_owned(),
            rules: Box::new(rules),
            is_atomic: false,
        });
        let state = self.state_id(self.nodes.len(), Erased::new(state));
        self.world.states.push(state);
        self
    }

    /// Adds a saga, or another state machine.
    pub fn add_machine<M>(&mut self, service: &str, machine: M) -> &mut Self
    where
        M: Machine<Message: Debug, Timer: Debug, Call: Debug, Outcome: Debug>,
    {
        self.add_service(service, Hosted(machine), Rows::default())
    }

    /// Adds a participant, whose calls must use a fake of the outside.
    pub fn add_participant(&mut self, service: &str, action: impl OutsideAction) -> &mut Self {
        self.add_machine(service, calling(action))
    }

    /// Routes messages by these bindings. Without them, a message reaches whoever takes its type.
    pub fn route_by(&mut self, topology: Topology) -> &mut Self {
        self.topology = Some(topology);
        self
    }

    /// Lets no message be decided twice. By default one can be, as it can when it is resent under a
    /// new id, or comes again after the retention.
    pub fn trust_inbox(&mut self) -> &mut Self {
        self.options.trusts_inbox = true;
        self
    }

    /// In a search, also decides each message by a clock that is past every deadline. For rules that read the time.
    pub fn allow_late_messages(&mut self) -> &mut Self {
        self.options.has_late_messages = true;
        self
    }

    /// Lets any call that was ever due take effect again at any time, as one from a frozen replica can.
    pub fn allow_stale_calls(&mut self) -> &mut Self {
        self.options.has_stale_calls = true;
        self
    }

    /// Publishes a message from outside.
    ///
    /// # Panics
    /// If it is not a [`Payload`](crate::Payload), or a service cannot read it.
    pub fn send(&mut self, message: impl Serialize, context: &Context) -> &mut Self {
        self.put_message(Stage::Queued, &message, context)
    }

    /// Lets an outsider publish this message at any time, or never. It panics as [`send`](Self::send) does.
    pub fn may_send(&mut self, message: impl Serialize, context: &Context) -> &mut Self {
        self.put_message(Stage::Offered, &message, context)
    }

    /// Lets a client submit this input to a service at any time, any number of times, or never.
    /// If it fails, nothing has happened.
    ///
    /// # Panics
    /// If there is no such service.
    pub fn may_submit(
        &mut self,
        service: &str,
        name: &str,
        input: impl Debug + Send + Sync + 'static,
        context: &Context,
    ) -> &mut Self {
        let node = self
            .nodes
            .iter()
            .position(|node| node.service == service)
            .expect("a service that was added");
        let item = self.item_id(node, name, context, Erased::new(input), None, None);
        self.world.add(Stage::Offered, item, false);
        self
    }

    fn put_message(
        &mut self,
        stage: Stage,
        message: &impl Serialize,
        context: &Context,
    ) -> &mut Self {
        let message = RawMessage::of(message).expect("a payload");
        for item in
            self.route(&message, context).unwrap_or_else(|failure| panic!("{}", describe(&failure)))
        {
            self.world.add(stage, item, true);
        }
        self.run.published.extend((stage == Stage::Queued).then_some(message));
        self
    }

    pub(super) fn view_of(&self, states: &[Id]) -> View<'_, W> {
        let nodes = self.nodes.iter().zip(&states[1..]);
        let states_of_nodes = nodes.map(|(node, state)| {
            (node.service.as_str(), node.rules.name(), self.states.get(*state))
        });
        View {
            outside: self.states.get(states[0]),
            states: states_of_nodes.collect(),
            types: Default::default(),
        }
    }
}
