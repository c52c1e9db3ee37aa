//! Declared sagas and their participants, in the simulator.

use std::time::Duration;

use serde_json::json;
use uuid::Uuid;

use crate::sim::{self, Outside, Simulator, StandIns};
use crate::{
    Command, Context, Failure, OutsideAction, Permanent, Progress, Refusal, Saga, Status, Step,
};

const MINUTE: Duration = Duration::from_secs(60);
const HOLD: Command<()> = Command::new("Hold").compensate("Release");
const PAY: Command<()> = Command::new("Pay").compensate("Refund");
const SIGN: Command<()> = Command::new("Sign");
const SHIP: Command<()> = Command::new("Ship").retriable();

fn step(command: Command<()>) -> Step<(), ()> {
    command.step(|()| ())
}

fn sale() -> Saga<()> {
    Saga::new("sale", "Begun")
        .step(step(HOLD))
        .step(step(PAY).timeout(MINUTE))
        .pivot(step(SIGN))
        .step(step(SHIP))
        .deadline(10 * MINUTE)
        .abort_on("Dropped")
}

fn start() -> Simulator<StandIns> {
    Simulator::of_saga(sale(), &())
}

fn in_effect(sim: &Simulator<StandIns>) -> Vec<&'static str> {
    sim.view().outside().iter().copied().collect()
}

#[test]
fn a_saga_with_a_timeout_a_pivot_and_an_abort_passes_the_check() {
    sim::check(sale(), &()).unwrap();
}

#[test]
fn the_check_tells_how_a_step_without_a_compensation_leaks() {
    let careless = Saga::new("sale", "Begun").step(step(SIGN)).step(step(PAY));
    let counterexample = sim::check(careless, &()).unwrap_err();
    assert_eq!(counterexample.broken, "a compensated saga leaves no Sign in effect");
    assert!(counterexample.to_string().contains("Sign takes effect and fails"), "{counterexample}");
    assert_eq!(counterexample.steps.len(), 5, "{counterexample}");
}

#[test]
fn the_check_finds_a_wait_that_nothing_ends() {
    let patient = Saga::new("sale", "Begun").step(step(HOLD)).step(Step::wait_for("Approved"));
    assert!(sim::check(patient, &()).unwrap_err().broken.contains("if Approved never comes"));
}

#[test]
#[should_panic = "cannot be scripted"]
fn a_mistyped_script_is_refused() {
    start().script("Pay", "refused");
}

#[test]
fn a_refused_pivot_undoes_the_steps_in_reverse() {
    let mut sim = start();
    let published = sim.script("Sign", "is refused").run().published();
    assert_eq!(
        published[published.len() - 4..],
        ["Refund", "RefundSucceeded", "Release", "ReleaseSucceeded"]
    );
    assert_eq!(sim.progress().cause.as_deref(), Some("SignRefused: the stand-in says no"));
}

#[test]
fn a_step_after_the_pivot_is_retried_past_the_deadline() {
    let mut sim = start();
    sim.script("Ship", "fails").advance(60 * MINUTE).send_event("Dropped", ()).run();
    assert_eq!(
        (sim.progress().status, in_effect(&sim)),
        (Status::NeedsAttention, vec!["Hold", "Pay", "Sign"])
    );
    assert_eq!(
        sim.script("Ship", "succeeds").advance(10 * MINUTE).progress().status,
        Status::Completed
    );
}

#[test]
fn a_lost_command_is_sent_again() {
    let mut sim = start();
    assert_eq!(sim.run_except(&["Hold"]).lose("Hold").run().progress().status, Status::Running);
    assert_eq!(sim.advance(Duration::from_secs(5)).progress().status, Status::Completed);
}

#[test]
fn a_command_that_comes_after_its_compensation_does_nothing() {
    let mut sim = start();
    sim.run_except(&["Pay"]).send_event("Dropped", ()).run_except(&["Pay"]);
    assert_eq!(sim.progress().status, Status::Compensated);
    assert!(in_effect(sim.deliver("Pay").run()).is_empty());
}

