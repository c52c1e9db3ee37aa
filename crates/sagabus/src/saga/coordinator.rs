//! The state machine that a list of steps stands for.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::command::Cause;
use super::definition::{Outcome, Saga};
use super::machine::{Input, Machine};
use super::progress::{Progress, Status, StepStatus};
use super::step::{Declared, Exchange};
use crate::effects::Effects;
use crate::error::Failure;
use crate::message::{MessageTypes, Never, Payload, RawMessage};

const DEADLINE: &str = "deadline";
const RESEND: &str = "resend";
const LONGEST_RESEND_PAUSE: Duration = Duration::from_secs(300);

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Timer {
    Deadline,
    Timeout { step: String },
    Resend { since: DateTime<Utc> },
}

impl<D: Payload> Machine for Saga<D> {
    type State = Progress<D>;
    type Message = RawMessage;
    type Timer = Timer;
    type Call = Never;
    type Outcome = Never;

    fn name(&self) -> &'static str {
        self.name
    }

    fn decide(
        &self,
        state: &mut Option<Progress<D>>,
        input: &Input<Self>,
        effects: &mut Effects<Timer>,
    ) -> Result<(), Failure> {
        let mut progress = state.take().unwrap_or_else(Progress::new);
        // An event from outside may have no label.
        if let Some(label) = &progress.label {
            effects.context.label.clone_from(label);
        }
        let variant = self.variants.iter().find(|(label, _)| *label == effects.context.label);
        Run {
            saga: variant.map_or(self, |(_, saga)| saga),
            progress: &mut progress,
            effects,
            has_asked: false,
        }
        .decide(input)?;
        *state = Some(progress)
            .filter(|progress| progress.status != Status::NotStarted || !progress.early.is_empty());
        Ok(())
    }

    fn is_finished(&self, progress: &Progress<D>) -> bool {
        progress.status.is_final() || progress.status == Status::NotStarted
    }

    fn status(&self, progress: &Progress<D>) -> &'static str {
        progress.status.name()
    }

    fn version(&self) -> u16 {
        self.upgrades.len() as u16 + 1
    }

    fn upgrade(&self, version: u16, mut progress: Value) -> Result<Value, Failure> {
        if let Some(data) = progress.get_mut("data") {
            *data = self.upgrades[usize::from(version) - 1](data.take())?;
        }
        Ok(progress)
    }

    fn message_types(&self) -> MessageTypes {
        let exchanges =
            self.steps().flat_map(|step| [&step.action].into_iter().chain(&step.compensation));
        let own = exchanges
            .flat_map(Exchange::answers)
            .map(String::as_str)
            .chain(self.starts.iter().chain(&self.aborts).copied());
        MessageTypes::union(
            self.variants.iter().map(|(_, saga)| saga.message_types()).chain([own.collect()]),
        )
    }
}

/// One decision of one run.
struct Run<'a, D> {
    saga: &'a Saga<D>,
    progress: &'a mut Progress<D>,
    effects: &'a mut Effects<Timer>,
    /// Whether this decision has sent something that must be answered.
    has_asked: bool,
}

impl<'a, D: Payload> Run<'a, D> {
    fn decide(&mut self, input: &Input<Saga<D>>) -> Result<(), Failure> {
        let was_waiting = !self.unanswered().is_empty();
        match input {
            Input::Message(message) if self.progress.status == Status::NotStarted => {
                self.start(message)?
            }
            Input::Message(message) => self.hear(message)?,
            Input::Timer(Timer::Deadline) => self.abort("the deadline passed".into()),
            Input::Timer(Timer::Timeout { step })
                if self.progress.step(step) == Some(StepStatus::Running) =>
            {
                self.stop(step, StepStatus::Failed, format!("{step} timed out"));
            }
            Input::Timer(Timer::Resend { since }) if was_waiting => {
                self.unanswered().into_iter().try_for_each(|exchange| self.send(exchange))?;
                self.schedule_resend(*since);
            }
            _ => {}
        }
        if self.progress.status == Status::NotStarted || self.progress.status.is_final() {
            return Ok(());
        }

        self.progress.status =
            if self.progress.cause.is_some() { self.go_back()? } else { self.go_forward()? };
        if self.has_asked {
            self.schedule_resend(self.effects.now);
        } else if was_waiting && self.unanswered().is_empty() {
            self.effects.cancel(RESEND);
        }
        if self.progress.status.is_final() { self.end() } else { Ok(()) }
    }

