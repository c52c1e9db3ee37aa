//! What comes of a decision or a call. The rules are pure, so each distinct one is made once, and remembered.

use std::fmt::Debug;
use std::rc::Rc;

use chrono::{DateTime, Utc};

use super::node::Erased;
use super::outside::Choice;
use super::simulator::{Item, Node, Simulator};
use super::world::{Id, Pending, Stage, World};
use crate::context::Context;
use crate::effects::Change;
use crate::error::{Failure, describe};
use crate::event::route;
use crate::message::RawMessage;
use crate::retry::ErrorClass;

pub type Decided = Rc<Result<Transition, String>>;
type Due = (Pending, DateTime<Utc>);

pub struct Transition {
    pub state: Id,
    pub published: Vec<RawMessage>,
    pub queued: Vec<Id>,
    /// Each key that changes, with what is put there and when that is due.
    pub changes: Vec<(Id, Option<Due>)>,
}

/// One way in which a call can end.
pub struct Ending {
    pub choices: Vec<Choice>,
    pub outside: Id,
    pub next: Next,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    Answer(Id),
    GiveUp(Id),
    TryAgain,
    DeadLetter,
}

impl<W: Clone + Debug + Send + Sync + 'static> Simulator<W> {
    pub(super) fn transition(&mut self, state: Id, item: Id, now: DateTime<Utc>) -> Decided {
        if let Some(known) = self.decisions.get(&(state, item, now)) {
            return known.clone();
        }
        let transition =
            Rc::new(self.decide(state, item, now).map_err(|failure| describe(&failure)));
        self.decisions.insert((state, item, now), transition.clone());
        transition
    }

    fn decide(&mut self, state: Id, item: Id, now: DateTime<Utc>) -> Result<Transition, Failure> {
        let Item { node, ref input, ref context, .. } = *self.items.get(item);
        let decision =
            self.nodes[node].rules.decide(self.states.get(state), input, context, now)?;
        let (context, mut queued, mut changes) = (decision.context, Vec::new(), Vec::new());
        for message in &decision.messages {
            queued.extend(self.route(message, &context)?);
        }
        for (key, change) in decision.changes {
            let slot = self.slots.id_of((node, context.correlation_id, key), ());
            let (stage, payload, due) = match change {
                Change::Schedule(timer, due) => (Stage::Timer, timer, due),
                Change::Call(call) => (Stage::Call, call, now),
                Change::DeadLetter(call, _) => (Stage::DeadLetter, call, now),
                Change::Cancel => {
                    changes.push((slot, None));
                    continue;
                }
            };
            let input = if stage == Stage::Timer {
                self.nodes[node].rules.on_timer(&payload)?
            } else {
                Erased::new(payload.clone())
            };
            let item = self.item_id(node, &payload.r#type, &context, input, Some(slot), None);
            changes.push((slot, Some((Pending { stage, item }, due))));
        }
        Ok(Transition {
            state: self.state_id(node + 1, decision.state),
            published: decision.messages,
            queued,
            changes,
        })
    }

    pub(super) fn route(
        &mut self,
        message: &RawMessage,
        context: &Context,
    ) -> Result<Vec<Id>, Failure> {
        let (key, mut items) = (route(&message.r#type, context), Vec::new());
        for node in 0..self.nodes.len() {
            let (Node { service, rules, .. }, mut context) = (&self.nodes[node], context.clone());
            if self.topology.as_ref().is_none_or(|topology| topology.routes(&key, service))
                && let Some(input) = rules.on_message(message, &mut context)?
            {
                items.push(self.item_id(node, &message.r#type, &context, input, None, None));
            }
        }
        Ok(items)
    }

    /// Every way in which the call can end, with that of a working world first.
    pub(super) fn endings(&mut self, call: Id, world: &World) -> Rc<[Ending]> {
        let before = world.states[0];
        if let Some(known) = self.calls.get(&(call, before)) {
            return known.clone();
        }
        let (mut endings, mut forced) = (Vec::new(), Vec::new());
        loop {
            let (choices, outside, next) = self.make_call(call, before, forced);
            endings.extend(next.into_iter().map(|next| Ending {
                choices: choices.clone(),
                outside,
                next,
            }));
            // Count through the choices, as through the digits of a number.
            let Some(last) =
                choices.iter().rposition(|choice| choice.taken + 1 < choice.options.len())
            else {
                break;
            };
            forced = choices[..=last].iter().map(|choice| choice.taken).collect();
            forced[last] += 1;
        }
        self.calls.entry((call, before)).or_insert(endings.into()).clone()
    }

    fn make_call(
        &mut self,
        call: Id,
        before: Id,
        forced: Vec<usize>,
    ) -> (Vec<Choice>, Id, Vec<Next>) {
        let Item { node, slot, ref input, ref context, ref name, .. } = *self.items.get(call);
        let (rules, context, name) = (&self.nodes[node].rules, context.clone(), name.clone());
        {
            let mut outside = self.outside.lock();
            (outside.state, outside.forced) = (self.states.get(before).get::<W>().clone(), forced);
        }
        let result = rules.call(input.get(), &context).map_err(|failure| {
            (ErrorClass::of(&failure), rules.on_failure(input.get(), &failure.to_string()))
        });
        let (after, choices) = (
            self.outside.with(|state| Erased::new(state.clone())),
            std::mem::take(&mut self.outside.lock().made),
        );
        let mut answer = |input| self.item_id(node, &name, &context, input, slot, Some(call));
        let next = match result {
            Ok(input) => vec![Next::Answer(answer(input))],
            Err((ErrorClass::Outage, _)) => vec![Next::TryAgain],
            Err((class, stand_in)) => {
                let give_up =
                    stand_in.map_or(Next::DeadLetter, |input| Next::GiveUp(answer(input)));
                [give_up]
                    .into_iter()
                    .chain((class != ErrorClass::Permanent).then_some(Next::TryAgain))
                    .collect()
            }
        };
        (choices, self.state_id(0, after), next)
    }

    pub(super) fn state_id(&mut self, position: usize, state: Erased) -> Id {
        self.states.id_of((position, state.text.clone()), state)
    }

    pub(super) fn item_id(
        &mut self,
        node: usize,
        name: &str,
        context: &Context,
        input: Erased,
        slot: Option<Id>,
        call: Option<Id>,
    ) -> Id {
        let key = format!("{node} {name} {context:?} {} {slot:?} {call:?}", input.text);
        self.items.id_of(
            key,
            Item { node, name: name.to_owned(), context: context.clone(), input, slot, call },
        )
    }
}