#[test]
fn a_step_that_is_not_answered_times_out() {
    let mut sim = start();
    sim.crash_after_commit("Pay's participant")
        .advance(2 * MINUTE)
        .restart("Pay's participant")
        .run();
    assert_eq!(sim.progress().cause.as_deref(), Some("Pay timed out"));
    assert!(in_effect(&sim).is_empty());
}

#[test]
fn a_failed_compensation_needs_attention_holds_up_no_other_and_is_resent() {
    let mut sim = start();
    sim.script("Sign", "is refused").script("Refund", "fails").run();
    assert_eq!((sim.progress().status, in_effect(&sim)), (Status::NeedsAttention, vec!["Pay"]));
    assert_eq!(
        sim.script("Refund", "succeeds").advance(MINUTE).progress().status,
        Status::Compensated
    );
}

#[test]
fn random_faults_leave_all_or_nothing_and_a_seed_repeats_its_run() {
    let run = |seed| {
        let mut sim = start();
        sim.deliver("Begun").run_randomly(seed, 60).advance(60 * MINUTE);
        (sim.progress().status, in_effect(&sim).len(), sim.log().to_vec())
    };
    let ends = Vec::from_iter((0..100).map(run).map(|(status, steps, _)| (status, steps)));
    let (all, nothing) = ((Status::Completed, 4), (Status::Compensated, 0));
    assert!(
        ends.contains(&all)
            && ends.contains(&nothing)
            && ends.iter().all(|end| [all, nothing].contains(end)),
        "{ends:?}"
    );
    assert_eq!(run(7), run(7));
}

#[test]
#[should_panic = "Pay follows the pivot"]
fn a_step_that_can_be_refused_cannot_follow_the_pivot() {
    let _ = Saga::new("sale", "Begun").pivot(step(SIGN)).step(step(PAY));
}

/// Holds a room in a world where `true` means held.
struct Room(Outside<bool>);

impl OutsideAction for Room {
    type Request = ();
    type Response = ();

    const COMMAND: Command<()> = HOLD;

    async fn act(&self, (): (), _: &Context) -> Result<(), Failure> {
        let can_refuse = !self.0.with(|is_held| *is_held);
        match self.0.choose(
            "the room",
            &["is held", "is held unseen", "is taken"][..2 + usize::from(can_refuse)],
        ) {
            "is taken" => Err(Refusal::new("taken").into()),
            choice => {
                self.0.with(|is_held| *is_held = true);
                if choice == "is held" { Ok(()) } else { Err(Permanent::new("no answer").into()) }
            }
        }
    }

    async fn compensate(&self, (): (), _: Option<()>, _: &Context) -> Result<(), Failure> {
        self.0.with(|is_held| *is_held = false);
        Ok(())
    }
}

/// Here, unlike with a stand-in, anything may happen between a call and its result.
#[test]
fn a_participant_leaks_nothing_however_its_calls_interleave() {
    let (room, id) = (Outside::new(false), Uuid::max());
    let mut sim = Simulator::with_outside(room.clone());
    sim.add_participant("hotel", Room(room))
        .add_machine("desk", Saga::new("stay", "Begun").step(step(HOLD)).deadline(MINUTE));
    sim.send(json!({"type": "Begun"}), &Context::new(id));
    let status =
        move |view: &sim::View<bool>| view.machine::<Progress<()>>("stay", id).map(|it| it.status);
    sim.check()
        .always("an ended stay holds its room or none", move |view| {
            status(view)
                .filter(|it| it.is_final())
                .is_none_or(|it| *view.outside() == (it == Status::Completed))
        })
        .sometimes("it is compensated", move |view| status(view) == Some(Status::Compensated))
        .eventually("it ends", move |view| status(view).is_none_or(Status::is_final))
        .run()
        .unwrap();
}
