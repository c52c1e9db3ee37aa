use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::step::{Declared, Step};
use crate::error::{Error, Failure};
use crate::message::RawMessage;

type OnEnd<D> = Box<dyn Fn(&mut D, Outcome) -> Result<Option<RawMessage>, Error> + Send + Sync>;
type Upgrade = Box<dyn Fn(Value) -> Result<Value, Failure> + Send + Sync>;

/// A flow with compensations, as a list of steps. Start it with [`Bus::run`](crate::Bus::run).
///
/// One runs for each correlation id. Its data, a `D`, is that of the event that starts it.
///
/// - A command is resent until it is answered, so a lost message needs no operator.
/// - When a step is refused, fails for good or runs out of time, each step that may have happened is
///   compensated, in reverse order.
/// - A compensation that fails for good gives the status [`NeedsAttention`](crate::Status::NeedsAttention).
///   The others go on, and it is resent too.
pub struct Saga<D> {
    pub(crate) name: &'static str,
    pub(crate) starts: Vec<&'static str>,
    pub(crate) aborts: Vec<&'static str>,
    /// The steps of a stage run at the same time.
    pub(crate) stages: Vec<Vec<Declared<D>>>,
    pub(crate) pivot: Option<usize>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) resend_after: Duration,
    pub(crate) compensates_all: bool,
    pub(crate) on_end: Option<OnEnd<D>>,
    pub(crate) upgrades: Vec<Upgrade>,
    pub(crate) variants: Vec<(&'static str, Saga<D>)>,
}

/// How a saga ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Every step succeeded.
    Completed,
    /// It was undone, for this cause.
    Compensated(String),
}

impl<D> Saga<D> {
    /// A saga with no steps yet. It is stored under its name, which must never change.
    pub fn new(name: &'static str, starts_on: &'static str) -> Self {
        let (aborts, stages, pivot, deadline, compensates_all, on_end, upgrades, variants) =
            Default::default();
        let (starts, resend_after) = (vec![starts_on], Duration::from_secs(5));
        Self {
            name,
            starts,
            aborts,
            stages,
            pivot,
            deadline,
            resend_after,
            compensates_all,
            on_end,
            upgrades,
            variants,
        }
    }

    /// Adds a step, which begins when all before it have succeeded.
    ///
    /// # Panics
    /// If the saga has the step already; or if it follows the pivot, and its command is not
    /// [`retriable`](crate::Command::retriable).
    #[track_caller]
    pub fn step<R>(mut self, step: Step<D, R>) -> Self {
        self.stages.push(Vec::new());
        self.and(step)
    }

    /// Adds a step that runs in parallel with the last.
    ///
    /// # Panics
    /// As [`step`](Self::step) does, and if there is no last step or that is the pivot.
    #[track_caller]
    pub fn and<R>(mut self, Step { declared: step, .. }: Step<D, R>) -> Self {
        let name = step.action.name;
        assert!(
            self.steps().all(|other| other.action.name != name),
            "the saga has the step {name} twice"
        );
        let is_retriable = step.protocol.is_none_or(|protocol| protocol.is_retriable);
        assert!(
            self.pivot.is_none() || is_retriable,
            "{name} follows the pivot, so its command must be `retriable`"
        );
        assert!(
            self.pivot != self.stages.len().checked_sub(1),
            "{name} must run beside a step, and not the pivot"
        );
        if let Some(stage) = self.stages.last_mut() {
            stage.push(step);
        }
        self
    }

    /// Adds the step of no return. If it is refused, the saga is compensated. Otherwise, once it has
    /// begun, nothing is undone: it and the later steps are resent until they succeed.
    ///
    /// # Panics
    /// If the saga has a pivot already.
    #[track_caller]
    pub fn pivot<R>(self, step: Step<D, R>) -> Self {
        assert!(self.pivot.is_none(), "a saga has one pivot");
        Self { pivot: Some(self.stages.len()), ..self.step(step) }
    }

    /// Compensates the saga if it has not ended, or begun its pivot, this long after its start.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Compensates the saga when this event comes, unless it has ended or begun its pivot.
    pub fn abort_on(mut self, event: &'static str) -> Self {
        self.aborts.push(event);
        self
    }

    /// Names another event that starts the saga, if it comes first.
    pub fn or_start_on(mut self, event: &'static str) -> Self {
        self.starts.push(event);
        self
    }

    /// When an unanswered command is first resent; 5 s by default. The pause then doubles, up to 5 minutes.
    pub fn resend_after(self, resend_after: Duration) -> Self {
        Self { resend_after, ..self }
    }

    /// Sends every compensation, even for steps that were refused or never began.
    pub fn compensate_all(self) -> Self {
        Self { compensates_all: true, ..self }
    }

    /// Runs when the saga ends, and publishes the [`Payload`](crate::Payload) that it returns, if any.
    /// Like any event, that waits in the outbox until some queue takes its type.
    pub fn on_end<M: Serialize>(
        self,
        end: impl Fn(&mut D, Outcome) -> Option<M> + Send + Sync + 'static,
    ) -> Self {
        let on_end: OnEnd<D> = Box::new(move |data, outcome| {
            end(data, outcome).as_ref().map(RawMessage::of).transpose()
        });
        Self { on_end: Some(on_end), ..self }
    }

    /// Raises the version of the data's form by one. The function turns stored data of the last
    /// version into this one. Keep every upgrade, in order.
    pub fn upgrade(
        mut self,
        upgrade: impl Fn(Value) -> Result<Value, Failure> + Send + Sync + 'static,
    ) -> Self {
        self.upgrades.push(Box::new(upgrade));
        self
    }

    /// Follows another list of steps for the runs that start with this [label](crate::Context::label).
    /// A new label is also the way to change the steps while runs of the old ones are under way.
    pub fn for_label(mut self, label: &'static str, variant: Self) -> Self {
        self.variants.push((label, variant));
        self
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &Declared<D>> {
        self.stages.iter().flatten()
    }

    /// The events that come from outside, unasked.
    pub(crate) fn outside_events(&self) -> impl Iterator<Item = &str> {
        let awaited = self
            .steps()
            .filter(|step| step.action.build.is_none())
            .flat_map(|step| step.action.answers());
        awaited.map(String::as_str).chain(self.aborts.iter().copied())
    }
}
