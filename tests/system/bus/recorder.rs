//! A service that writes numbers to a table, and misbehaves on request.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::Result;
use sagabus::{Bus, Context, Effects, Failure, Outage, Requests, Service, SubmitError};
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
    /// Promises to record, in place of the saga's last promise.
    Promise(i32),
    /// Leaves that promise for an operator.
    Escalate(i32),
    Withdraw,
    Panic,
    PanicWhenHeard,
    /// Runs a query that never ends.
    Hang,
    Text(String),
}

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
    type Promise = Note;
    type Input = Note;
    type State = State;
    type Reply = ();

    fn hear(note: Note) -> Option<Note> {
        assert_ne!(note, Note::PanicWhenHeard);
        Some(note)
    }

    async fn keep(&self, note: Note) -> Result<Note, Failure> {
        self.0.calls.pass().await;
        match self.0.calls_meet_an_outage.load(SeqCst) {
            true => Err(Outage::new("the other side is down").into()),
            false => Ok(note),
        }
    }

    async fn load(&self, tx: &mut PgConnection, notes: &[&Note]) -> Result<State, Failure> {
        self.0.largest_batch.fetch_max(notes.len(), SeqCst);
        self.0.loads.pass().await;
        if notes.contains(&&Note::Hang) {
            sqlx::query("SELECT pg_sleep(3600)").execute(tx).await?;
        }
        Ok(State { numbers: Vec::new(), is_mended: self.0.is_mended.load(SeqCst) })
    }

    fn decide(
        state: &mut State,
        note: &Note,
        effects: &mut Effects<Note, Note>,
    ) -> Result<(), Failure> {
        match *note {
            Note::Record(number) => state.numbers.push(number),
            Note::Forward(number) => effects.publish(Note::Record(number)),
            Note::Fragile(number) => {
                state.numbers.push(number);
                state.is_mended.then_some(()).ok_or("not mended yet")?;
            }
            Note::Promise(number) => effects.call("key", Note::Record(number)),
            Note::Escalate(number) => effects.park("key", Note::Record(number), "needs a person"),
            Note::Withdraw => effects.cancel("key"),
            Note::Panic => panic!("as asked"),
            Note::PanicWhenHeard | Note::Hang | Note::Text(_) => {}
        }
        Ok(())
    }

    async fn save(&self, tx: &mut PgConnection, state: &State) -> Result<(), Failure> {
        Ok(record(tx, &state.numbers).await?)
    }

    fn committed(&self, state: &State) {
        self.0.commits.fetch_add(1, SeqCst);
        assert!(state.numbers.iter().all(|number| *number >= 0), "a negative number panics here");
    }
}
