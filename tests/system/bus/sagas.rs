//! A declared saga and its participants, and what an operator sees of them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use sagabus::admin::SagaDetail;
use sagabus::{
    Action, Bus, Command, Context, Failure, OutsideAction, Payload, Refusal, Saga, SagaRecord,
    Step, Topology,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::PgConnection;
use tokio::sync::Mutex;

use super::recorder::{Gate, record};
use super::rig::{EXCHANGE, QUEUE, Rig, new_saga, until_down, until_ready};
use crate::harness::until;

const WRITE: Command<i32> = Command::new("Write").compensate("Erase");
const BOOK: Command<i32> = Command::new("Book").compensate("Unbook");
const REFUSED: i32 = -1;
const BROKEN: i32 = -2;

#[derive(Serialize, Deserialize)]
struct First {
    number: i32,
}

#[derive(Serialize, Deserialize)]
struct Renamed {
    amount: i32,
}

fn saga<D: Payload>(number: fn(&D) -> i32) -> Saga<D> {
    let steps = Saga::new("errand", "Begun").step(BOOK.step(number)).step(WRITE.step(number));
    steps.step(Step::wait_for("Approved")).abort_on("Dropped")
}

struct Writer;

impl Action for Writer {
    type Request = i32;
    type Response = ();

    const COMMAND: Command<i32> = WRITE;

    async fn act(&self, tx: &mut PgConnection, number: i32, _: &Context) -> Result<(), Failure> {
        record(tx, &[number]).await?;
        match number {
            REFUSED => Err(Refusal::new("not that one").into()),
            BROKEN => Err("it is broken".into()),
            _ => Ok(()),
        }
    }

    async fn compensate(
        &self,
        tx: &mut PgConnection,
        number: i32,
        (): (),
        _: &Context,
    ) -> Result<(), Failure> {
        sqlx::query("DELETE FROM recorded WHERE number = $1").bind(number).execute(tx).await?;
        Ok(())
    }
}

#[derive(Clone, Default)]
struct Booker(Arc<Diary>);

#[derive(Default)]
struct Diary {
    gate: Gate,
    cannot_unbook: AtomicBool,
    lines: Mutex<Vec<String>>,
}

impl OutsideAction for Booker {
    type Request = i32;
    type Response = ();

    const COMMAND: Command<i32> = BOOK;

    async fn act(&self, _: i32, _: &Context) -> Result<(), Failure> {
        self.0.gate.pass().await;
        self.0.lines.lock().await.push("booked".into());
        Ok(())
    }

    async fn compensate(&self, _: i32, _: Option<()>, context: &Context) -> Result<(), Failure> {
        if self.0.cannot_unbook.load(SeqCst) {
            return Err("the diary is locked".into());
        }
        self.0.lines.lock().await.push(format!("unbooked for {}", context.headers["tenant"]));
        Ok(())
    }
}

struct Errands {
    rig: Rig,
    bus: Bus,
    diary: Arc<Diary>,
}

impl Errands {
    async fn start(mut rig: Rig) -> Result<Self> {
        rig.broker().topology = Topology::new(EXCHANGE).queue(QUEUE);
        rig.config.retry.max_attempts = 2;
        let (bus, booker) = (rig.bus()?, Booker::default());
        bus.run(saga(|data: &First| data.number));
        bus.participate(Writer);
        bus.participate_outside(booker.clone());
        until_ready(&bus).await?;
        Ok(Self { rig, bus, diary: booker.0 })
    }

    async fn begin(&self, number: i32) -> Result<Context> {
        let context = new_saga();
        self.send(
            &context.clone().with_header("tenant", "a=b, é"),
            "Begun",
            json!({"number": number}),
        )
        .await?;
        Ok(context)
    }

    async fn send(&self, context: &Context, event: &str, data: Value) -> Result<()> {
        let message = json!({"type": event, "data": data});
        Ok(self.bus.publish(&mut *self.rig.db.acquire().await?, &message, context).await?)
    }

    async fn until_status(&self, name: &str, status: &str, count: i64) -> Result<()> {
        self.rig
            .until_count(
                &format!("sagabus.saga WHERE name = '{name}' AND status = '{status}'"),
                count,
            )
            .await
    }
}

#[tokio::test]
async fn a_saga_completes_or_is_undone_after_a_refusal_or_a_failure() -> Result<()> {
    let errands = Errands::start(Rig::new().await?).await?;
    for number in [1, REFUSED, BROKEN] {
        errands.send(&errands.begin(number).await?, "Approved", json!(null)).await?;
    }
    errands.until_status("errand", "completed", 1).await?;
    errands.until_status("errand", "compensated", 2).await?;
    assert_eq!(
        errands.diary.lines.lock().await.iter().filter(|line| line.starts_with("unbooked")).count(),
        2
    );
    errands.rig.until_count("sagabus.task", 0).await?;
    errands.rig.assert_records([1]).await
}

#[tokio::test]
async fn a_compensation_waits_for_its_slow_action_and_has_the_sagas_headers() -> Result<()> {
    let errands = Errands::start(Rig::new().await?).await?;
    errands.diary.gate.shut();
    let saga = errands.begin(1).await?;
    errands.diary.gate.until_arrivals(1).await?;
    errands.send(&saga, "Dropped", json!(null)).await?;
    errands.until_status("Book", "compensating", 1).await?;

    errands.diary.gate.open();
    errands.until_status("errand", "compensated", 1).await?;
    assert_eq!(*errands.diary.lines.lock().await, ["booked", "unbooked for a=b, é"]);
    Ok(())
}

#[tokio::test]
async fn a_renamed_field_shows_at_start_and_an_upgrade_mends_it() -> Result<()> {
    let mut errands = Errands::start(Rig::new().await?).await?;
    let waiting = errands.begin(1).await?;
    errands
        .rig
        .until_count("sagabus.history WHERE type = 'WriteSucceeded' AND kind = 'handled'", 1)
        .await?;
    errands.bus.shutdown().await;

    let careless = errands.rig.bus()?;
    careless.run(saga(|data: &Renamed| data.amount));
    until_down(&careless, "stored data", "amount").await?;
    careless.shutdown().await;

    errands.bus = errands.rig.bus()?;
    errands.bus.run(
        saga(|data: &Renamed| data.amount).upgrade(|old| Ok(json!({"amount": old["number"]}))),
    );
    until_ready(&errands.bus).await?;
    errands.send(&waiting, "Approved", json!(null)).await?;
    errands.until_status("errand", "completed", 1).await
}

#[tokio::test]
async fn a_history_is_kept_for_as_long_as_its_saga_lives() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.retention = Duration::from_secs(1);
    let errands = Errands::start(rig).await?;
    let (waiting, ended) = (errands.begin(1).await?, errands.begin(REFUSED).await?);
    errands.until_status("errand", "compensated", 1).await?;
    until(|| async { Ok(errands.bus.history(ended.correlation_id).await?.is_empty()) }).await?;
    assert_eq!(errands.bus.history(waiting.correlation_id).await?[0].r#type, "Begun");
    Ok(())
}

#[tokio::test]
async fn an_operator_finds_a_saga_that_needs_attention_and_acts_on_failed_messages() -> Result<()> {
    let errands = Errands::start(Rig::new().await?).await?;
    errands.diary.cannot_unbook.store(true, SeqCst);
    errands.begin(1).await?;
    let id = errands.begin(REFUSED).await?.correlation_id;
    errands.until_status("errand", "needs_attention", 1).await?;

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let api = format!("http://{}/api", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, sagabus::admin::router(errands.bus.clone())).into_future());
    let found: Vec<SagaRecord> =
        reqwest::get(format!("{api}/sagas?name=errand&status=needs_attention"))
            .await?
            .json()
            .await?;
    assert_eq!(sagabus::column(&found, |saga| saga.id), [id]);
    let detail: SagaDetail = reqwest::get(format!("{api}/sagas/{id}")).await?.json().await?;
    assert!(detail.history.iter().any(|entry| entry.r#type == "UnbookFailed"));
    assert!(detail.tasks.iter().any(|task| task.r#type == "Resend"));

    errands.diary.cannot_unbook.store(false, SeqCst);
    errands.until_status("errand", "compensated", 1).await?;

    errands.send(&new_saga(), "Begun", json!("no number")).await?;
    for action in ["retry", "discard"] {
        errands.rig.until_count("sagabus.failed_message", 1).await?;
        let failed: Value = reqwest::get(format!("{api}/failed")).await?.json().await?;
        let answer = reqwest::Client::new()
            .post(format!("{api}/failed/{action}"))
            .json(&json!({"id": failed[0]["id"]}));
        assert_eq!(answer.send().await?.json::<Value>().await?, json!({"count": 1}));
    }
    assert_eq!(errands.rig.count("sagabus.failed_message").await?, 0);
    Ok(())
}
