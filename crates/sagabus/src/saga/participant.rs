//! One step of a saga, on the side of the service that does it.

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::command::{Cause, Protocol, failed, refused, succeeded};
use super::compensable::Compensable;
use super::machine::{Input, Machine};
use crate::context::Context;
use crate::effects::Effects;
use crate::error::Failure;
use crate::message::{MessageTypes, Never, RawMessage};

/// The work that a call stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub request: Value,
    /// For a compensation, what the action returned, if that is known.
    pub response: Option<(Value,)>,
}

#[derive(Clone, Debug)]
pub enum Done {
    Succeeded(Work),
    Refused(String),
    Compensated,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Participation {
    Acting(Work),
    Succeeded(Work),
    Refused(String),
    /// It may have taken effect all the same.
    Failed(Work, String),
    Compensating(Work),
    CompensationFailed(Work, String),
    Compensated,
}

/// An answer, before it has the command's name.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Answer {
    Succeeded(Value),
    Refused(Cause),
    Failed(Cause),
    Compensated,
    CompensationFailed(Cause),
}

impl Compensable for Participation {
    type Answer = Answer;

    const TOMBSTONE: Self = Self::Compensated;

    fn answer(&self, _: Uuid) -> Option<Answer> {
        let because = |cause: &String| Cause { cause: cause.clone() };
        Some(match self {
            Self::Acting(_) | Self::Compensating(_) => return None,
            Self::Succeeded(work) => Answer::Succeeded(work.response.clone().unwrap_or_default().0),
            Self::Refused(cause) => Answer::Refused(because(cause)),
            Self::Failed(_, cause) => Answer::Failed(because(cause)),
            Self::CompensationFailed(_, cause) => Answer::CompensationFailed(because(cause)),
            Self::Compensated => Answer::Compensated,
        })
    }

    fn is_compensating(&self) -> bool {
        matches!(self, Self::Compensating(_) | Self::CompensationFailed(..) | Self::Compensated)
    }
}

/// Does the action, or with `true` its compensation.
pub type Perform =
    Box<dyn Fn(bool, Work, Context) -> BoxFuture<'static, Result<Done, Failure>> + Send + Sync>;

pub struct Participant {
    pub protocol: Protocol,
    pub perform: Perform,
}

type CallEffects = Effects<Never, RawMessage>;

impl Participant {
    pub fn is_compensation(&self, message: &RawMessage) -> bool {
        message.r#type != self.protocol.name
    }

    fn next(
        &self,
        state: Option<Participation>,
        input: &Input<Self>,
        effects: &mut CallEffects,
    ) -> Result<Option<Participation>, Failure> {
        use Participation::*;

        // Both calls have one key, so the compensation waits for an action that is in progress.
        let Protocol { name, compensation, .. } = self.protocol;
        let start = |r#type, work: &Work, effects: &mut CallEffects| {
            effects.call(name, RawMessage::new(r#type, work).expect("JSON"));
        };
        let undo = |work: Work, effects: &mut CallEffects| {
            start(compensation.unwrap_or_default(), &work, effects);
            Compensating(work)
        };
        Ok(Some(match (state, input) {
            // Asked again after a failure, it tries again.
            (Some(CompensationFailed(work, _)), Input::Message(message))
                if self.is_compensation(message) =>
            {
                undo(work, effects)
            }
            (state, Input::Message(message)) if self.is_compensation(message) => {
                Participation::compensate(state, effects, |state, effects| match state {
                    Acting(work) | Succeeded(work) | Failed(work, _) => undo(work, effects),
                    _ => Compensated,
                })
            }
            (state, Input::Message(message)) => {
                let work = Work { request: message.data()?, response: None };
                Participation::act(
                    state.filter(|state| !matches!(state, Failed(..))),
                    effects,
                    |effects| {
                        start(name, &work, effects);
                        Acting(work)
                    },
                )
            }

            (Some(Acting(_) | Failed(..)), Input::Returned(Done::Succeeded(work))) => {
                Succeeded(work.clone()).answered(effects)
            }
            (Some(Acting(_)), Input::Returned(Done::Refused(cause))) => {
                Refused(cause.clone()).answered(effects)
            }
            (Some(Compensating(_)), Input::Returned(Done::Compensated)) => {
                Compensated.answered(effects)
            }
            // The action ended after its compensation was asked for, which can now be told what to undo.
            (Some(state), Input::Returned(Done::Succeeded(work))) if state.is_compensating() => {
                undo(work.clone(), effects)
            }

            (Some(Acting(work)), Input::CallFailed(_, cause)) => {
                Failed(work, cause.clone()).answered(effects)
            }
            (Some(Compensating(work)), Input::CallFailed(call, cause))
                if self.is_compensation(call) =>
            {
                CompensationFailed(work, cause.clone()).answered(effects)
            }
            (state, _) => return Ok(state),
        }))
    }

    fn name_answer(&self, answer: &mut RawMessage) {
        let (name, compensation) =
            (self.protocol.name, self.protocol.compensation.unwrap_or_default());
        answer.r#type = match answer.r#type.as_str() {
            "Succeeded" => succeeded(name),
            "Refused" => refused(name),
            "Failed" => failed(name),
            "Compensated" => succeeded(compensation),
            _ => failed(compensation),
        };
    }
}

impl Machine for Participant {
    type State = Participation;
    type Message = RawMessage;
    type Timer = Never;
    type Call = RawMessage;
    type Outcome = Done;

    fn name(&self) -> &'static str {
        self.protocol.name
    }

    fn decide(
        &self,
        state: &mut Option<Participation>,
        input: &Input<Self>,
        effects: &mut CallEffects,
    ) -> Result<(), Failure> {
        let earlier = effects.messages.len();
        *state = self.next(state.take(), input, effects)?;
        effects.messages[earlier..]
            .iter_mut()
            .flatten()
            .for_each(|answer| self.name_answer(answer));
        Ok(())
    }

    fn is_finished(&self, state: &Participation) -> bool {
        matches!(
            state,
            Participation::Succeeded(_) | Participation::Refused(_) | Participation::Compensated
        )
    }

    fn status(&self, state: &Participation) -> &'static str {
        match state {
            Participation::Acting(_) => "running",
            Participation::Succeeded(_) => "completed",
            Participation::Refused(_) => "refused",
            Participation::Failed(..) => "failed",
            Participation::Compensating(_) => "compensating",
            Participation::CompensationFailed(..) => "needs_attention",
            Participation::Compensated => "compensated",
        }
    }

    async fn call(&self, call: RawMessage, context: &Context) -> Result<Done, Failure> {
        (self.perform)(self.is_compensation(&call), call.data()?, context.clone()).await
    }

    fn message_types(&self) -> MessageTypes {
        [self.protocol.name].into_iter().chain(self.protocol.compensation).collect()
    }

    fn call_types(&self) -> MessageTypes {
        self.message_types()
    }
}
