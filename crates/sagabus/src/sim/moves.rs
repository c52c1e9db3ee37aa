//! What can happen in a world, and how each of those things changes it.

use std::fmt::Debug;

use chrono::TimeDelta;

use super::simulator::{Item, Node, Options, Simulator};
use super::transitions::{Ending, Next, Transition};
use super::world::{Action, Id, Move, Pending, Stage, World};

const PAST_EVERY_DEADLINE: TimeDelta = TimeDelta::days(36_500);

impl<W: Clone + Debug + Send + Sync + 'static> Simulator<W> {
    pub(super) fn moves_in(&mut self, world: &World) -> Vec<Move> {
        let is_urgent = |sim: &Self, pending: &Pending| {
            matches!(pending.stage, Stage::Call | Stage::Answer)
                && sim.node_of(pending.item).is_atomic
                && !sim.is_down(pending.item)
        };
        let urgent = world.pending.iter().copied().find(|pending| is_urgent(self, pending));
        let mut moves = Vec::with_capacity(2 * world.pending.len());
        for &pending in
            world.pending.iter().filter(|pending| urgent.is_none_or(|urgent| urgent == **pending))
        {
            let Options { trusts_inbox, has_late_messages, is_search, .. } = self.options;
            if self.is_down(pending.item) && pending.stage != Stage::StaleCall {
                continue;
            }
            let mut offer = |action, is_possible: bool| {
                moves.extend(is_possible.then_some(Move { pending, action }))
            };
            let decide = |keep, late| Action::Decide { keep, late };
            match pending.stage {
                // A message that stays for ever stands for any number of copies, and for none.
                Stage::Queued | Stage::Offered if is_search => {
                    offer(decide(!trusts_inbox, false), true);
                    offer(
                        decide(!trusts_inbox, true),
                        has_late_messages && pending.stage == Stage::Queued,
                    );
                }
                Stage::Queued => {
                    offer(decide(false, false), true);
                    offer(decide(true, false), !trusts_inbox);
                    offer(Action::Lose, true);
                }
                Stage::Offered => offer(decide(!trusts_inbox, false), true),
                Stage::Timer => offer(decide(false, is_search), true),
                Stage::Answer => {
                    offer(decide(false, false), true);
                    offer(Action::Lose, urgent.is_none());
                }
                Stage::DeadLetter => offer(Action::Retry, true),
                Stage::Call if self.is_call_in_progress(world, pending.item) => {}
                Stage::Call | Stage::StaleCall => {
                    (0..self.endings(pending.item, world).len())
                        .for_each(|ending| offer(Action::Call(ending as u16), true));
                }
            }
        }
        moves
    }

    /// Fails if a rule does.
    pub(super) fn apply(
        &mut self,
        world: &mut World,
        Move { pending, action }: Move,
    ) -> Result<(), String> {
        match action {
            Action::Lose => world.remove(pending),
            Action::Retry => {
                world.remove(pending);
                self.put(world, Pending { stage: Stage::Call, ..pending });
            }
            Action::Call(ending) => {
                let Ending { outside, next, .. } =
                    self.endings(pending.item, world)[usize::from(ending)];
                world.states[0] = outside;
                match next {
                    _ if pending.stage == Stage::StaleCall => {}
                    Next::Answer(answer) | Next::GiveUp(answer) => {
                        world.add(Stage::Answer, answer, false)
                    }
                    Next::TryAgain => {}
                    Next::DeadLetter => {
                        world.remove(pending);
                        world.add(Stage::DeadLetter, pending.item, false);
                    }
                }
            }
            Action::Decide { keep, late } => {
                if !keep {
                    world.remove(pending);
                }
                let Item { node, call, .. } = *self.items.get(pending.item);
                call.inspect(|call| world.remove(Pending { stage: Stage::Call, item: *call }));
                let now = if late { self.now + PAST_EVERY_DEADLINE } else { self.now };
                match &*self.transition(world.states[node + 1], pending.item, now) {
                    Ok(transition) => self.commit(world, node, transition),
                    Err(_) if pending.stage == Stage::Offered => {}
                    Err(error) => return Err(error.clone()),
                }
            }
        }
        Ok(())
    }

    fn commit(&mut self, world: &mut World, node: usize, transition: &Transition) {
        world.states[node + 1] = transition.state;
        for &(slot, new) in &transition.changes {
            let is_stored = |pending: &Pending| {
                matches!(pending.stage, Stage::Call | Stage::Timer | Stage::DeadLetter)
            };
            world
                .pending
                .retain(|old| !is_stored(old) || self.items.get(old.item).slot != Some(slot));
            if let Some((pending, due)) = new {
                self.put(world, pending);
                self.run.due.extend((!self.options.is_search).then_some((pending.item, due)));
            }
        }
        if !self.options.is_search {
            self.run.published.extend_from_slice(&transition.published);
            let service = &self.nodes[node].service;
            if self.run.doomed.extract_if(.., |doomed| doomed == service).count() > 0 {
                self.run.crashed.insert(service.clone(), transition.queued.clone());
                return;
            }
        }
        transition
            .queued
            .iter()
            .for_each(|item| world.add(Stage::Queued, *item, !self.options.is_search));
    }

    fn put(&self, world: &mut World, Pending { stage, item }: Pending) {
        world.add(stage, item, false);
        if stage == Stage::Call && self.options.has_stale_calls {
            world.add(Stage::StaleCall, item, false);
        }
    }

    pub(super) fn is_call_in_progress(&self, world: &World, call: Id) -> bool {
        let slot = self.items.get(call).slot;
        world
            .pending
            .iter()
            .any(|other| other.stage == Stage::Answer && self.items.get(other.item).slot == slot)
    }

    pub(super) fn is_down(&self, item: Id) -> bool {
        self.run.crashed.contains_key(&self.node_of(item).service)
    }

    pub(super) fn node_of(&self, item: Id) -> &Node {
        &self.nodes[self.items.get(item).node]
    }
}
