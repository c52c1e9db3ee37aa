//! Stands for someone else's booking system. It is slow, and knows nothing of sagas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use tokio::sync::Mutex;
use uuid::Uuid;

type Rooms = State<Arc<Mutex<BTreeMap<Uuid, u64>>>>;

pub fn routes() -> Router {
    Router::new()
        .route("/bookings", get(list))
        .route("/bookings/{key}", put(book).delete(cancel))
        .with_state(Arc::default())
}

async fn list(State(rooms): Rooms) -> Json<BTreeMap<Uuid, u64>> {
    Json(rooms.lock().await.clone())
}

async fn book(
    State(rooms): Rooms,
    Path(key): Path<Uuid>,
    city: String,
) -> Result<Json<u64>, StatusCode> {
    if city == "Cannes" {
        return Err(StatusCode::CONFLICT);
    }
    // In a task, so that it books even if the caller has gone.
    let booking = tokio::spawn(async move {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let mut rooms = rooms.lock().await;
        let next = rooms.values().max().unwrap_or(&100) + 1;
        *rooms.entry(key).or_insert(next)
    });
    booking.await.map(Json).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

async fn cancel(State(rooms): Rooms, Path(key): Path<Uuid>) {
    rooms.lock().await.remove(&key);
}
