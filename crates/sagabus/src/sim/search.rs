//! Visits every state that a world can reach, nearest first, so that a counterexample is a shortest one.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt::{self, Debug};

use super::simulator::Simulator;
use super::view::View;
use super::world::{Action, Id, Move, Pending, Stage, World};

/// Long enough for the longest chain of steps, each of which waits for a timer.
const MAX_ROUNDS: usize = 64;
const MAX_MOVES_IN_A_ROUND: usize = 1000;

type Property<W> = (String, Box<dyn Fn(&View<W>) -> bool>);

/// An exhaustive check of a simulation.
///
/// It tries every order of messages, timers and calls, with each message delivered any number of
/// times or never, and each call ending in every way. A timer may fire at any moment. A rule that
/// returns an error is a counterexample too.
pub struct Check<W> {
    sim: Simulator<W>,
    always: Vec<Property<W>>,
    sometimes: Vec<Property<W>>,
    eventually: Vec<Property<W>>,
    max_states: usize,
}

/// How much a check has covered.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Distinct states.
    pub states: usize,
    /// Moves between them.
    pub transitions: usize,
}

/// A shortest run that breaks a property. It prints as a numbered list.
#[non_exhaustive]
pub struct Counterexample {
    /// The property that does not hold.
    pub broken: String,
    /// What happens, in words.
    pub steps: Vec<String>,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Broken: {}", self.broken)?;
        (1..).zip(&self.steps).try_for_each(|(number, step)| write!(f, "\n{number:>3}. {step}"))
    }
}

/// As it displays, so that `unwrap` and `?` in a test show the run.
impl Debug for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Counterexample {}

impl<W: Clone + Debug + Send + Sync + 'static> Simulator<W> {
    /// Begins a check of all that can happen from here.
    pub fn check(mut self) -> Check<W> {
        self.options.is_search = true;
        self.run = Default::default();
        Check {
            sim: self,
            always: Vec::new(),
            sometimes: Vec::new(),
            eventually: Vec::new(),
            max_states: 5_000_000,
        }
    }
}

