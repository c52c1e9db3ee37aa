//! A declared saga among stand-ins for its participants, which are made from its steps.

use std::collections::BTreeSet;

use serde_json::Value;
use uuid::Uuid;

use super::outside::Outside;
use super::search::{Counterexample, Report};
use super::simulator::Simulator;
use super::view::View;
use crate::context::Context;
use crate::error::{Failure, Permanent};
use crate::message::{Payload, RawMessage};
use crate::saga::command::Protocol;
use crate::saga::definition::Saga;
use crate::saga::participant::{Done, Participant, Perform, Work};
use crate::saga::progress::{Progress, Status};

const ID: Uuid = Uuid::from_u128(1);
const OF_AN_ACTION: &[&str] = &["succeeds", "fails", "takes effect and fails", "is refused"];
const OF_A_COMPENSATION: &[&str] = &["succeeds", "fails"];

/// The names of the steps that have taken effect, and are not undone.
pub type StandIns = BTreeSet<&'static str>;

/// Checks a saga exhaustively, from an event with this data, and returns a shortest counterexample if it has one.
///
/// Each step may succeed, be refused, or fail with or without taking effect. Each compensation may fail.
/// Each event that is waited for may come at any time, or never. Whatever happens:
///
/// - a completed saga has every step in effect;
/// - a compensated saga has none;
/// - once the faults end, the saga does.
///
/// # Panics
/// If a step was made by [`Step::send`](crate::Step::send), for which no stand-in can be made.
pub fn check<D: Payload>(saga: Saga<D>, data: &D) -> Result<Report, Counterexample> {
    let changing =
        saga.steps().filter_map(|step| step.protocol).filter(|protocol| !protocol.is_read_only);
    let (name, steps) = (saga.name, StandIns::from_iter(changing.map(|protocol| protocol.name)));
    let status = move |view: &View<StandIns>| {
        view.machine::<Progress<Value>>(name, ID).map_or(Status::NotStarted, |it| it.status)
    };
    let events = Vec::from_iter(
        saga.outside_events().map(|event| (event.to_owned(), saga.sample_of(event))),
    );

    let endless = saga.steps().find(|step| step.action.build.is_none() && step.timeout.is_none());
    let ends = match endless.filter(|_| saga.deadline.is_none()) {
        Some(wait) => format!(
            "the saga ends, if {} never comes; set a timeout or a deadline",
            wait.action.name
        ),
        None => "the saga ends".to_owned(),
    };

    let mut sim = Simulator::of_saga(saga, data);
    for (event, data) in events {
        sim.may_send(RawMessage::new(event, &data).expect("JSON"), &Context::new(ID));
    }
    let mut check = sim.check();
    for step in steps {
        check = check
            .always(format!("a completed saga has {step} in effect"), move |view| {
                status(view) != Status::Completed || view.outside().contains(step)
            })
            .always(format!("a compensated saga leaves no {step} in effect"), move |view| {
                status(view) != Status::Compensated || !view.outside().contains(step)
            });
    }
    check
        .eventually(ends, move |view| status(view).is_final() || status(view) == Status::NotStarted)
        .sometimes("the saga completes", move |view| status(view) == Status::Completed)
        .run()
}

impl Simulator<StandIns> {
    /// A saga whose starting event, with this data, is on its way, and a stand-in for each of its steps.
    ///
    /// [`script`](Self::script) a command's name as `"succeeds"`, `"is refused"`, `"fails"` or
    /// `"takes effect and fails"`, and a compensation's as `"succeeds"` or `"fails"`.
    ///
    /// # Panics
    /// If a step was made by [`Step::send`](crate::Step::send), for which no stand-in can be made.
    pub fn of_saga<D: Payload>(saga: Saga<D>, data: &D) -> Self {
        let outside = Outside::new(StandIns::new());
        let mut sim = Self::with_outside(outside.clone());
        for step in saga.steps().filter(|step| step.action.build.is_some()) {
            let protocol = step.protocol.unwrap_or_else(|| {
                panic!("{} is no `Command`: build a `Simulator` by hand", step.action.name)
            });
            let (outside, response) = (outside.clone(), step.sample.clone());
            let perform: Perform = Box::new(move |is_compensation, work, _| {
                let work = Work { response: Some((response.clone(),)), ..work };
                Box::pin(std::future::ready(if is_compensation {
                    undo(&outside, protocol)
                } else {
                    act(&outside, protocol, work)
                }))
            });
            sim.add_machine(
                &format!("{}'s participant", protocol.name),
                Participant { protocol, perform },
            );
            sim.run.scriptable.insert(protocol.name, OF_AN_ACTION);
            sim.run.scriptable.extend(protocol.compensation.map(|name| (name, OF_A_COMPENSATION)));
            // How a participant orders its own calls is the same for every saga, and is checked by itself.
            sim.nodes.last_mut().expect("just added").is_atomic = true;
        }
        let start = RawMessage::new(saga.starts[0], data).expect("data that is JSON");
        sim.add_machine(saga.name, saga).send(start, &Context::new(ID));
        sim
    }

    /// Publishes an event for the saga, such as one that it waits for.
    ///
    /// # Panics
    /// If the data is not JSON.
    pub fn send_event(&mut self, event: &str, data: impl serde::Serialize) -> &mut Self {
        self.send(RawMessage::new(event, &data).expect("data that is JSON"), &Context::new(ID))
    }

    /// How far the saga has come.
    ///
    /// # Panics
    /// If it has had no event yet.
    pub fn progress(&self) -> Progress<Value> {
        self.nodes
            .last()
            .and_then(|saga| self.view().machine(&saga.service, ID))
            .expect("a saga that has started")
    }
}

impl<D> Saga<D> {
    fn sample_of(&self, event: &str) -> Value {
        self.steps()
            .find(|step| step.action.name == event)
            .map(|step| step.sample.clone())
            .unwrap_or_default()
    }
}

fn act(outside: &Outside<StandIns>, protocol: Protocol, work: Work) -> Result<Done, Failure> {
    let can_refuse = !protocol.is_retriable && !outside.with(|done| done.contains(protocol.name));
    let choice = outside.choose(protocol.name, &OF_AN_ACTION[..if can_refuse { 4 } else { 3 }]);
    if matches!(choice, "succeeds" | "takes effect and fails") && !protocol.is_read_only {
        outside.with(|done| done.insert(protocol.name));
    }
    match choice {
        "succeeds" => Ok(Done::Succeeded(work)),
        "is refused" => Ok(Done::Refused("the stand-in says no".into())),
        _ => Err(broken()),
    }
}

fn undo(outside: &Outside<StandIns>, protocol: Protocol) -> Result<Done, Failure> {
    if outside.choose(protocol.compensation.unwrap_or_default(), OF_A_COMPENSATION) == "fails" {
        return Err(broken());
    }
    outside.with(|done| done.remove(protocol.name));
    Ok(Done::Compensated)
}

fn broken() -> Failure {
    Permanent::new("the stand-in is broken").into()
}
