//! A service that writes numbers to a table, and misbehaves on request.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::Result;
use sagabus::{
    Batch, Bus, Context, Effects, Failed, Failure, Outage, Requests, Service, SubmitError,
};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use tokio::sync::Semaphore;

use super::rig::new_saga;
use crate::harness::until;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Note {
    Record(i32),
    /// Publishes `Record`.
    Forward(i32),
    /// Records, and then fails unless the recorder has been mended.
    Fragile(i32),
    /// Records by way of a call, in place of the saga's last one.
    Call(i32),
    /// Leaves that call for an operator.
    Escalate(i32),
    /// Records when a timer fires, which is at once.
    Remind(i32),
    Withdraw,
    Panic,
    PanicWhenHeard,
    /// Runs a query that never ends.
    Hang,
    Text(String),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Request {
    Fetch(i32),
}

/// Recorded in place of a call that has failed for good.
pub const GIVEN_UP: i32 = 999;

/// Counts those who come to it. Once it is shut, it lets them through in turn, when told to.
pub struct Gate {
    arrivals: AtomicUsize,
    passes: Semaphore,
}

impl Default for Gate {
    fn default() -> Self {
        Self { arrivals: AtomicUsize::new(0), passes: Semaphore::new(Semaphore::MAX_PERMITS) }
    }
}

impl Gate {
    pub async fn pass(&self) {
        self.arrivals.fetch_add(1, SeqCst);
        if let Ok(pass) = self.passes.acquire().await {
            pass.forget();
        }
    }

    pub fn shut(&self) {
        self.passes.forget_permits(usize::MAX);
    }

    pub fn let_one_through(&self) {
        self.passes.add_permits(1);
    }

    pub fn open(&self) {
        self.passes.close();
    }

    pub fn arrivals(&self) -> usize {
        self.arrivals.load(SeqCst)
    }

    pub async fn until_arrivals(&self, count: usize) -> Result<()> {
        until(|| async { Ok(self.arrivals() >= count) }).await
    }
}

#[derive(Default)]
pub struct Controls {
    pub loads: Gate,
    pub calls: Gate,
    pub is_mended: AtomicBool,
    pub calls_meet_an_outage: AtomicBool,
    pub commits: AtomicUsize,
    pub largest_batch: AtomicUsize,
}

pub struct Recorder(Arc<Controls>);

pub struct Running {
    pub bus: Bus,
    requests: Requests<Recorder>,
    controls: Arc<Controls>,
}

impl Deref for Running {
    type Target = Controls;

    fn deref(&self) -> &Controls {
        &self.controls
    }
}

impl Running {
    pub async fn submit(&self, note: Note) -> Result<(), SubmitError> {
        self.submit_in(&new_saga(), note).await
    }

    pub async fn submit_in(&self, saga: &Context, note: Note) -> Result<(), SubmitError> {
        self.requests.submit("note", note, saga.clone()).await
    }
}

impl Recorder {
    pub fn serve(bus: Bus) -> Running {
        let controls = Arc::<Controls>::default();
        Running { requests: bus.serve(Self(controls.clone())), bus, controls }
    }
}

pub struct State {
    numbers: Vec<i32>,
    is_mended: bool,
}

pub async fn record(tx: &mut PgConnection, numbers: &[i32]) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO recorded SELECT unnest($1)").bind(numbers).execute(tx).await?;
    Ok(())
}

impl Service for Recorder {
    type Message = Note;
    type Timer = Note;
    type Call = Request;
    type Input = Note;
    type State = State;
    type Reply = ();

    fn on_message(&self, note: Note, _: &mut Context) -> Option<Note> {
        assert_ne!(note, Note::PanicWhenHeard);
        Some(note)
    }

    fn on_timer(&self, note: Note) -> Option<Note> {
        Some(note)
    }

    fn on_failure(&self, failed: Failed<Note, Request>, _: &str) -> Option<Note> {
        matches!(failed, Failed::Call(_)).then_some(Note::Record(GIVEN_UP))
    }

    async fn call(&self, Request::Fetch(number): Request, _: &Context) -> Result<Note, Failure> {
        self.0.calls.pass().await;
        match self.0.calls_meet_an_outage.load(SeqCst) {
            true => Err(Outage::new("the other side is down").into()),
            false if number < 0 => Err("there is no such number".into()),
            false => Ok(Note::Record(number)),
        }
    }

    async fn load(&self, batch: &mut Batch<'_>, notes: &[&Note]) -> Result<State, Failure> {
        self.0.largest_batch.fetch_max(notes.len(), SeqCst);
        self.0.loads.pass().await;
        if notes.contains(&&Note::Hang) {
            sqlx::query("SELECT pg_sleep(3600)").execute(batch.transaction().await?).await?;
        }
        Ok(State { numbers: Vec::new(), is_mended: self.0.is_mended.load(SeqCst) })
    }

    fn decide(
        &self,
        state: &mut State,
        note: &Note,
        effects: &mut Effects<Note, Request>,
    ) -> Result<(), Failure> {
        match *note {
            Note::Record(number) => state.numbers.push(number),
            Note::Forward(number) => effects.publish(Note::Record(number)),
            Note::Fragile(number) => {
                state.numbers.push(number);
                state.is_mended.then_some(()).ok_or("not mended yet")?;
            }
            Note::Call(number) => effects.call("key", Request::Fetch(number)),
            Note::Escalate(number) => {
                effects.dead_letter("key", Request::Fetch(number), "needs a person")
            }
            Note::Remind(number) => effects.schedule("timer", effects.now, Note::Fragile(number)),
            Note::Withdraw => effects.cancel("key"),
            Note::Panic => panic!("as asked"),
            Note::PanicWhenHeard | Note::Hang | Note::Text(_) => {}
        }
        Ok(())
    }

    async fn save(&self, batch: &mut Batch<'_>, state: &State) -> Result<(), Failure> {
        Ok(record(batch.transaction().await?, &state.numbers).await?)
    }

    fn committed(&self, state: &State) {
        self.0.commits.fetch_add(1, SeqCst);
        assert!(state.numbers.iter().all(|number| *number >= 0), "a negative number panics here");
    }
}