impl<W: Clone + Debug + Send + Sync + 'static> Check<W> {
    /// This must hold in every state.
    pub fn always(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&View<W>) -> bool + 'static,
    ) -> Self {
        self.always.push((name.into(), Box::new(holds)));
        self
    }

    /// This must hold in some state, so that the check cannot pass because nothing happened.
    pub fn sometimes(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&View<W>) -> bool + 'static,
    ) -> Self {
        self.sometimes.push((name.into(), Box::new(holds)));
        self
    }

    /// From every state, this must come to hold if every message in flight is lost, the faults then
    /// end, and an operator retries the dead letters.
    pub fn eventually(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&View<W>) -> bool + 'static,
    ) -> Self {
        self.eventually.push((name.into(), Box::new(holds)));
        self
    }

    /// Fails past this many states; 5 million by default. A rule that counts without limit has no end of them.
    pub fn max_states(self, max_states: usize) -> Self {
        Self { max_states, ..self }
    }

    /// Runs the check.
    pub fn run(mut self) -> Result<Report, Counterexample> {
        let first = self.sim.world.clone();
        let (mut seen, mut frontier) =
            (HashSet::from([first.clone()]), VecDeque::from([(0, first)]));
        // For each state after the first: the state before it, and the move from there.
        let (mut trail, mut transitions, mut verdicts) = (Vec::new(), 0, Verdicts::default());
        while let Some((number, world)) = frontier.pop_front() {
            if let Err((broken, ending)) = self.judge(&world, &mut verdicts) {
                return Err(self.tell(broken, &trail, number, ending));
            }
            for next in self.sim.moves_in(&world) {
                let mut after = world.clone();
                transitions += 1;
                if let Err(error) = self.sim.apply(&mut after, next) {
                    trail.push((number, next));
                    return Err(self.tell(
                        format!("no rule fails ({error})"),
                        &trail,
                        trail.len(),
                        None,
                    ));
                }
                if after != world && !seen.contains(&after) {
                    seen.insert(after.clone());
                    trail.push((number, next));
                    frontier.push_back((trail.len(), after));
                }
            }
            if seen.len() > self.max_states {
                return Err(self.tell(
                    format!("there are at most {} states", self.max_states),
                    &trail,
                    number,
                    None,
                ));
            }
        }
        match self.sometimes.first() {
            Some((name, _)) => {
                Err(Counterexample { broken: format!("sometimes {name}"), steps: Vec::new() })
            }
            None => Ok(Report { states: seen.len(), transitions }),
        }
    }

    fn judge(
        &mut self,
        world: &World,
        verdicts: &mut Verdicts,
    ) -> Result<(), (String, Option<&'static str>)> {
        if !verdicts.safe.contains(&world.states) {
            let view = self.sim.view_of(&world.states);
            if let Some((name, _)) = self.always.iter().find(|(_, holds)| !holds(&view)) {
                return Err((name.clone(), None));
            }
            self.sometimes.retain(|(_, holds)| !holds(&view));
            verdicts.safe.insert(world.states.clone());
        }
        let mut bereft = world.clone();
        bereft.pending.retain(|pending| {
            matches!(pending.stage, Stage::Call | Stage::Timer | Stage::DeadLetter)
        });
        if !verdicts.live.contains(&bereft) {
            if let Some(name) = self.recover(bereft.clone(), verdicts) {
                return Err((
                    name,
                    Some("every message in flight is lost, and nothing makes up for that"),
                ));
            }
            verdicts.live.insert(bereft);
        }
        Ok(())
    }

    /// Lets the world run without faults, and names a property that it never reaches.
    fn recover(&mut self, mut world: World, verdicts: &mut Verdicts) -> Option<String> {
        let mut missing = None;
        for _ in 0..MAX_ROUNDS {
            for _ in 0..MAX_MOVES_IN_A_ROUND {
                let Some(next) = self.sim.fair_move(&world, |_, _| false) else { break };
                // The search meets a failing rule by itself, and tells how.
                self.sim.apply(&mut world, next).ok()?;
            }
            let unmet = || {
                self.eventually
                    .iter()
                    .position(|(_, holds)| !holds(&self.sim.view_of(&world.states)))
            };
            missing = Some((*verdicts.unmet.entry(world.states.clone()).or_insert_with(unmet))?);
            for pending in world.pending.clone() {
                let Pending { stage, .. } = pending;
                if matches!(stage, Stage::Timer | Stage::DeadLetter)
                    && world.pending.contains(&pending)
                {
                    let action = if stage == Stage::Timer {
                        Action::Decide { keep: false, late: true }
                    } else {
                        Action::Retry
                    };
                    self.sim.apply(&mut world, Move { pending, action }).ok()?;
                }
            }
        }
        missing.map(|position| self.eventually[position].0.clone())
    }

    fn tell(
        &mut self,
        broken: String,
        trail: &[(usize, Move)],
        last: usize,
        ending: Option<&str>,
    ) -> Counterexample {
        let before = |number: usize| number.checked_sub(1).map(|index| trail[index]);
        let moves =
            Vec::from_iter(std::iter::successors(before(last), |(number, _)| before(*number)));
        let (mut world, mut steps) = (self.sim.world.clone(), Vec::new());
        for (_, next) in moves.into_iter().rev() {
            steps.push(self.sim.describe_in(&world, next));
            let _ = self.sim.apply(&mut world, next);
        }
        steps.extend(ending.map(Into::into));
        Counterexample { broken, steps }
    }
}

/// Many worlds differ only in their messages, and need not be judged again.
#[derive(Default)]
struct Verdicts {
    safe: HashSet<Vec<Id>>,
    live: HashSet<World>,
    unmet: HashMap<Vec<Id>, Option<usize>>,
}