    fn start(&mut self, message: &RawMessage) -> Result<(), Failure> {
        let name = message.r#type.as_str();
        if self.saga.starts.contains(&name) {
            (self.progress.status, self.progress.data) = (Status::Running, Some(message.data()?));
            self.progress.label = Some(self.effects.context.label.clone());
            self.saga
                .deadline
                .inspect(|deadline| self.schedule(DEADLINE, *deadline, Timer::Deadline));
            self.hear(message)?;
            for (name, data) in std::mem::take(&mut self.progress.early) {
                self.hear(&RawMessage::new(name, &data)?)?;
            }
        } else if self.saga.outside_events().any(|event| event == name) {
            self.progress.early.entry(name.to_owned()).or_insert(message.data()?);
        }
        // Anything else answers some other saga that has the same participant.
        Ok(())
    }

    fn hear(&mut self, message: &RawMessage) -> Result<(), Failure> {
        let saga = self.saga;
        for (position, stage) in saga.stages.iter().enumerate() {
            for step in stage {
                self.hear_of_action(position, step, message)?;
                self.hear_of_compensation(position, step, message)?;
            }
        }
        if saga.aborts.contains(&message.r#type.as_str()) {
            self.abort(message.r#type.clone());
        }
        Ok(())
    }

    fn hear_of_action(
        &mut self,
        position: usize,
        step: &Declared<D>,
        message: &RawMessage,
    ) -> Result<(), Failure> {
        use StepStatus::*;

        let (action, is) =
            (&step.action, |answer: &Option<String>| answer.as_ref() == Some(&message.r#type));
        let status = self.progress.step(action.name);
        if status == Some(Succeeded) && is(&action.succeeded) {
            let later = self.saga.stages[position + 1..].iter().flatten();
            return self.repeat(later.map(|step| (step, &step.action)), Succeeded);
        }
        // An event that is waited for may come before its turn.
        let is_open =
            matches!(status, Some(Running | Failed)) || status.is_none() && action.build.is_none();
        if !is_open
            || self.progress.cause.is_some()
            || !action.answers().any(|answer| *answer == message.r#type)
        {
            return Ok(());
        }
        let (status, keep) = if is(&action.succeeded) {
            (Succeeded, &step.on_success)
        } else if is(&action.refused) && self.saga.pivot.is_none_or(|pivot| position <= pivot) {
            (Refused, &step.on_refusal)
        } else {
            (Failed, &None)
        };
        if let Some((keep, data)) = keep.as_ref().zip(self.progress.data.as_mut()) {
            keep(data, message)?;
        }
        step.timeout.inspect(|_| self.effects.cancel(action.name));
        match status {
            Succeeded => self.set(action.name, status),
            _ => self.stop(action.name, status, cause_in(message)),
        }
        Ok(())
    }

    fn hear_of_compensation(
        &mut self,
        position: usize,
        step: &Declared<D>,
        message: &RawMessage,
    ) -> Result<(), Failure> {
        use StepStatus::*;

        let Some(compensation) = &step.compensation else { return Ok(()) };
        let (name, is) =
            (step.action.name, |answer: &Option<String>| answer.as_ref() == Some(&message.r#type));
        match self.progress.step(name) {
            Some(Compensated) if is(&compensation.succeeded) => {
                let earlier = self.saga.stages[..position].iter().flatten();
                self.repeat(
                    earlier.filter_map(|step| Some((step, step.compensation.as_ref()?))),
                    Compensated,
                )?;
            }
            Some(Compensating) if is(&compensation.failed) => self.set(name, CompensationFailed),
            // If nobody asked for it, the participant has backed out by itself.
            _ if is(&compensation.succeeded) && self.progress.status != Status::Completed => {
                self.stop(name, Compensated, message.r#type.clone());
            }
            _ => {}
        }
        Ok(())
    }

    /// Sends again what waits for no answer, because the answer that led to it has come again.
    fn repeat(
        &mut self,
        exchanges: impl Iterator<Item = (&'a Declared<D>, &'a Exchange<D>)>,
        done: StepStatus,
    ) -> Result<(), Failure> {
        for (step, exchange) in exchanges {
            if exchange.succeeded.is_none() && self.progress.step(step.action.name) == Some(done) {
                self.send(exchange)?;
            }
        }
        Ok(())
    }

    fn stop(&mut self, step: &str, status: StepStatus, cause: String) {
        self.set(step, status);
        self.abort(cause);
    }

    fn abort(&mut self, cause: String) {
        let pivot = self
            .saga
            .pivot
            .and_then(|pivot| self.progress.step(self.saga.stages[pivot][0].action.name));
        let can_go_back =
            matches!(pivot, None | Some(StepStatus::Refused | StepStatus::Compensated));
        if can_go_back && !self.progress.status.is_final() {
            self.progress.cause.get_or_insert(cause);
        }
    }

    fn go_forward(&mut self) -> Result<Status, Failure> {
        let saga = self.saga;
        for stage in &saga.stages {
            for Declared { action, timeout, .. } in stage {
                if self.progress.step(action.name).is_none() {
                    let is_awaited = self.ask(action)?;
                    self.set(
                        action.name,
                        if is_awaited { StepStatus::Running } else { StepStatus::Succeeded },
                    );
                    timeout.inspect(|timeout| {
                        self.schedule(
                            action.name,
                            *timeout,
                            Timer::Timeout { step: action.name.into() },
                        )
                    });
                }
            }
            if self
                .any(stage, |status| !matches!(status, StepStatus::Running | StepStatus::Succeeded))
            {
                return Ok(Status::NeedsAttention);
            } else if self.any(stage, |status| status == StepStatus::Running) {
                return Ok(Status::Running);
            }
        }
        Ok(Status::Completed)
    }

    fn go_back(&mut self) -> Result<Status, Failure> {
        use StepStatus::*;

        let (saga, mut status) = (self.saga, Status::Compensated);
        for stage in saga.stages.iter().rev() {
            for step in stage.iter().rev() {
                let is_due = match self.progress.step(step.action.name) {
                    Some(Running | Succeeded | Failed) => true,
                    None | Some(Refused) => saga.compensates_all,
                    Some(Compensating | CompensationFailed | Compensated) => false,
                };
                if let Some(compensation) = step.compensation.as_ref().filter(|_| is_due) {
                    let is_awaited = self.ask(compensation)?;
                    self.set(step.action.name, if is_awaited { Compensating } else { Compensated });
                }
            }
            // One that has failed does not keep the earlier steps from being undone.
            if self.any(stage, |status| status == CompensationFailed) {
                status = Status::NeedsAttention;
            }
            if self.any(stage, |status| status == Compensating) {
                return Ok(if status == Status::NeedsAttention {
                    status
                } else {
                    Status::Compensating
                });
            }
        }
        Ok(status)
    }

    fn end(&mut self) -> Result<(), Failure> {
        let timeouts =
            self.saga.steps().filter(|step| step.timeout.is_some()).map(|step| step.action.name);
        timeouts
            .chain(self.saga.deadline.map(|_| DEADLINE))
            .for_each(|timer| self.effects.cancel(timer));
        if let Some((on_end, data)) = self.saga.on_end.as_ref().zip(self.progress.data.as_mut()) {
            let outcome =
                self.progress.cause.clone().map_or(Outcome::Completed, Outcome::Compensated);
            self.effects.messages.extend(on_end(data, outcome).transpose());
        }
        Ok(())
    }

    /// What was sent, and must still be answered.
    fn unanswered(&self) -> Vec<&'a Exchange<D>> {
        use StepStatus::*;

        let open = |step: &'a Declared<D>| match self.progress.step(step.action.name)? {
            Running | Failed if self.progress.cause.is_none() => Some(&step.action),
            Compensating | CompensationFailed => step.compensation.as_ref(),
            _ => None,
        };
        self.saga.steps().filter_map(open).filter(|exchange| exchange.build.is_some()).collect()
    }

    /// Tells whether an answer is waited for.
    fn ask(&mut self, exchange: &Exchange<D>) -> Result<bool, Failure> {
        self.send(exchange)?;
        self.has_asked |= exchange.build.is_some() && exchange.succeeded.is_some();
        Ok(exchange.succeeded.is_some())
    }

    fn send(&mut self, exchange: &Exchange<D>) -> Result<(), Failure> {
        if let Some((build, data)) = exchange.build.as_ref().zip(self.progress.data.as_ref()) {
            self.effects.messages.extend(build(data)?.map(Ok));
        }
        Ok(())
    }

    /// Each pause is as long as all before it, and a little more.
    fn schedule_resend(&mut self, since: DateTime<Utc>) {
        let (first, waited) =
            (self.saga.resend_after, (self.effects.now - since).to_std().unwrap_or_default());
        self.schedule(
            RESEND,
            first.saturating_add(waited).min(LONGEST_RESEND_PAUSE.max(first)),
            Timer::Resend { since },
        );
    }

    fn schedule(&mut self, key: &'static str, after: Duration, timer: Timer) {
        // Far enough to mean never, and near enough for any calendar.
        let after =
            TimeDelta::from_std(after).unwrap_or(TimeDelta::MAX).min(TimeDelta::days(365_000));
        self.effects.schedule(key, self.effects.now + after, timer);
    }

    fn any(&self, stage: &[Declared<D>], test: impl Fn(StepStatus) -> bool) -> bool {
        stage.iter().filter_map(|step| self.progress.step(step.action.name)).any(test)
    }

    fn set(&mut self, step: &str, status: StepStatus) {
        self.progress.steps.insert(step.to_owned(), status);
    }
}

fn cause_in(message: &RawMessage) -> String {
    let name = &message.r#type;
    message.data().map_or(name.clone(), |Cause { cause }| format!("{name}: {cause}"))
}
