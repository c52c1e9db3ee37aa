//! Driving one run: by hand, by name, or by a seed.

use std::fmt::Debug;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::simulator::Simulator;
use super::transitions::{Ending, Next};
use super::view::View;
use super::world::{Action, Move, Pending, Stage, World};
use crate::message::RawMessage;
use crate::rows::column;

/// More than any run that is going to end needs.
const MAX_MOVES: usize = 100_000;

/// These panic, with the log, if a rule returns an error or the script asks for what cannot happen.
impl<W: Clone + Debug + Send + Sync + 'static> Simulator<W> {
    /// The state of everything now.
    pub fn view(&self) -> View<'_, W> {
        self.view_of(&self.world.states)
    }

    /// The virtual clock, which starts at 1970.
    pub fn now(&self) -> DateTime<Utc> {
        self.now
    }

    /// What has happened so far, in words.
    pub fn log(&self) -> &[String] {
        &self.run.log
    }

    /// Each message that has been published so far.
    pub fn messages(&self) -> &[RawMessage] {
        &self.run.published
    }

    /// The type of each message that has been published so far.
    pub fn published(&self) -> Vec<&str> {
        column(self.messages(), |message| message.r#type.as_str())
    }

    /// Everything that can happen next.
    pub fn moves(&mut self) -> Vec<Move> {
        self.moves_in(&self.world.clone())
    }

    /// Says what one of the [`moves`](Self::moves) is.
    pub fn describe(&mut self, next: Move) -> String {
        self.describe_in(&self.world.clone(), next)
    }

    /// Makes one of the [`moves`](Self::moves) happen. A timer moves the clock on to its time.
    #[track_caller]
    pub fn make(&mut self, next: Move) -> &mut Self {
        let (mut world, words) = (self.world.clone(), self.describe(next));
        self.run.log.push(words);
        if next.pending.stage == Stage::Timer {
            self.now = self.now.max(self.run.due[&next.pending.item]);
        }
        if let Err(error) = self.apply(&mut world, next) {
            self.fail(&format!("a rule failed: {error}"));
        }
        self.world = world;
        self
    }

    /// From now on, this subject of [`Outside::choose`](super::Outside::choose) takes this option where it can.
    #[track_caller]
    pub fn script(&mut self, subject: &str, option: &str) -> &mut Self {
        let known = &self.run.scriptable;
        let is_known =
            known.is_empty() || known.get(subject).is_some_and(|options| options.contains(&option));
        assert!(
            is_known,
            "{subject:?} cannot be scripted as {option:?}; the choices are {known:#?}"
        );
        self.run.script.insert(subject.to_owned(), option.to_owned());
        self
    }

    /// Delivers messages and makes calls, until none is left. No time passes.
    #[track_caller]
    pub fn run(&mut self) -> &mut Self {
        self.run_except(&[])
    }

    /// The same, but messages and calls of these types are held back.
    #[track_caller]
    pub fn run_except(&mut self, held: &[&str]) -> &mut Self {
        let mut failing = Vec::new();
        for _ in 0..MAX_MOVES {
            let world = self.world.clone();
            let is_held = |sim: &Self, pending: Pending| {
                held.contains(&sim.items.get(pending.item).name.as_str())
                    || failing.contains(&pending)
            };
            let Some(next) = self.fair_move(&world, is_held) else { return self };
            // A call that meets an outage would meet it again.
            failing.extend(
                (self.make(next).world == world && next.pending.stage == Stage::Call)
                    .then_some(next.pending),
            );
        }
        self.fail("the messages never end")
    }

    /// Moves the clock on. Each timer fires in its turn, and everything [runs](Self::run) in between.
    #[track_caller]
    pub fn advance(&mut self, by: Duration) -> &mut Self {
        let until = self.now + by;
        while let Some(timer) = self
            .run()
            .moves()
            .into_iter()
            .filter(|next| next.pending.stage == Stage::Timer)
            .min_by_key(|timer| self.run.due[&timer.pending.item])
        {
            if self.run.due[&timer.pending.item] > until {
                break;
            }
            self.make(timer);
        }
        self.now = until;
        self
    }

    /// Delivers the messages of this type that are on their way.
    #[track_caller]
    pub fn deliver(&mut self, r#type: &str) -> &mut Self {
        self.for_each_message(r#type, Action::Decide { keep: false, late: false })
    }

    /// Delivers them, and leaves a copy of each on its way.
    #[track_caller]
    pub fn duplicate(&mut self, r#type: &str) -> &mut Self {
        self.for_each_message(
            r#type,
            Action::Decide { keep: !self.options.trusts_inbox, late: false },
        )
    }

    /// Loses them.
    #[track_caller]
    pub fn lose(&mut self, r#type: &str) -> &mut Self {
        self.for_each_message(r#type, Action::Lose)
    }

    /// Crashes a service between its next commit and the publishing of what that committed.
    pub fn crash_after_commit(&mut self, service: &str) -> &mut Self {
        self.run.doomed.push(service.to_owned());
        self
    }

    /// Brings a crashed service back. It has lost the answers to its calls, and sends what is in its outbox.
    pub fn restart(&mut self, service: &str) -> &mut Self {
        if let Some(outbox) = self.run.crashed.remove(service) {
            self.run.log.push(format!("{service} restarts"));
            let mut world = self.world.clone();
            world.pending.retain(|pending| {
                pending.stage != Stage::Answer || self.node_of(pending.item).service != service
            });
            outbox.into_iter().for_each(|item| world.add(Stage::Queued, item, true));
            self.world = world;
        }
        self
    }

    /// Makes so many moves at random, with every kind of fault. The same seed makes the same run.
    /// Afterwards every service is up, so [`advance`](Self::advance) shows how things end.
    #[track_caller]
    pub fn run_randomly(&mut self, seed: u64, moves: usize) -> &mut Self {
        let (mut random, services) =
            (fastrand::Rng::with_seed(seed), column(&self.nodes, |node| node.service.clone()));
        for _ in 0..moves {
            let service = random.choice(&services).map_or("", String::as_str);
            match random.u8(..20) {
                0 => self.crash_after_commit(service),
                1..=4 => self.restart(service),
                _ => {
                    let all = self.moves();
                    // Left to chance alone, most runs would meet their deadline at once.
                    let likely = all
                        .iter()
                        .filter(|next| next.pending.stage != Stage::Timer || random.u8(..8) == 0);
                    let likely = Vec::from_iter(likely.copied());
                    let Some(next) = random.choice(likely) else { continue };
                    self.make(next)
                }
            };
        }
        self.run.doomed.clear();
        services.iter().fold(self, |sim, service| sim.restart(service))
    }

    /// The next thing that a working system is bound to do, without waiting for a timer.
    pub(super) fn fair_move(
        &mut self,
        world: &World,
        is_held: impl Fn(&Self, Pending) -> bool,
    ) -> Option<Move> {
        for &pending in &world.pending {
            let action = match pending.stage {
                _ if is_held(self, pending) || self.is_down(pending.item) => {
                    continue;
                }
                Stage::Queued | Stage::Answer => Action::Decide { keep: false, late: false },
                Stage::Call if !self.is_call_in_progress(world, pending.item) => {
                    let endings = self.endings(pending.item, world);
                    Action::Call(
                        endings.iter().position(|ending| self.follows_script(ending)).unwrap_or(0)
                            as u16,
                    )
                }
                _ => continue,
            };
            return Some(Move { pending, action });
        }
        None
    }

    fn follows_script(&self, ending: &Ending) -> bool {
        ending.choices.iter().all(|choice| {
            let wanted = self.run.script.get(&choice.subject);
            choice.taken
                == choice
                    .options
                    .iter()
                    .position(|option| wanted.is_some_and(|wanted| wanted == option))
                    .unwrap_or(0)
        })
    }

    pub(super) fn describe_in(&mut self, world: &World, Move { pending, action }: Move) -> String {
        let (service, name) =
            (self.node_of(pending.item).service.clone(), self.items.get(pending.item).name.clone());
        match (pending.stage, action) {
            (stage, Action::Call(ending)) => {
                let ending = &self.endings(pending.item, world)[usize::from(ending)];
                let choices = column(&ending.choices, |choice| {
                    format!("{} {}", choice.subject, choice.options[choice.taken])
                });
                let (who, end) = match ending.next {
                    _ if stage == Stage::StaleCall => ("a frozen replica of ", ""),
                    Next::Answer(_) => ("", ""),
                    Next::TryAgain => ("", "; it will try again"),
                    Next::GiveUp(_) | Next::DeadLetter => ("", "; it gives up"),
                };
                format!("{who}{service} calls {name} ({}){end}", choices.join(", "))
            }
            (_, Action::Retry) => format!("an operator retries {name}"),
            (Stage::Answer, Action::Lose) => format!("{service} loses the result of {name}"),
            (Stage::Answer, _) => format!("{service} stores the result of {name}"),
            (Stage::Timer, _) => format!("{service}'s timer {name} fires"),
            (_, Action::Lose) => format!("{name} is lost on its way to {service}"),
            (_, Action::Decide { late: true, .. }) => {
                format!("{service} gets {name}, past the deadline")
            }
            _ => format!("{service} gets {name}"),
        }
    }

    #[track_caller]
    fn for_each_message(&mut self, r#type: &str, action: Action) -> &mut Self {
        let mut messages = self.world.pending.clone();
        messages.retain(|pending| {
            pending.stage == Stage::Queued && self.items.get(pending.item).name == r#type
        });
        if messages.is_empty() {
            self.fail(&format!("no {type} is on its way"));
        }
        messages.into_iter().fold(self, |sim, pending| sim.make(Move { pending, action }))
    }

    #[track_caller]
    fn fail(&self, why: &str) -> ! {
        panic!(
            "{why}, after:\n  {}",
            self.run.log[self.run.log.len().saturating_sub(50)..].join("\n  ")
        )
    }
}
