//! Invoices: issued by hand over HTTP, and for each order that the shop confirms.

use std::env;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use sagabus::{Broker, Bus, Config, Context, Failure, Handler, Topology};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgPool};
use uuid::Uuid;

const TABLE: &str =
    "CREATE TABLE IF NOT EXISTS invoice (order_id uuid PRIMARY KEY, total bigint NOT NULL)";

#[derive(Clone, Serialize, Deserialize, FromRow)]
struct Invoice {
    order_id: Uuid,
    total: i64,
}

#[derive(Clone)]
struct App {
    pool: PgPool,
    bus: Bus,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "data")]
enum Published<'a> {
    InvoiceIssued(&'a Invoice),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
enum Heard {
    OrderConfirmed { order_id: Uuid, total: i64 },
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    tracing_subscriber::fmt::init();
    let pool = PgPool::connect(&env::var("DATABASE_URL")?).await?;
    sqlx::query(TABLE).execute(&pool).await?;

    sagabus::migrate(&pool).await?;
    let topology = Topology::new("sagashop")
        .subscribe("invoices", "OrderConfirmed.*")
        .subscribe("mailer", "InvoiceIssued.#");
    let broker = Broker::new(env::var("AMQP_URL")?, topology);
    let bus = Bus::start(pool.clone(), Config::new("invoices").with_broker(broker));
    let app = App { pool, bus: bus.clone() };
    bus.consume(app.clone());
    bus.health().ready().await;

    let routes = Router::new().route("/invoices", get(list).post(create)).with_state(app);
    let address = env::var("LISTEN").unwrap_or("127.0.0.1:3000".into());
    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    let listener = tokio::net::TcpListener::bind(address).await?;
    axum::serve(listener, routes).with_graceful_shutdown(interrupted).await?;
    bus.shutdown().await;
    Ok(())
}

async fn list(State(app): State<App>) -> Result<Json<Vec<Invoice>>, StatusCode> {
    let invoices = sqlx::query_as("SELECT * FROM invoice ORDER BY order_id").fetch_all(&app.pool);
    Ok(Json(invoices.await.map_err(internal)?))
}

async fn create(State(app): State<App>, Json(invoice): Json<Invoice>) -> Result<(), StatusCode> {
    let mut tx = app.pool.begin().await.map_err(internal)?;
    let context = Context::new(invoice.order_id);
    app.issue(&mut tx, &invoice, &context).await.map_err(internal)?;
    tx.commit().await.map_err(internal)?;
    app.bus.wake();
    Ok(())
}

impl App {
    /// An order gets one invoice, however often it is asked for.
    async fn issue(
        &self,
        tx: &mut PgConnection,
        invoice: &Invoice,
        context: &Context,
    ) -> Result<(), Failure> {
        let insert = sqlx::query("INSERT INTO invoice VALUES ($1, $2) ON CONFLICT DO NOTHING");
        let inserted = insert.bind(invoice.order_id).bind(invoice.total).execute(&mut *tx).await?;
        if inserted.rows_affected() == 1 {
            self.bus.publish(tx, &Published::InvoiceIssued(invoice), context).await?;
        }
        Ok(())
    }
}

impl Handler for App {
    type Message = Heard;

    async fn handle(
        &self,
        tx: &mut PgConnection,
        heard: Heard,
        context: &Context,
    ) -> Result<(), Failure> {
        let Heard::OrderConfirmed { order_id, total } = heard;
        self.issue(tx, &Invoice { order_id, total }, context).await
    }
}

fn internal(error: impl std::fmt::Display) -> StatusCode {
    tracing::error!(%error, "a request failed");
    StatusCode::INTERNAL_SERVER_ERROR
}
