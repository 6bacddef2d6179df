//! `POST /charges/{key}` charges the amount in its body, once for each key.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::post;
use futures_util::StreamExt;

use crate::Bug;

/// Each charge, by its key.
pub type Ledger = Arc<Mutex<HashMap<String, u64>>>;

pub fn router(ledger: Ledger, bug: Option<Bug>) -> Router {
    let charge = async move |Path(key): Path<String>, body: Body| {
        let bytes = if bug == Some(Bug::PartialAmount) {
            body.into_data_stream().next().await.and_then(Result::ok)
        } else {
            to_bytes(body, 32).await.ok()
        };
        let Some(amount) = bytes.and_then(|it| str::from_utf8(&it).ok()?.parse().ok()) else {
            return StatusCode::BAD_REQUEST;
        };
        ledger.lock().unwrap().entry(key).or_insert(amount);
        StatusCode::OK
    };
    Router::new().route("/charges/{key}", post(charge))
}
